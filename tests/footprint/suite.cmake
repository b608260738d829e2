lithe_test(footprint lithe_training)
