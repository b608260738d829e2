# What `cmake --install` copies, and the Debian packages that `cpack` makes. No
# installed file holds the prefix, so an installation can be moved.

include(CMakePackageConfigHelpers)
set(config_folder lib/cmake/Lithe)

# lithe_install(<component> TARGETS <target>... HEADERS <folder>...)
function(lithe_install component)
  cmake_parse_arguments(arg "" "" "TARGETS;HEADERS" ${ARGN})
  install(TARGETS ${arg_TARGETS} EXPORT lithe-${component}
          ARCHIVE DESTINATION lib COMPONENT ${component}
          RUNTIME DESTINATION bin COMPONENT ${component}
          INCLUDES DESTINATION include)
  install(EXPORT lithe-${component} NAMESPACE Lithe::
          DESTINATION ${config_folder} COMPONENT ${component})
  list(TRANSFORM arg_HEADERS APPEND /include/)
  install(DIRECTORY ${arg_HEADERS} DESTINATION include COMPONENT ${component})
  set(CPACK_COMPONENTS_ALL ${CPACK_COMPONENTS_ALL} ${component} PARENT_SCOPE)
endfunction()

# lithe_same_release(<variable> <package> <release>): a dependency on any revision
# of one release. The archives here link with no other.
function(lithe_same_release variable package release)
  set(${variable} "${package} (>= ${release}), ${package} (<< ${release}.999)"
      PARENT_SCOPE)
endfunction()

lithe_install(runtime TARGETS lithe_specs lithe_runtime lithe_data
              lithe_standalone HEADERS specs runtime data)
write_basic_package_version_file(LitheConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES cmake/LitheConfig.cmake cmake/LitheAddLibrary.cmake
              ${PROJECT_BINARY_DIR}/LitheConfigVersion.cmake
        DESTINATION ${config_folder} COMPONENT runtime)
install(FILES ${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}/liblithe_standalone.a
              ${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}/liblithe_pic.a
              $<TARGET_FILE:lithe_abseil_stand_ins>
        DESTINATION lib COMPONENT runtime)
file(GLOB notices third_party/NOTICE*)
install(FILES LICENSE ${notices} DESTINATION share/doc/lithe-runtime
        COMPONENT runtime)
lithe_same_release(abseil libabsl-dev ${absl_VERSION})
set(CPACK_DEBIAN_RUNTIME_PACKAGE_DEPENDS
    "${abseil}, libcsv-dev (>= 3.0), libc6-dev (>= 2.36), libstdc++-12-dev")
set(CPACK_COMPONENT_RUNTIME_DESCRIPTION
    "What a compiled library needs: the runtime, its C ABI and datasets.")

if(LITHE_BUILD_COMPILER)
  set_target_properties(lithe PROPERTIES INSTALL_RPATH ${LLVM_LIBRARY_DIR})
  lithe_install(compiler TARGETS lithe_schemas lithe_dialects lithe_transforms
                lithe_interpreter lithe_backend lithe_compiler lithe_aot
                lithe_training lithe_everything lithe HEADERS compiler training)
  # The manual, with all that it links to.
  set(manual share/doc/lithe)
  install(DIRECTORY docs examples third_party DESTINATION ${manual}
          COMPONENT compiler)
  foreach(file README.md CHANGELOG.md LICENSE benchmarks/peers/README.md
               specs/schemas/export.proto)
    cmake_path(GET file PARENT_PATH folder)
    install(FILES ${file} DESTINATION ${manual}/${folder} COMPONENT compiler)
  endforeach()
  set(CPACK_DEBIAN_COMPILER_PACKAGE_NAME lithe)
  lithe_same_release(protobuf libprotobuf-dev ${Protobuf_VERSION})
  set(llvm "(>= 1:${LLVM_PACKAGE_VERSION})")
  set(CPACK_DEBIAN_COMPILER_PACKAGE_DEPENDS
      "lithe-runtime (= ${PROJECT_VERSION}), libmlir-22 ${llvm}, libllvm22 ${llvm}, ${protobuf}")
  set(CPACK_DEBIAN_COMPILER_PACKAGE_RECOMMENDS "g++, cmake")
  set(CPACK_COMPONENT_COMPILER_DESCRIPTION
      "The tracer, the JIT, layers and optimisers, and the lithe command.")
endif()

if(TARGET lithe_mpi)
  lithe_install(mpi TARGETS lithe_mpi HEADERS distributed)
  set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS
      "lithe-runtime (= ${PROJECT_VERSION}), libopenmpi-dev (>= 4.1)")
  set(CPACK_COMPONENT_MPI_DESCRIPTION "Data-parallel training over MPI.")
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_PACKAGE_NAME lithe)
set(CPACK_PACKAGE_CONTACT "The Lithe authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Compiler for training steps on CPUs")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
include(CPack)
