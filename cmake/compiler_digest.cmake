# Run as a script: writes OUTPUT, which defines NAME as a digest of the files in LIST.
file(STRINGS ${LIST} sources)
foreach(source ${sources})
  file(SHA256 ${source} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 digest ${digests})
file(WRITE ${OUTPUT}
     "namespace lithe {\nextern const char ${NAME}[] = \"${digest}\";\n}\n")
