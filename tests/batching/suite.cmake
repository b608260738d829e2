lithe_test(batching lithe_compiler)
