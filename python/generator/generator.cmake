# Runs the generator, and adds the thunks that it writes to the extension.

set(thunks_folder ${CMAKE_CURRENT_BINARY_DIR}/thunks)
set(thunks runtime.cc compiler.cc data.cc training.cc)
list(TRANSFORM thunks PREPEND ${thunks_folder}/)
file(GLOB generator_inputs CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.py
     ${PROJECT_SOURCE_DIR}/*/include/lithe/*.h)
add_custom_command(
  OUTPUT ${thunks_folder}/stamp
  BYPRODUCTS ${thunks}
  COMMAND ${Python_EXECUTABLE} -B -m generator --thunks ${thunks_folder}
          --wrappers ${LITHE_PYTHON_PACKAGE}/_generated
          --include $<TARGET_PROPERTY:absl::status,INTERFACE_INCLUDE_DIRECTORIES>
  COMMAND ${CMAKE_COMMAND} -E touch ${thunks_folder}/stamp
  DEPENDS ${generator_inputs} bindings/adapters.h
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Generating the Python bindings"
  COMMAND_EXPAND_LISTS VERBATIM)
target_sources(lithe_python_module PRIVATE ${thunks} ${thunks_folder}/stamp)
# Python's subclasses use protected members.
set_source_files_properties(${thunks} PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS "-fno-access-control;-Wno-unused-parameter")
