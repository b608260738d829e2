if(NOT TARGET lithe_aot)
  return()
endif()
set(programs ${CMAKE_CURRENT_LIST_DIR}/programs)
set(frozen ${CMAKE_CURRENT_LIST_DIR}/frozen)

add_executable(export-sample ${programs}/export_sample.cc)
target_link_libraries(export-sample PRIVATE Lithe::lithe)
lithe_add_library(sample EXPORTER export-sample STANDALONE)
get_target_property(sample_export sample LITHE_EXPORT)
lithe_add_library(second EXPORT ${sample_export} SHARED SEPARATE_WEIGHTS
                  TARGETS x86-64)
add_dependencies(second-compile sample-compile)
get_target_property(sample_library sample LITHE_LIBRARY)
get_target_property(second_library second LITHE_LIBRARY)
get_target_property(second_weights second LITHE_WEIGHTS)

# lithe_c_client(<name> <folder of its sample.h> <library>)
function(lithe_c_client name headers library)
  add_executable(${name} ${programs}/client.c)
  set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF
                                           LINKER_LANGUAGE CXX)
  target_compile_options(${name} PRIVATE -pedantic -I${headers})
  target_link_libraries(${name} PRIVATE ${library} Lithe::standalone)
  add_dependencies(${name} sample-compile)
endfunction()

cmake_path(GET sample_library PARENT_PATH sample_folder)
lithe_c_client(aot-client ${sample_folder} ${sample_library})
lithe_c_client(aot-frozen-client ${frozen} ${sample_library})
add_test(NAME aot-c-client COMMAND aot-client)
add_test(NAME aot-frozen-c-client COMMAND aot-frozen-client)
add_test(NAME aot-needs-no-compiler
         COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:aot-client> -P
                 ${programs}/check_alone.cmake)
add_test(NAME aot-shared-needs-no-compiler
         COMMAND ${CMAKE_COMMAND} -DPROGRAM=${second_library} -P
                 ${programs}/check_alone.cmake)

lithe_add_library(every_op EXPORT ${frozen}/every_op.lithe)
lithe_add_library(whole_layers TARGETS x86-64
                  EXPORT ${CMAKE_CURRENT_LIST_DIR}/frozen_layers/version_2.lithe)
lithe_test(aot Lithe::lithe every_op whole_layers)
# The file, not the target, which would bring a second runtime.
target_link_libraries(test-aot PRIVATE ${sample_library})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_link_libraries(test-aot PRIVATE ${frozen}/libversion_1.a
                        ${frozen}/0.2/librelease_0_2.a)
endif()
target_include_directories(test-aot PRIVATE ${sample_folder})
add_dependencies(test-aot second-compile)
file(GENERATE OUTPUT ${sample_folder}/paths.h CONTENT
"inline constexpr char kCommand[] = \"$<TARGET_FILE:lithe>\";
inline constexpr char kSampleExport[] = \"${sample_export}\";
inline constexpr char kSampleLibrary[] = \"${sample_library}\";
inline constexpr char kSecondLibrary[] = \"${second_library}\";
inline constexpr char kSecondWeights[] = \"${second_weights}\";
inline constexpr char kAotTests[] = \"${CMAKE_CURRENT_LIST_DIR}/\";
")

if(TARGET example-aot-c)
  get_target_property(line_library line_shared LITHE_LIBRARY)
  add_test(NAME example-aot-c COMMAND example-aot-c)
  add_test(NAME example-aot-python
           COMMAND python3 ${PROJECT_SOURCE_DIR}/examples/line_fit/train.py
                   ${line_library})
  set_tests_properties(example-aot-c example-aot-python PROPERTIES
                       PASS_REGULAR_EXPRESSION "slope 3.000, offset -1.000")
  add_test(NAME example-aot-tagger-needs-no-compiler
           COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:example-aot-tagger>
                   -P ${programs}/check_alone.cmake)
endif()
