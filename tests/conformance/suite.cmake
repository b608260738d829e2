if(NOT LITHE_BUILD_COMPILER)
  return()
endif()

lithe_sources(conformance_sources conformance)
add_executable(lithe-conformance ${conformance_sources})
target_link_libraries(
  lithe-conformance PRIVATE Lithe::lithe absl::flags absl::flags_parse
                            absl::str_format nlohmann_json::nlohmann_json)
target_precompile_headers(lithe-conformance PRIVATE ../specs/precompiled.h
                          <nlohmann/json.hpp>)

file(GLOB families CONFIGURE_DEPENDS reference/cases/*.json)
foreach(backend interpreter jit aot)
  foreach(file ${families})
    cmake_path(GET file STEM family)
    add_test(NAME conformance-${backend}-${family}
             COMMAND lithe-conformance ${CMAKE_CURRENT_SOURCE_DIR}/reference/cases
                     --backend=${backend} --family=${family})
  endforeach()
endforeach()

# Guarded blocks are never reused, so this cannot stand in for the runs above.
add_test(NAME conformance-guarded
         COMMAND lithe-conformance ${CMAKE_CURRENT_SOURCE_DIR}/reference/cases
                 --backend=jit)
set_tests_properties(conformance-guarded PROPERTIES ENVIRONMENT
                                                    LITHE_GUARD_MEMORY=1)
