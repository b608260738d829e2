# lithe_stage(<name> <arguments of lithe_library>...): a library that handles IR.
function(lithe_stage name)
  lithe_library(${name} ${ARGN})
  lithe_use_mlir(${name})
endfunction()

lithe_stage(lithe_transforms FOLDERS transforms formulas autodiff batching row_gradients)
lithe_list_files(lithe_transforms batching_rules.inc batching _rules.cc)
lithe_list_files(lithe_transforms gradient_rules.inc autodiff _rules.cc)
lithe_stage(lithe_interpreter FOLDERS interpreter PUBLIC lithe_runtime)
lithe_list_files(lithe_interpreter interpreter_ops.inc interpreter _ops.cc)
lithe_library(lithe_backend FOLDERS . target lowering attention fusion scheduling planning codegen jit
              PUBLIC lithe_transforms lithe_runtime)
lithe_use_mlir(lithe_backend PRECOMPILE codegen/precompiled.h)
lithe_stage(lithe_compiler FOLDERS tracer function masks ops
            PUBLIC lithe_runtime PRIVATE lithe_backend lithe_interpreter)

# The code cache is keyed by everything that decides what code a module gives.
lithe_add_digest(
  lithe_backend kCompilerDigest ../dialects/* element_types.h pipeline.*
  autodiff/* formulas/* transforms/* target/* lowering/* fusion/* scheduling/*
  batching/* row_gradients/* planning/* codegen/* jit/* ../runtime/contract/*
  attention/* ../runtime/attention/arguments.h)

lithe_stage(lithe_aot FOLDERS aot
            PUBLIC lithe_compiler PRIVATE lithe_backend lithe_schemas)
# Each generated header holds a copy of the C interface.
set(c_api ${PROJECT_SOURCE_DIR}/runtime/include/lithe/c_api.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${c_api})
file(READ ${c_api} c_api_text)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/c_api_text.inc
     CONTENT "R\"text(@c_api_text@)text\"\n" @ONLY)
