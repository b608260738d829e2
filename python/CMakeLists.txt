# The Python package. The target lithe-python leaves it importable from the
# folder python/ of the build, with links to its sources.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
                RESULT_VARIABLE no_nanobind ERROR_QUIET)
if(no_nanobind)
  message(FATAL_ERROR "${Python_EXECUTABLE} has no nanobind. Install it with pip, "
                      "set Python_EXECUTABLE, or set LITHE_BUILD_PYTHON=OFF.")
endif()
find_package(nanobind CONFIG REQUIRED)
# CMake 3.25 does not know this component, which on Linux is only the headers.
if(NOT TARGET Python::SABIModule)
  add_library(Python::SABIModule INTERFACE IMPORTED)
  target_link_libraries(Python::SABIModule INTERFACE Python::Module)
endif()

set(LITHE_PYTHON_PACKAGE ${CMAKE_CURRENT_BINARY_DIR}/lithe)

lithe_sources(sources bindings)
nanobind_add_module(lithe_python_module STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS
                    NB_DOMAIN lithe ${sources})
set_target_properties(lithe_python_module PROPERTIES OUTPUT_NAME _lithe
                      LIBRARY_OUTPUT_DIRECTORY ${LITHE_PYTHON_PACKAGE})
target_link_libraries(lithe_python_module PRIVATE lithe_everything lithe_data)
target_link_options(lithe_python_module PRIVATE LINKER:--exclude-libs,ALL)
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  target_link_options(lithe_python_module PRIVATE -fuse-ld=lld)
endif()
target_precompile_headers(lithe_python_module PRIVATE bindings/casters.h)
include(generator/generator.cmake)

file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/lithe
     lithe/*.py lithe/*.pyi lithe/py.typed)
file(GLOB_RECURSE old_links ${LITHE_PYTHON_PACKAGE}/*)
foreach(link ${old_links})
  if(IS_SYMLINK ${link} AND NOT EXISTS ${link})
    file(REMOVE ${link})
  endif()
endforeach()
foreach(file ${package_files})
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY ${LITHE_PYTHON_PACKAGE}/${folder})
  # Relative, so that the tree can move.
  file(RELATIVE_PATH source ${LITHE_PYTHON_PACKAGE}/${folder}
       ${CMAKE_CURRENT_SOURCE_DIR}/lithe/${file})
  file(CREATE_LINK ${source} ${LITHE_PYTHON_PACKAGE}/${file} SYMBOLIC)
endforeach()

add_custom_target(lithe-python DEPENDS lithe_python_module)

# Only lithe.MpiJob loads it, so the package needs no MPI.
if(MPI_C_FOUND)
  add_library(lithe_python_mpi MODULE mpi/transport.c)
  set_target_properties(lithe_python_mpi PROPERTIES PREFIX "" OUTPUT_NAME _lithe_mpi
                        LIBRARY_OUTPUT_DIRECTORY ${LITHE_PYTHON_PACKAGE})
  target_include_directories(lithe_python_mpi PRIVATE ../distributed/include ../runtime/include)
  target_link_libraries(lithe_python_mpi PRIVATE MPI::MPI_C)
  add_dependencies(lithe-python lithe_python_mpi)
endif()

if(LITHE_BUILD_TESTS)
  add_executable(checkpoint-peer tests/checkpoint_peer.cc)
  target_link_libraries(checkpoint-peer PRIVATE lithe_everything)
  add_test(NAME python COMMAND ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider
                               ${CMAKE_CURRENT_SOURCE_DIR}/tests)
  set_tests_properties(python PROPERTIES ENVIRONMENT
                       "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
  set_property(TEST python APPEND PROPERTY ENVIRONMENT
               LITHE_CHECKPOINT_PEER=$<TARGET_FILE:checkpoint-peer>
               LITHE_BINARIES=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()
