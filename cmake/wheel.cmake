# What the Python module holds besides its bindings, and the install component
# `python`, which is the content of a wheel.

include(${CMAKE_CURRENT_LIST_DIR}/static_llvm.cmake)
target_link_libraries(lithe_python_module PRIVATE lithe_command)
lithe_link_static_llvm(lithe_python_module)
target_link_options(lithe_python_module PRIVATE LINKER:--gc-sections,--as-needed)
set_target_properties(lithe_python_module PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH_USE_LINK_PATH ON)

get_target_property(package lithe_python_module LIBRARY_OUTPUT_DIRECTORY)
set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS lithe_python_module LIBRARY DESTINATION lithe ${in_wheel})
if(TARGET lithe_python_mpi)
  install(TARGETS lithe_python_mpi LIBRARY DESTINATION lithe ${in_wheel})
endif()

# The build's package has links to the sources beside the generated files.
install(CODE "set(package \"${package}\")" ${in_wheel})
install(CODE [[
  file(GLOB_RECURSE files RELATIVE ${package} ${package}/*.py ${package}/*.pyi
       ${package}/py.typed)
  foreach(file ${files})
    file(REAL_PATH ${package}/${file} source)
    cmake_path(GET file PARENT_PATH folder)
    file(INSTALL ${source} DESTINATION ${CMAKE_INSTALL_PREFIX}/lithe/${folder})
  endforeach()
]] ${in_wheel})

# The runtime, for what `lithe compile` makes. These scripts name only files
# beside them, and link with no C++ compiler installed.
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ../../lib ${package}/lib SYMBOLIC)
list(TRANSFORM static_abseil REPLACE ".*/" "" OUTPUT_VARIABLE abseil_names)
set(scripts ${PROJECT_BINARY_DIR}/generated/wheel)
set(rest ${abseil_names} -l:libstdc++.so.6 -lm)
lithe_link_script(${scripts}/liblithe_standalone.a ${runtime_archives} ${rest})
lithe_link_script(${scripts}/liblithe_pic.a ${runtime_archives}
                  liblithe_abseil_stand_ins.a ${rest})
install(DIRECTORY ${scripts}/ DESTINATION lithe/lib ${in_wheel})
install(FILES $<TARGET_FILE:lithe_runtime> $<TARGET_FILE:lithe_specs>
              $<TARGET_FILE:lithe_abseil_stand_ins> ${static_abseil}
        DESTINATION lithe/lib ${in_wheel})
file(GLOB c_headers CONFIGURE_DEPENDS runtime/include/lithe/c_*.h
     distributed/include/lithe/*_c_api.h)
install(FILES ${c_headers} DESTINATION lithe/include/lithe ${in_wheel})

# The notices of all that is linked in or bundled. Debian's refer to its copies
# of the common licences.
set(licenses DESTINATION lithe/licenses ${in_wheel})
file(GLOB notices CONFIGURE_DEPENDS third_party/NOTICE*)
install(FILES third_party/README.md ${notices} ${licenses})
foreach(library libllvm22 libmlir-22 libabsl-dev libprotobuf-dev libcsv3 libzstd1
                libeigen3-dev nlohmann-json3-dev)
  install(FILES /usr/share/doc/${library}/copyright RENAME ${library}.txt OPTIONAL
          ${licenses})
endforeach()
foreach(license Apache-2.0 LGPL-2.1 MPL-2.0)
  install(FILES /usr/share/common-licenses/${license} RENAME ${license}.txt OPTIONAL
          ${licenses})
endforeach()
