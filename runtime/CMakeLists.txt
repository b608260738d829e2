lithe_library(lithe_runtime
              FOLDERS system values memory threads call routines services
                      products job executable files profiler abi
              PUBLIC lithe_specs absl::function_ref Threads::Threads
              PRIVATE absl::str_format)
lithe_list_files(lithe_runtime routines.inc routines .cc)

# Compiled code spends its time here, so even a debug build optimises it.
target_compile_options(lithe_runtime PRIVATE -O2)
lithe_precompile(lithe_runtime ../specs/precompiled.h)

# Its loops vectorise only if a square root need not set errno.
set_source_files_properties(
  routines/add_noise.cc PROPERTIES COMPILE_OPTIONS "-fno-math-errno;-ftree-vectorize"
                                   SKIP_PRECOMPILE_HEADERS ON)

# Only the shared libraries of `lithe compile` link it, through liblithe_pic.a.
lithe_library(lithe_abseil_stand_ins FOLDERS shared PRIVATE absl::core_headers)
add_dependencies(lithe_runtime lithe_abseil_stand_ins)

include(levels.cmake)
lithe_level_sources(products/levels)
include(channels/channels.cmake)
include(convolutions/convolutions.cmake)
include(attention/attention.cmake)
include(linalg/linalg.cmake)
include(signals/signals.cmake)
include(files/files.cmake)
