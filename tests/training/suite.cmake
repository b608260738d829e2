lithe_test(training lithe_training)
if(TARGET test-training)
  set_source_files_properties(
    ${CMAKE_CURRENT_LIST_DIR}/class_metrics_test.cc
    ${CMAKE_CURRENT_LIST_DIR}/imports_test.cc
    ${CMAKE_CURRENT_LIST_DIR}/pytorch_test.cc PROPERTIES COMPILE_DEFINITIONS
    FIXTURES="${CMAKE_CURRENT_LIST_DIR}/pytorch")
endif()
