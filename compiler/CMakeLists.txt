# lithe_stage(<name> <arguments of lithe_library>...): a library that handles IR.
function(lithe_stage name)
  lithe_library(${name} ${ARGN})
  lithe_use_mlir(${name})
endfunction()

lithe_stage(lithe_transforms FOLDERS transforms autodiff)
lithe_stage(lithe_interpreter FOLDERS interpreter PUBLIC lithe_runtime)
lithe_library(lithe_backend FOLDERS . fusion planning codegen jit
              PUBLIC lithe_transforms lithe_runtime)
lithe_use_mlir(lithe_backend PRECOMPILE codegen/precompiled.h)
lithe_stage(lithe_compiler FOLDERS tracer function ops
            PUBLIC lithe_runtime PRIVATE lithe_backend lithe_interpreter)
