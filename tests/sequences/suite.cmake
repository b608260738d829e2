lithe_test(sequences lithe_training)
if(TARGET test-sequences)
  target_sources(test-sequences PRIVATE ops/evaluate.cc)
  set_source_files_properties(
    ${CMAKE_CURRENT_LIST_DIR}/llama_test.cc PROPERTIES COMPILE_DEFINITIONS
    FIXTURES="${CMAKE_CURRENT_LIST_DIR}/llama")
endif()
