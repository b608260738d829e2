lithe_library(lithe_specs FOLDERS .
              PUBLIC absl::status absl::statusor absl::span absl::strings)
lithe_precompile(lithe_specs precompiled.h)

# A target of its own, so that the runtime links no Protobuf.
if(LITHE_BUILD_COMPILER)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  add_custom_command(
    OUTPUT ${generated}/export.pb.cc ${generated}/export.pb.h
    COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
    COMMAND protobuf::protoc --cpp_out=${generated} export.proto
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/schemas
    DEPENDS schemas/export.proto)
  add_library(lithe_schemas STATIC ${generated}/export.pb.cc)
  target_include_directories(lithe_schemas SYSTEM
                             INTERFACE $<BUILD_INTERFACE:${generated}>)
  target_link_libraries(lithe_schemas PUBLIC protobuf::libprotobuf-lite)
endif()
