lithe_test(runtime lithe_runtime)
