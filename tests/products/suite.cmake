lithe_test(products lithe_runtime)
