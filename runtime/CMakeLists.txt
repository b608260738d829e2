lithe_library(lithe_runtime
              FOLDERS system values memory threads call routines services
                      products job executable files profiler abi
              PUBLIC lithe_specs absl::function_ref Threads::Threads
              PRIVATE absl::str_format)
lithe_list_files(lithe_runtime routines.inc routines .cc)

# Compiled code spends its time here, so even a debug build optimises it.
target_compile_options(lithe_runtime PRIVATE -O2)
lithe_precompile(lithe_runtime ../specs/precompiled.h)

include(products/products.cmake)
include(files/files.cmake)
