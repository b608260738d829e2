# These round only where the source says so, which gives a row the same bits in
# any kind of vector.
lithe_sources(signal_sources signals signals/levels)
target_sources(lithe_runtime PRIVATE ${signal_sources})
set_source_files_properties(
  ${signal_sources}
  PROPERTIES COMPILE_OPTIONS
             "-ffp-contract=off;-isystem${PROJECT_SOURCE_DIR}/third_party/pocketfft"
             SKIP_PRECOMPILE_HEADERS ON)
