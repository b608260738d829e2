lithe_test(scheduling lithe_compiler)
