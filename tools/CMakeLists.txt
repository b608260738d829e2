add_executable(lithe-opt lithe_opt.cc)
target_link_libraries(lithe-opt PRIVATE lithe_backend)
lithe_use_mlir(lithe-opt)

lithe_library(lithe_command FOLDERS lithe
              PRIVATE lithe_aot absl::flags absl::flags_parse absl::str_format)
target_compile_definitions(lithe_command PRIVATE LITHE_VERSION="${PROJECT_VERSION}")
add_executable(lithe lithe_main.cc)
target_link_libraries(lithe PRIVATE lithe_command)
