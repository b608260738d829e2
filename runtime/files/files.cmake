target_link_libraries(lithe_runtime
                      PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# It passes over every byte of a checkpoint, so even a debug build optimises it.
set_source_files_properties(files/crc32c.cc PROPERTIES COMPILE_OPTIONS -O2)
