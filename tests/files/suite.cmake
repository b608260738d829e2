lithe_test(files lithe_runtime)
target_compile_definitions(
  test-files PRIVATE LITHE_FROZEN_FILES="${CMAKE_CURRENT_LIST_DIR}/frozen")
