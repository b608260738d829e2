if(NOT TARGET lithe_backend)
  return()
endif()

# It handles IR, so it takes the precompiled header of the dialects.
lithe_sources(sources dialect)
add_executable(test-dialect ${sources})
target_link_libraries(test-dialect PRIVATE lithe_test_main lithe_backend
                                           lithe_interpreter)
lithe_use_mlir(test-dialect)
# That header fits only the libraries' own level of optimisation.
get_target_property(options test-dialect COMPILE_OPTIONS)
list(REMOVE_ITEM options -O0)
set_target_properties(test-dialect PROPERTIES COMPILE_OPTIONS "${options}")
add_test(NAME dialect COMMAND test-dialect --gtest_brief=1)
