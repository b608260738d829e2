add_executable(export-line export_line.cc)
target_link_libraries(export-line PRIVATE Lithe::lithe)

lithe_add_library(line EXPORTER export-line STANDALONE)
add_executable(example-aot-c train.c)
target_link_libraries(example-aot-c PRIVATE line)

# For train.py.
lithe_add_library(line_shared EXPORTER export-line SHARED)
