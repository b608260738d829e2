# Run as a script: fails if PROGRAM, which may be a shared library, needs more
# than the C and C++ runtimes.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${PROGRAM}
     RESOLVED_DEPENDENCIES_VAR needed
     PRE_EXCLUDE_REGEXES "^(libc|libm|libstdc\\+\\+|libgcc_s|ld-linux.*)\\.so")
if(needed)
  message(FATAL_ERROR "${PROGRAM} needs ${needed}")
endif()
