// Turns an export into a library and its header: what `lithe compile` does.

#ifndef LITHE_COMPILER_AOT_LIBRARY_H_
#define LITHE_COMPILER_AOT_LIBRARY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/contract/context.h"

namespace lithe::aot {

enum class Output {
  kStatic,    // libNAME.a and NAME.h.
  kShared,    // libNAME.so and NAME.h.
  kStages,    // NAME.TARGET/NN-PASS.mlir.
  kLlvmIr,    // NAME.TARGET.N.ll.
  kAssembly,  // NAME.TARGET.N.s.
};

struct LibraryOptions {
  // A C identifier, which starts the names of files and symbols.
  std::string name;
  std::string folder = ".";
  Output output = Output::kStatic;
  // All of one architecture.
  std::vector<core::CpuLevel> targets;
  // If false, they go to NAME.safetensors.
  bool embed_weights = true;
  // For a shared library: the compiler driver that links it, and the runtime to
  // put inside it. With none, the program that loads it brings its own.
  std::string linker = "cc";
  std::string runtime;
  // For a shared library: the objects and libraries with users' own ops.
  std::vector<std::string> link;
};

// Compiles the export, or the ".mlir" file, at `path`.
absl::Status CompileLibrary(const std::string& path,
                            const LibraryOptions& options);

// The functions, variables and targets of an export, a ".mlir" file or a
// library for any target, as text. Runs none of its code.
absl::StatusOr<std::string> Inspect(const std::string& path);

// Whether the file is a static or a shared library.
bool IsLibrary(const std::string& path);

// The name of the lithe_library constant in a library.
absl::StatusOr<std::string> FindLibrarySymbol(const std::string& path);

// `text` with each run of characters that C does not allow made one '_'.
std::string Identifier(const std::string& text);

}  // namespace lithe::aot

#endif  // LITHE_COMPILER_AOT_LIBRARY_H_
