# The programs that the README and the tutorial show are compiled as they stand.
if(NOT TARGET lithe_everything)
  return()
endif()

# lithe_write_blocks(<page> <language> <file>) joins the page's code blocks in
# that language into a file of the build folder.
function(lithe_write_blocks page language file)
  set(path ${PROJECT_SOURCE_DIR}/${page})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} rest)
  set(blocks "")
  while(rest MATCHES "```${language}\n([^`]*)```(.*)")
    string(APPEND blocks "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
  endwhile()
  if(blocks STREQUAL "")
    message(FATAL_ERROR "${page} has no ${language} block")
  endif()
  file(CONFIGURE OUTPUT ${file} CONTENT "@blocks@" @ONLY)
endfunction()

# lithe_page_test(<name> <page>): the page's cpp blocks are one program, which
# must print its text blocks.
function(lithe_page_test name page)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name})
  lithe_write_blocks(${page} cpp ${folder}/${name}.cc)
  lithe_write_blocks(${page} text ${folder}/output.txt)
  add_executable(${name}-program ${folder}/${name}.cc)
  target_link_libraries(${name}-program PRIVATE Lithe::lithe)
  add_test(NAME ${name} WORKING_DIRECTORY ${folder}
           COMMAND bash -o pipefail -c "\"$0\" | diff - output.txt"
                   $<TARGET_FILE:${name}-program>)
endfunction()

lithe_page_test(readme README.md)
lithe_page_test(tutorial docs/start/tutorial-cpp.md)

# The tutorial's own CMake project, against an installed Lithe. It has no flags
# for the sanitizers, so only a release build will link.
if(PROJECT_IS_TOP_LEVEL AND CMAKE_BUILD_TYPE STREQUAL "Release")
  set(tutorial ${CMAKE_CURRENT_BINARY_DIR}/tutorial)
  lithe_write_blocks(docs/start/tutorial-cpp.md cmake ${tutorial}/CMakeLists.txt)
  add_test(NAME tutorial-installed
           COMMAND ${CMAKE_CURRENT_LIST_DIR}/build_installed.sh
                   ${PROJECT_BINARY_DIR} ${tutorial})
endif()
