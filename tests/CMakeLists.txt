# Optimising test code would double the time to build it, and gain nothing.
add_compile_options(-O0)

# One GoogleTest program for each folder, all on one precompiled header.
add_library(lithe_test_main OBJECT test_main.cc)
target_link_libraries(lithe_test_main PUBLIC GTest::gmock absl::statusor)
target_precompile_headers(lithe_test_main PRIVATE <gmock/gmock.h>
                          <gtest/gtest.h> ../specs/precompiled.h)

# lithe_test(<folder> <library>...) builds test-<folder>, if it can be linked.
function(lithe_test folder)
  lithe_sources(sources ${folder})
  foreach(library ${ARGN})
    if(NOT TARGET ${library})
      return()
    endif()
  endforeach()
  add_executable(test-${folder} ${sources})
  target_link_libraries(test-${folder} PRIVATE lithe_test_main ${ARGN})
  target_precompile_headers(test-${folder} REUSE_FROM lithe_test_main)
  add_test(NAME ${folder} COMMAND test-${folder} --gtest_brief=1)
endfunction()

# Programs would get -fPIE, which a -fPIC precompiled header rejects.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
set_target_properties(lithe_test_main PROPERTIES POSITION_INDEPENDENT_CODE OFF)

file(GLOB suites CONFIGURE_DEPENDS */suite.cmake)
foreach(suite ${suites})
  include(${suite})
endforeach()
