lithe_test(footprint lithe_training lithe_aot)
