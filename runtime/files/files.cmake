target_link_libraries(lithe_runtime
                      PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
