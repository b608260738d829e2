# Runs the fragments of C++ in the manual. Each block becomes PAGE/HEADING.inc,
# which a test includes where the names that it uses are declared. A block
# cannot hold a backquote.
lithe_test(manual lithe_everything)
if(NOT TARGET test-manual)
  return()
endif()

set(samples ${CMAKE_CURRENT_BINARY_DIR}/samples)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page ${pages})
  cmake_path(GET page STEM name)
  file(READ ${page} rest)
  set(heading top)
  while(rest MATCHES "\n(##+ ([^\n]*)|```cpp\n([^`]*)```)(.*)")
    set(rest "${CMAKE_MATCH_4}")
    set(block "${CMAKE_MATCH_3}")
    if(block STREQUAL "")
      string(TOLOWER "${CMAKE_MATCH_2}" heading)
      string(REGEX REPLACE "[^a-z0-9]+" - heading "${heading}")
    else()
      file(CONFIGURE OUTPUT ${samples}/${name}/${heading}.inc CONTENT "@block@" @ONLY)
    endif()
  endwhile()
endforeach()

target_include_directories(test-manual PRIVATE ${samples})
# A sample may show a result and not use it.
target_compile_options(test-manual PRIVATE -Wno-unused -Wno-unused-parameter
                       -Wno-unused-result)
