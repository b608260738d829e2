lithe_sources(sources workloads)
add_executable(lithe-benchmark ${sources})
target_link_libraries(lithe-benchmark PRIVATE lithe_training absl::flags_parse
                      nlohmann_json::nlohmann_json ZLIB::ZLIB
                      $<TARGET_NAME_IF_EXISTS:lithe_mpi>)

add_executable(product_sweep product_sweep.cc)
target_link_libraries(product_sweep PRIVATE lithe_runtime absl::flags
                                            absl::flags_parse)
# Its measure of the machine's peak needs fused multiply-adds in registers.
target_compile_options(product_sweep PRIVATE -O2 -ffp-contract=fast)

add_executable(op_sweep op_sweep.cc)
target_link_libraries(op_sweep PRIVATE lithe_compiler absl::flags
                                       absl::flags_parse absl::str_format)

add_executable(numerics numerics.cc)
target_link_libraries(numerics PRIVATE lithe_compiler absl::flags
                                       absl::flags_parse absl::str_format)

file(GLOB sources CONFIGURE_DEPENDS growth*.cc)
add_executable(growth ${sources})
target_link_libraries(growth PRIVATE lithe_training absl::flags
                                     absl::flags_parse absl::str_format)

foreach(program lithe-benchmark op_sweep numerics growth)
  lithe_precompile(${program})
endforeach()
