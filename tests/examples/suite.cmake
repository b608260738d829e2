if(TARGET example-tagger)
  add_executable(test-examples examples/examples_test.cc)
  target_link_libraries(test-examples PRIVATE lithe_test_main lithe_training
                                              nlohmann_json::nlohmann_json)
  target_precompile_headers(test-examples REUSE_FROM lithe_test_main)
  target_compile_definitions(
    test-examples PRIVATE EXAMPLES_FOLDER="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  # A test for each program, so that they run side by side.
  set(names tagger aot-tagger stacked-lstm conv-lstm point-sets transformer
            streaming-gru char-model graph-network llama ctc-recognizer)
  set(fixtures Tagger AotTagger StackedLstm ConvLstm PointSets Transformer
               StreamingGru CharModel GraphNetwork Llama CtcRecognizer)
  foreach(name fixture IN ZIP_LISTS names fixtures)
    add_dependencies(test-examples example-${name})
    add_test(NAME example-${name} COMMAND test-examples --gtest_brief=1
                                          --gtest_filter=${fixture}.*)
  endforeach()
endif()
