if(NOT TARGET lithe_aot)
  return()
endif()
set(programs ${CMAKE_CURRENT_LIST_DIR}/programs)

add_library(own_ops STATIC ${programs}/own_ops.c)
set_target_properties(own_ops PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(own_ops PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)

lithe_test(numerics lithe_aot own_ops)
target_sources(test-numerics PRIVATE ops/evaluate.cc)
set_tests_properties(numerics PROPERTIES ENVIRONMENT LITHE_ASSUME_CPUS=3)

# One C program, with each way to link a library and the runtime.
add_executable(export-numerics ${programs}/export.cc)
target_link_libraries(export-numerics PRIVATE lithe_aot)
foreach(way STANDALONE SHARED)
  string(TOLOWER numerics_${way} library)
  lithe_add_library(${library} EXPORTER export-numerics ${way} LINK own_ops)
  list(APPEND numerics_libraries ${library})
endforeach()
get_target_property(export numerics_shared LITHE_EXPORT)
set(folder ${CMAKE_CURRENT_BINARY_DIR}/numerics_bare.aot)
add_custom_command(
  OUTPUT ${folder}/libnumerics_bare.so ${folder}/numerics_bare.h
  COMMAND lithe compile ${export} --name=numerics_bare --output=${folder}
          --emit=shared --targets=host --runtime=none
          --link=$<TARGET_FILE:own_ops>
  DEPENDS lithe own_ops numerics_shared-compile)
add_library(numerics_bare INTERFACE ${folder}/numerics_bare.h)
target_include_directories(numerics_bare SYSTEM INTERFACE ${folder})
target_link_libraries(numerics_bare INTERFACE ${folder}/libnumerics_bare.so
                                              Lithe::standalone)
foreach(library ${numerics_libraries} numerics_bare)
  add_executable(${library}-client ${programs}/client.c)
  set_target_properties(${library}-client PROPERTIES LINKER_LANGUAGE CXX)
  target_compile_definitions(${library}-client PRIVATE HEADER="${library}.h"
                             LIBRARY=${library}_library RUN=${library}_run)
  target_link_libraries(${library}-client PRIVATE ${library})
  add_test(NAME ${library}-client COMMAND ${library}-client)
endforeach()

add_test(NAME numerics-links-only-what-it-uses
         COMMAND ${CMAKE_COMMAND} -DUSES=$<TARGET_FILE:numerics_standalone-client>
                 -DPLAIN=$<TARGET_FILE:aot-client> -P ${programs}/check_parts.cmake)
