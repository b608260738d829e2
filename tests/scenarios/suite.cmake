lithe_test(scenarios lithe_compiler)
