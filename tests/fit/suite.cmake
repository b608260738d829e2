lithe_test(fit lithe_training)
