add_executable(lithe-opt lithe_opt.cc)
target_link_libraries(lithe-opt PRIVATE lithe_backend)
lithe_use_mlir(lithe-opt)

lithe_sources(sources lithe)
add_executable(lithe ${sources})
target_link_libraries(lithe PRIVATE lithe_aot absl::flags absl::flags_parse
                                    absl::str_format)
target_compile_definitions(lithe PRIVATE LITHE_VERSION="${PROJECT_VERSION}")
