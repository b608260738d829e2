lithe_test(fit lithe_training)
if(TARGET test-fit)
  target_compile_definitions(
    test-fit PRIVATE LITHE_FROZEN_RUNS="${CMAKE_CURRENT_LIST_DIR}/frozen")
endif()
