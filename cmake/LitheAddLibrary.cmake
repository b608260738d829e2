# lithe_add_library(<name> EXPORTER <program> [ARGS <argument>...] | EXPORT <file>
#                   [SHARED | STANDALONE] [SEPARATE_WEIGHTS]
#                   [TARGETS <level>...] [LINK <library target>...])
#
# Compiles an export ahead of time, and makes the target <name>. What links it
# can include "<name>.h".
#
# EXPORTER is a target or a command. It is run with the path of the file to
# write, then ARGS. EXPORT is a ready export, or a .mlir file.
# The library is static, and links Lithe::runtime, unless:
#   SHARED      It is a shared library with the runtime inside.
#   STANDALONE  It links Lithe::standalone, for a program that needs no shared
#               Abseil.
# LINK names the libraries with the functions of your own ops.
# SEPARATE_WEIGHTS leaves them in the file that the target's LITHE_WEIGHTS
# property names. Its LITHE_EXPORT and LITHE_LIBRARY name the other two files.
# In a cross build, set LITHE_COMMAND to the host's `lithe`.
function(lithe_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SHARED;STANDALONE;SEPARATE_WEIGHTS"
                        "EXPORTER;EXPORT" "ARGS;TARGETS;LINK")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "lithe_add_library: unknown ${arg_UNPARSED_ARGUMENTS}")
  elseif((arg_EXPORTER AND arg_EXPORT) OR NOT (arg_EXPORTER OR arg_EXPORT))
    message(FATAL_ERROR "lithe_add_library: give one of EXPORTER and EXPORT")
  elseif(arg_SHARED AND arg_STANDALONE)
    message(FATAL_ERROR "lithe_add_library: a SHARED one cannot be STANDALONE")
  elseif(NOT LITHE_COMMAND AND NOT TARGET Lithe::command)
    message(FATAL_ERROR "lithe_add_library: install Lithe's compiler, or set "
                        "LITHE_COMMAND to the lithe program")
  elseif(NOT LITHE_COMMAND)
    set(LITHE_COMMAND Lithe::command)
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}.aot)
  file(MAKE_DIRECTORY ${folder})
  if(arg_EXPORTER)
    set(export ${folder}/${name}.lithe)
    add_custom_command(OUTPUT ${export}
                       COMMAND ${arg_EXPORTER} ${export} ${arg_ARGS}
                       DEPENDS ${arg_EXPORTER} VERBATIM)
  else()
    cmake_path(ABSOLUTE_PATH arg_EXPORT OUTPUT_VARIABLE export)
  endif()

  set(flags --name=${name} --output=${folder})
  if(NOT arg_TARGETS AND CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    set(arg_TARGETS neon)
  endif()
  if(arg_TARGETS)
    list(JOIN arg_TARGETS , levels)
    list(APPEND flags --targets=${levels})
  endif()
  set(weights "")
  if(arg_SEPARATE_WEIGHTS)
    set(weights ${folder}/${name}.safetensors)
    list(APPEND flags --weights=separate)
  endif()
  set(library ${folder}/lib${name}.a)
  set(runtime Lithe::runtime)
  set(inputs ${export} ${LITHE_COMMAND})
  if(arg_SHARED)
    set(library ${folder}/lib${name}.so)
    set(runtime "")
    list(APPEND flags --emit=shared --linker=${CMAKE_CXX_COMPILER}
         --runtime=$<TARGET_FILE_DIR:Lithe::runtime>/liblithe_pic.a)
    list(APPEND inputs $<TARGET_FILE:Lithe::runtime>)
    if(arg_LINK)
      list(APPEND inputs ${arg_LINK})
      list(TRANSFORM arg_LINK REPLACE ".+" "$<TARGET_FILE:\\0>")
      list(JOIN arg_LINK , files)
      list(APPEND flags --link=${files})
      set(arg_LINK "")
    endif()
  elseif(arg_STANDALONE)
    set(runtime Lithe::standalone)
  endif()
  add_custom_command(OUTPUT ${library} ${folder}/${name}.h ${weights}
                     COMMAND ${LITHE_COMMAND} compile ${export} ${flags}
                     DEPENDS ${inputs} VERBATIM)
  add_custom_target(${name}-compile ALL DEPENDS ${library})

  add_library(${name} INTERFACE)
  add_dependencies(${name} ${name}-compile)
  target_include_directories(${name} SYSTEM INTERFACE ${folder})
  target_link_libraries(${name} INTERFACE ${library} ${arg_LINK} ${runtime})
  set_target_properties(${name} PROPERTIES LITHE_EXPORT ${export}
                        LITHE_LIBRARY ${library} LITHE_WEIGHTS "${weights}")
endfunction()
