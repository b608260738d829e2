# The inner loops of products, compiled once for each CPU level. They round
# only where the source says so.
set(level_options -ffp-contract=off -fno-tree-vectorize)

target_sources(lithe_runtime PRIVATE products/levels/baseline.cc)
set_source_files_properties(
  products/levels/baseline.cc
  PROPERTIES COMPILE_OPTIONS "${level_options}" SKIP_PRECOMPILE_HEADERS ON)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  foreach(level v3 v4)
    target_sources(lithe_runtime PRIVATE products/levels/x86_${level}.cc)
    set_source_files_properties(
      products/levels/x86_${level}.cc
      PROPERTIES COMPILE_OPTIONS "${level_options};-march=x86-64-${level}"
                 SKIP_PRECOMPILE_HEADERS ON)
  endforeach()
endif()
