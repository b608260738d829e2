add_executable(product_sweep product_sweep.cc)
target_link_libraries(product_sweep PRIVATE lithe_runtime absl::flags
                                            absl::flags_parse)
# Its measure of the machine's peak needs fused multiply-adds in registers.
target_compile_options(product_sweep PRIVATE -O2 -ffp-contract=fast)
