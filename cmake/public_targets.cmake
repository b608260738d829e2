# The Lithe:: targets, which FetchContent and find_package both give.

function(lithe_publish target name)
  add_library(Lithe::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
endfunction()

get_target_property(abseil_status absl::status LOCATION)
cmake_path(GET abseil_status PARENT_PATH abseil_folder)
file(GLOB static_abseil ${abseil_folder}/libabsl_*.a)
set(runtime_archives liblithe_runtime.a liblithe_specs.a)
# The data library follows libstdc++. Otherwise its copy of a template would bring
# it, and libcsv, into a program that reads no data.
lithe_link_script(${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}/liblithe_standalone.a
                  ${runtime_archives} ${static_abseil} -lstdc++ liblithe_data.a
                  "AS_NEEDED(-lcsv)" -lm)
lithe_link_script(${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}/liblithe_pic.a
                  ${runtime_archives} liblithe_abseil_stand_ins.a
                  ${static_abseil} -lstdc++ -lm)

# The runtime and the data library, for a program that is shipped alone.
add_library(lithe_standalone INTERFACE)
add_dependencies(lithe_standalone lithe_data)
target_compile_features(lithe_standalone INTERFACE cxx_std_20)
foreach(component specs runtime data)
  target_include_directories(
    lithe_standalone
    INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${component}/include>)
  # A link cannot see through the script to what it should wait for.
  set_property(TARGET lithe_standalone APPEND PROPERTY INTERFACE_LINK_DEPENDS
               $<BUILD_INTERFACE:$<TARGET_FILE:lithe_${component}>>)
endforeach()
target_link_libraries(
  lithe_standalone
  INTERFACE $<BUILD_INTERFACE:${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}/liblithe_standalone.a>
            $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/lib/liblithe_standalone.a>)

lithe_publish(lithe_runtime runtime)
lithe_publish(lithe_data data)
lithe_publish(lithe_standalone standalone)
if(TARGET lithe_mpi)
  lithe_publish(lithe_mpi mpi)
endif()
if(LITHE_BUILD_COMPILER)
  add_library(lithe_everything INTERFACE)
  target_link_libraries(lithe_everything INTERFACE lithe_training lithe_aot)
  lithe_publish(lithe_everything lithe)
  add_executable(Lithe::command ALIAS lithe)
  set_target_properties(lithe PROPERTIES EXPORT_NAME command)
endif()
