// The `lithe` program.

#include <filesystem>

#include "tools/lithe/main.h"

int main(int argc, char** argv) {
  std::error_code unreadable;
  const auto program =
      std::filesystem::read_symlink("/proc/self/exe", unreadable);
  // The build tree and an installation both have bin/ beside lib/.
  return lithe::command::Main(argc, argv,
                              program.parent_path().parent_path() / "lib");
}
