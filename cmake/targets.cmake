# How every library and program of the project is declared.

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections)
if(LITHE_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  # Without the timestamp, ccache can reuse a precompiled header.
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()

# Internal headers are included by their path from the top of the tree.
include_directories(${PROJECT_SOURCE_DIR})

# lithe_sources(<variable> <folder>...): the .cc files directly in each folder.
function(lithe_sources variable)
  list(TRANSFORM ARGN APPEND /*.cc OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# lithe_list_files(<target> <list> <folder> <ending>) lets the target include
# <list>, which has a line LITHE_FILE(some_name, SomeName) for each file
# <folder>/some_name<ending>. So a new file of rules needs no registration.
function(lithe_list_files target list folder ending)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*${ending})
  set(lines)
  foreach(file ${files})
    get_filename_component(name ${file} NAME)
    string(REPLACE ${ending} "" name ${name})
    string(REPLACE "_" ";" words ${name})
    set(title)
    foreach(word ${words})
      string(SUBSTRING ${word} 0 1 first)
      string(SUBSTRING ${word} 1 -1 rest)
      string(TOUPPER ${first} first)
      string(APPEND title ${first}${rest})
    endforeach()
    string(APPEND lines "LITHE_FILE(${name}, ${title})\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${list} CONTENT "${lines}")
  target_include_directories(${target} SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
endfunction()

# lithe_library(<name> FOLDERS <folder>... [PUBLIC <lib>...] [PRIVATE <lib>...])
# A static library that exposes the include/ folder of its component.
function(lithe_library name)
  cmake_parse_arguments(arg "" "" "FOLDERS;PUBLIC;PRIVATE" ${ARGN})
  lithe_sources(sources ${arg_FOLDERS})
  add_library(${name} STATIC ${sources})
  target_compile_features(${name} PUBLIC cxx_std_20)
  target_include_directories(
    ${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# lithe_link_script(<file> <input>...) writes a linker script that stands for
# many libraries, so that a link by hand needs one flag.
function(lithe_link_script file)
  list(JOIN ARGN "\n  " inputs)
  file(CONFIGURE OUTPUT ${file} CONTENT "GROUP(\n  ${inputs}\n)\n")
endfunction()

# lithe_precompile(<target> [<header> | REUSE_FROM <other>]) gives a target a
# precompiled header, by default that of the standard library and Abseil.
function(lithe_precompile name)
  if(ARGC EQUAL 1)
    target_precompile_headers(${name} REUSE_FROM lithe_specs)
  elseif(ARGC EQUAL 2)
    target_precompile_headers(${name} PRIVATE ${ARGN})
  else()
    target_precompile_headers(${name} ${ARGN})
  endif()
  # Programs would get -fPIE, which a -fPIC precompiled header rejects.
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${name} PRIVATE -fPIC)
endfunction()

# lithe_use_mlir(<target> [PRECOMPILE <header>]) lets a target include MLIR and
# the dialects, through its own precompiled header or that of the dialects.
function(lithe_use_mlir name)
  cmake_parse_arguments(arg "" PRECOMPILE "" ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS}
                             ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/generated)
  foreach(library MLIR LLVM)
    # An installation names the file, so its users need no headers of LLVM.
    get_target_property(file ${library} LOCATION)
    file(REAL_PATH ${file} file)
    # This is evaluated for the program or module that is being linked.
    set(shared $<NOT:$<BOOL:$<TARGET_PROPERTY:LITHE_STATIC_LLVM>>>)
    target_link_libraries(${name} PRIVATE $<BUILD_INTERFACE:$<${shared}:${library}>>
                                          $<INSTALL_INTERFACE:${file}>)
  endforeach()
  add_dependencies(${name} lithe_tablegen)
  if(NOT name STREQUAL "lithe_dialects")
    target_link_libraries(${name} PRIVATE lithe_dialects)
  endif()
  if(arg_PRECOMPILE)
    lithe_precompile(${name} ${arg_PRECOMPILE})
  else()
    lithe_precompile(${name} REUSE_FROM lithe_dialects)
  endif()
endfunction()

# lithe_add_digest(<target> <name> <glob>...) defines the text lithe::<name>, a
# digest of the files that match.
function(lithe_add_digest target name)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  list(JOIN files "\n" lines)
  file(CONFIGURE OUTPUT digested.txt CONTENT "${lines}")
  add_custom_command(
    OUTPUT digest.cc
    COMMAND ${CMAKE_COMMAND} -DLIST=digested.txt -DNAME=${name} -DOUTPUT=digest.cc
            -P ${PROJECT_SOURCE_DIR}/cmake/compiler_digest.cmake
    DEPENDS ${files})
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/digest.cc)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/digest.cc
                              PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endfunction()
