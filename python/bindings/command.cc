// The `lithe` command, which lithe/__main__.py calls. It is in the module so
// that a wheel holds LLVM once.

#include "tools/lithe/main.h"

extern "C" [[gnu::visibility("default")]] int lithe_command_main(
    int argc, char** argv, const char* library_folder) {
  return lithe::command::Main(argc, argv, library_folder);
}
