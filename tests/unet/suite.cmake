if(TARGET example-unet)
  lithe_test(unet lithe_training)
  add_dependencies(test-unet example-unet)
  set_source_files_properties(
    ${CMAKE_CURRENT_LIST_DIR}/unet_test.cc PROPERTIES COMPILE_DEFINITIONS
    "FIXTURES=\"${CMAKE_CURRENT_LIST_DIR}\";EXAMPLES_FOLDER=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}\"")
endif()
