// The parts of a library that are not its functions' code.

#ifndef LITHE_COMPILER_AOT_DESCRIPTOR_H_
#define LITHE_COMPILER_AOT_DESCRIPTOR_H_

#include <string>

#include "compiler/aot/library.h"
#include "compiler/aot/program.h"

namespace lithe::aot {

// The section of an object that holds the text of `lithe inspect`. Its first
// line is kSymbolLabel and the LibrarySymbol.
inline constexpr char kSummarySection[] = ".lithe.summary";
inline constexpr char kSymbolLabel[] = "Symbol: ";

inline std::string LibrarySymbol(const std::string& name) {
  return name + "_library";
}

// Starts the name of each hidden symbol of one target's code.
std::string SymbolPrefix(const std::string& name, core::CpuLevel target);
// What follows that in the name of a function's entry.
inline std::string EntryName(size_t function) {
  return "entry." + std::to_string(function);
}

// Each of these makes a linker bring in the functions named in `needed`.

// An object file that defines the lithe_library of runtime/abi/descriptor.h.
std::string EmitDescriptor(const Program& program,
                           const LibraryOptions& options,
                           const std::vector<std::string>& needed);

// A header for C99 and C++ that needs no other of Lithe's.
std::string EmitHeader(const Program& program, const std::string& name,
                       const std::vector<std::string>& needed);

}  // namespace lithe::aot

#endif  // LITHE_COMPILER_AOT_DESCRIPTOR_H_
