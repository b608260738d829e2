set(hot_folders system values memory threads call routines services products
                job executable)
lithe_library(lithe_runtime
              FOLDERS ${hot_folders} files profiler abi
              PUBLIC lithe_specs absl::function_ref Threads::Threads
              PRIVATE absl::str_format)
lithe_list_files(lithe_runtime routines.inc routines .cc)

# Compiled code spends its time here, so even a debug build optimises it.
lithe_sources(hot_sources ${hot_folders})
set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS -O2)

include(products/products.cmake)
include(files/files.cmake)
