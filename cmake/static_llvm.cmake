# lithe_link_static_llvm(<target>) puts the parts of LLVM and MLIR that Lithe uses
# inside a module, in place of the shared libraries, which are five times larger.
function(lithe_link_static_llvm name)
  set(pending
      MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation MLIRBytecodeWriter
      MLIRFuncDialect MLIRSCFDialect MLIRParser MLIRTransforms
      LLVMOrcJIT LLVMX86CodeGen LLVMAArch64CodeGen)
  # The imported targets cannot be linked as they are: MLIR's name the shared
  # LLVM, and a process with both kinds hangs.
  set(archives)
  while(NOT "${pending}" STREQUAL "")
    list(POP_FRONT pending library)
    if(NOT library MATCHES "^(LLVM|MLIR)." OR visited_${library})
      continue()
    endif()
    set(visited_${library} ON)
    get_target_property(archive ${library} LOCATION)
    get_target_property(needs ${library} INTERFACE_LINK_LIBRARIES)
    list(APPEND archives ${archive})
    list(APPEND pending ${needs})
  endwhile()
  set(script ${PROJECT_BINARY_DIR}/generated/liblithe_static_llvm.a)
  lithe_link_script(${script} ${archives} -lz -lzstd)
  # Through the dialects, so that it follows every library that needs it.
  set(wanted $<BOOL:$<TARGET_PROPERTY:LITHE_STATIC_LLVM>>)
  target_link_libraries(lithe_dialects INTERFACE $<BUILD_INTERFACE:$<${wanted}:${script}>>)
  set_target_properties(${name} PROPERTIES LITHE_STATIC_LLVM ON LINK_DEPENDS ${script})
endfunction()
