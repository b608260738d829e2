lithe_test(tracer lithe_compiler)
