lithe_test(precision lithe_aot)
