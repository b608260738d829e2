lithe_test(privacy lithe_training)
