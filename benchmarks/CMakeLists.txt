lithe_sources(sources workloads)
add_executable(lithe-benchmark ${sources})
target_link_libraries(lithe-benchmark PRIVATE lithe_training absl::flags_parse
                      nlohmann_json::nlohmann_json ZLIB::ZLIB)
