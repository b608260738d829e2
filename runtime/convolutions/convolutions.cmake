lithe_sources(convolution_sources convolutions)
target_sources(lithe_runtime PRIVATE ${convolution_sources})
lithe_level_sources(convolutions/levels)
