lithe_test(ops lithe_compiler)
