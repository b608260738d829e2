# TableGen writes to generated/, which is a system include folder so that
# warnings and clang-tidy leave its output alone.
file(GLOB definitions CONFIGURE_DEPENDS */*.td)
set(generated_files)
function(lithe_generate dialect part generator)
  cmake_parse_arguments(arg "" FROM "" ${ARGN})
  if(NOT arg_FROM)
    set(arg_FROM ops.td)
  endif()
  foreach(kind decls:h defs:cc)
    string(REPLACE ":" ";" kind ${kind})
    list(GET kind 0 action)
    list(GET kind 1 suffix)
    set(output ${PROJECT_BINARY_DIR}/generated/${dialect}_${part}.${suffix}.inc)
    add_custom_command(
      OUTPUT ${output}
      COMMAND mlir-tblgen -gen-${generator}-${action} ${arg_UNPARSED_ARGUMENTS}
              -I ${PROJECT_SOURCE_DIR} "-I$<JOIN:${MLIR_INCLUDE_DIRS},;-I>"
              ${CMAKE_CURRENT_SOURCE_DIR}/${dialect}/${arg_FROM} --write-if-changed
              -o ${output}
      DEPENDS ${definitions}
      COMMAND_EXPAND_LISTS)
    list(APPEND generated_files ${output})
  endforeach()
  set(generated_files ${generated_files} PARENT_SCOPE)
endfunction()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
lithe_generate(lithe dialect dialect -dialect=lithe)
lithe_generate(lithe enums enum)
lithe_generate(lithe interfaces op-interface FROM properties.td)
lithe_generate(lithe attrs attrdef -attrdefs-dialect=lithe)
lithe_generate(lithe types typedef -typedefs-dialect=lithe)
lithe_generate(lithe ops op)
lithe_generate(kernel dialect dialect -dialect=kernel)
lithe_generate(kernel types typedef -typedefs-dialect=kernel)
lithe_generate(kernel ops op)
add_custom_target(lithe_tablegen DEPENDS ${generated_files})

lithe_library(lithe_dialects FOLDERS lithe kernel)
lithe_use_mlir(lithe_dialects PRECOMPILE precompiled.h)
