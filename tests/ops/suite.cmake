lithe_test(ops lithe_compiler)

# LLVM lowers masked loads and blends quite differently without AVX.
if(TARGET test-ops AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_test(NAME ops-baseline COMMAND test-ops --gtest_brief=1
                                     --gtest_filter=*/Jit)
  set_tests_properties(ops-baseline PROPERTIES ENVIRONMENT
                                               LITHE_CPU_LEVEL=x86-64)
endif()
