# lithe_level_sources(<folder>) adds baseline.cc, x86_v3.cc and x86_v4.cc of the
# folder to the runtime, each for its CPU level. They round only where the
# source says so.
function(lithe_level_sources folder)
  set(levels baseline)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND levels x86_v3 x86_v4)
  endif()
  foreach(level ${levels})
    set(options -ffp-contract=off -fno-tree-vectorize)
    if(level MATCHES "^x86_(.*)")
      list(APPEND options -march=x86-64-${CMAKE_MATCH_1})
    endif()
    target_sources(lithe_runtime PRIVATE ${folder}/${level}.cc)
    set_source_files_properties(
      ${folder}/${level}.cc
      PROPERTIES COMPILE_OPTIONS "${options}" SKIP_PRECOMPILE_HEADERS ON)
  endforeach()
endfunction()
