// The `lithe` command, which is a program and also a part of the Python module.

#ifndef LITHE_TOOLS_LITHE_MAIN_H_
#define LITHE_TOOLS_LITHE_MAIN_H_

#include <string>

namespace lithe::command {

// Returns the exit code. `library_folder` holds the runtime's archives.
int Main(int argc, char** argv, const std::string& library_folder);

}  // namespace lithe::command

#endif  // LITHE_TOOLS_LITHE_MAIN_H_
