// The constant data by which a compiled library describes itself.
//
// Every field is 64 bits wide, so the layout is the same on each target, and
// compiler/aot/descriptor.cc writes the fields in this order. Libraries outlive
// releases: a change needs a new LITHE_ABI_VERSION, and a reader for the old.

#ifndef LITHE_RUNTIME_ABI_DESCRIPTOR_H_
#define LITHE_RUNTIME_ABI_DESCRIPTOR_H_

#include <cstdint>
#include <string_view>

#include "lithe/c_api.h"
#include "runtime/contract/context.h"

namespace lithe::abi {

template <typename T>
struct List {
  const T* begin() const { return items; }
  const T* end() const { return items + size; }

  int64_t size;
  const T* items;
};

// A zero byte follows the last one.
struct Bytes : List<char> {
  std::string_view view() const { return {items, static_cast<size_t>(size)}; }
};

// What stands for the size of a dim that is not static.
inline constexpr int64_t kRaggedDim = LITHE_RAGGED;
inline constexpr int64_t kUnknownDim = -2;

struct Dim {
  int64_t size;
  Bytes name;
};

struct Spec {
  int64_t kind;   // A lithe_kind.
  int64_t dtype;  // A lithe_dtype.
  Bytes name;
  List<Dim> dims;
};

struct VariableUse {
  int64_t variable;
  int64_t read;
  int64_t assigned;
};

// A variable or an extra.
struct Stored {
  Bytes name;
  int64_t dtype;
  List<int64_t> dims;
  // Empty if every byte is zero.
  Bytes data;
};

struct Variable {
  Stored initial;
  int64_t trainable;
};

struct Generator {
  int64_t variable;
  Bytes seed_name;
};

struct Variant {
  core::CpuLevel level;
  // One for each function.
  List<core::Entry*> entries;
};

}  // namespace lithe::abi

// NOLINTBEGIN: C names.
struct lithe_function {
  lithe::abi::Bytes name;
  lithe::abi::List<lithe::abi::Spec> arguments;
  lithe::abi::List<lithe::abi::Spec> results;
  lithe::abi::List<lithe::abi::VariableUse> variables;
};

struct lithe_library {
  int64_t abi_version;
  // The part of core::Services that its code may use.
  int64_t services_size;
  lithe::abi::Bytes name;
  // What `lithe inspect` prints. The reference keeps it from the linker's
  // sweep.
  lithe::abi::Bytes summary;
  int64_t has_weights;
  lithe::abi::List<lithe_function> functions;
  lithe::abi::List<lithe::abi::Variable> variables;
  lithe::abi::List<lithe::abi::Generator> generators;
  lithe::abi::List<lithe::abi::Stored> extras;
  lithe::abi::List<lithe::abi::Variant> variants;
};
// NOLINTEND

#endif  // LITHE_RUNTIME_ABI_DESCRIPTOR_H_
