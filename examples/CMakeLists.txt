lithe_sources(sources common)
add_library(lithe_example_common STATIC ${sources})
target_link_libraries(
  lithe_example_common
  PUBLIC lithe_training absl::flags absl::str_format
  PRIVATE absl::flags_parse nlohmann_json::nlohmann_json
          $<TARGET_NAME_IF_EXISTS:lithe_mpi>)
lithe_precompile(lithe_example_common)

# Each other folder is a program: point_sets/ builds example-point-sets.
file(GLOB mains CONFIGURE_DEPENDS */main.cc)
foreach(main ${mains})
  cmake_path(GET main PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  string(REPLACE _ - name example-${name})
  lithe_sources(sources ${folder})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE lithe_example_common)
  lithe_precompile(${name})
endforeach()

add_subdirectory(aot_tagger)
add_subdirectory(line_fit)
