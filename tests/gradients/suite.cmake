lithe_test(gradients lithe_compiler)
