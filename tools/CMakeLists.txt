add_executable(lithe-opt lithe_opt.cc)
target_link_libraries(lithe-opt PRIVATE lithe_backend)
lithe_use_mlir(lithe-opt)
