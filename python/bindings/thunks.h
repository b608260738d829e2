// Thunks: the flat C++ functions that generated Python calls, each with all of
// its arguments by position. This has what they need that is not a template.

#ifndef LITHE_PYTHON_BINDINGS_THUNKS_H_
#define LITHE_PYTHON_BINDINGS_THUNKS_H_

#include <cstdint>
#include <string>
#include <typeinfo>
#include <vector>

#include "python/bindings/objects.h"

namespace lithe::python {

// The arguments of the thunk that this thread is running.
class Arguments {
 public:
  explicit Arguments(const nb::args& values);
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments();

  nb::handle operator[](size_t index) const { return values_[index]; }

  // Keeps `object` alive for the call, or as long as what the call constructs.
  static void Keep(nb::handle object);
  // A reference to `function` for C++ to hold.
  static SharedObject Hold(nb::handle function);

  // From here on, C++ holds Python functions weakly and the new object's Python
  // side keeps them, so that the collector sees any cycle through them.
  void BeginStateful() { holds_weakly_ = true; }
  // The result of a constructor.
  nb::object Constructed(Handle handle) const;

 private:
  const nb::args& values_;
  nb::list kept_;
  bool holds_weakly_ = false;
  Arguments* outer_;
};

using AnyFunction = void (*)();

struct Thunk {
  const char* key;
  nb::object (*run)(Arguments& arguments);
  // The function itself, if some parameter takes a pointer to its like.
  AnyFunction address = nullptr;
  const std::type_info* type = nullptr;
};

// The generator writes these, one for each library.
absl::Span<const Thunk> RuntimeThunks();
absl::Span<const Thunk> CompilerThunks();
absl::Span<const Thunk> DataThunks();
absl::Span<const Thunk> TrainingThunks();

// The C++ function behind a generated one, whose pointer has this type.
AnyFunction AddressOf(nb::handle function, const std::type_info& type);

// Runs `convert`, and names `argument` in any error of Lithe's that it raises.
void Blame(const char* argument, absl::FunctionRef<void()> convert);
// Runs each in turn until one raises no such error.
void TryEach(nb::handle object, const char* wanted,
             std::initializer_list<absl::FunctionRef<void()>> conversions);

// Whether `object` is one number or size, and not a list of them.
bool IsScalar(nb::handle object);

bool BoolFrom(nb::handle object);
int64_t IntFrom(nb::handle object, int64_t least, int64_t most);
uint64_t UnsignedFrom(nb::handle object);
double DoubleFrom(nb::handle object);
char CharFrom(nb::handle object);
// A str, bytes or a path.
std::string StringFrom(nb::handle object);
// The position of the str `object` among `names`.
size_t ChoiceFrom(nb::handle object, absl::Span<const char* const> names);

// Calls the Python class for the C++ enum or struct `type`.
nb::object Instantiate(const char* type, nb::handle argument);

// The fields of a struct, from a dict by name or from a tuple in order.
class FieldSource {
 public:
  FieldSource(nb::handle object, const char* type);

  // Null if it was not given.
  nb::object Take(const char* name);
  // Raises if something was given that is no field.
  void Finish() const;

 private:
  const char* type_;
  nb::dict named_;
  std::vector<nb::object> ordered_;
  nb::list names_;
};

}  // namespace lithe::python

#endif  // LITHE_PYTHON_BINDINGS_THUNKS_H_
