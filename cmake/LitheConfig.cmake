# find_package(Lithe [COMPONENTS runtime compiler mpi]).

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(absl CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/lithe-runtime.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/LitheAddLibrary.cmake)
set(Lithe_runtime_FOUND TRUE)

if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/lithe-compiler.cmake)
  find_dependency(Protobuf)
  include(${CMAKE_CURRENT_LIST_DIR}/lithe-compiler.cmake)
  set(Lithe_compiler_FOUND TRUE)
endif()

# Only on request, since finding MPI needs the C language.
if(mpi IN_LIST Lithe_FIND_COMPONENTS
   AND EXISTS ${CMAKE_CURRENT_LIST_DIR}/lithe-mpi.cmake)
  find_dependency(MPI COMPONENTS C)
  include(${CMAKE_CURRENT_LIST_DIR}/lithe-mpi.cmake)
  set(Lithe_mpi_FOUND TRUE)
endif()

foreach(_lithe_part ${Lithe_FIND_COMPONENTS})
  if(Lithe_FIND_REQUIRED_${_lithe_part} AND NOT Lithe_${_lithe_part}_FOUND)
    set(Lithe_FOUND FALSE)
    set(Lithe_NOT_FOUND_MESSAGE "Lithe's ${_lithe_part} part is not installed")
  endif()
endforeach()
