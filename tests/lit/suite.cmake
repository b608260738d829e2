if(TARGET lithe-opt)
  configure_file(lit/lit.cfg.in lit/lit.cfg @ONLY)
  add_test(NAME lit COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit -sv
                            ${CMAKE_CURRENT_BINARY_DIR}/lit)
endif()
