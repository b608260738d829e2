// The `lithe` command, which lithe/__main__.py calls. It is in the module so
// that a wheel holds LLVM once.

#include <dlfcn.h>
#include <unistd.h>

#include "tools/lithe/main.h"

extern "C" [[gnu::visibility("default")]] int lithe_command_main(
    int argc, char** argv, const char* library_folder) {
  // Under RTLD_DEEPBIND, `environ` is libc's empty original and not the
  // program's copy, so a linker would start with no environment.
  environ = *static_cast<char***>(dlsym(dlopen(nullptr, RTLD_LAZY), "environ"));
  return lithe::command::Main(argc, argv, library_folder);
}
