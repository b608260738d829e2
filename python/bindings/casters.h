// What every file of bindings shares: conversions between Python's values and
// Lithe's, the caller's line, and errors in both directions.
//
// Unless it says otherwise, a function here needs the interpreter lock, and
// reports failure by throwing a Python exception.

#ifndef LITHE_PYTHON_BINDINGS_CASTERS_H_
#define LITHE_PYTHON_BINDINGS_CASTERS_H_

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "lithe/dataset.h"
#include "lithe/expr.h"
#include "lithe/function.h"
#include "lithe/tensor_array_expr.h"
#include "lithe/value.h"
#include "lithe/variable.h"

namespace nb = nanobind;

namespace lithe::python {

// ---- Errors.

// Raises the lithe.Error for a status that is not OK or, if a Python exception
// caused it, that exception.
[[noreturn]] void Raise(const absl::Status& status);
// Raises a lithe.Error that is also a TypeError.
[[noreturn]] void RaiseTypeError(const std::string& message);

inline void Check(const absl::Status& status) {
  if (!status.ok()) Raise(status);
}
template <typename T>
T Check(absl::StatusOr<T> result) {
  if (!result.ok()) Raise(result.status());
  return *std::move(result);
}

// The innermost Python line outside the package, or what `lithe.source` set.
Location CallerLocation();

// Before an op: raises unless this thread is in a trace that has not failed.
void RequireTrace(std::string_view name);
// After an op: raises the error of this thread's trace, if it has one.
void CheckTrace();

// ---- Long work, and calls back into Python.

// Runs `work` without the interpreter lock. On the main thread Ctrl-C cancels
// the compiled calls in it, and then raises what the signal's handler raises.
void RunUnlocked(absl::FunctionRef<void()> work);

// Runs `work` with the interpreter lock, from any thread. A Python exception
// becomes a status that Raise turns back into it, whatever context has been
// added to the message.
absl::Status RunPython(absl::FunctionRef<void()> work);
// The same where no status can be returned. It throws a C++ exception that
// reaches Python as the original one, directly or through a status.
void RunPythonOrThrow(absl::FunctionRef<void()> work);

// A reference that any thread may copy and drop, with or without the lock.
using SharedObject = std::shared_ptr<PyObject>;
SharedObject Share(nb::handle object);

// ---- Conversions.

// Whether `object` is a T already, or stands for one with no doubt.
template <typename T>
bool Is(nb::handle object);
// Converts `object`, or raises an error that says what was expected.
template <typename T>
T From(nb::handle object);
template <typename T>
nb::object ToPython(const T& value);

// The items of any iterable but a string.
std::vector<nb::object> Items(nb::handle iterable);
template <typename T>
std::vector<T> ListFrom(nb::handle iterable) {
  std::vector<T> list;
  for (const nb::object& item : Items(iterable)) list.push_back(From<T>(item));
  return list;
}

// The state of a DatasetIterator or a LoadedExport, or else null.
Stateful* StatefulOf(nb::handle object);

// A str, bytes or os.PathLike.
std::string PathFrom(nb::handle path);
// A str, even of bytes that are not UTF-8.
nb::object TextToPython(std::string_view text);

// The types that convert, and their annotations as a parameter and a result.
#define LITHE_CONVERTED_TYPES(X)                                  \
  X(AnyInt, "int", "int")                                         \
  X(DType, "lithe.typing.DTypeLike", "numpy.dtype")               \
  X(Spec, "lithe.Spec", "lithe.Spec")                             \
  X(Tensor, "lithe.typing.TensorLike", "lithe.Tensor")            \
  X(RaggedTensor, "lithe.typing.ValueLike", "lithe.RaggedTensor") \
  X(TensorArray, "lithe.typing.ValueLike", "lithe.TensorArray")   \
  X(Value, "lithe.typing.ValueLike", "lithe.typing.Value")        \
  X(Fields, "lithe.typing.FieldsLike", "lithe.typing.Fields")     \
  X(Variable, "lithe.Variable", "lithe.Variable")                 \
  X(Dataset, "lithe.Dataset", "lithe.Dataset")                    \
  X(Function, "lithe.Function", "lithe.Function")                 \
  X(SizeExpr, "lithe.typing.Size", "lithe.typing.Size")           \
  X(Expr, "lithe.typing.Operand", "lithe.Expr")                   \
  X(Operand, "lithe.typing.Operand", "lithe.Expr")                \
  X(TensorArrayExpr, "lithe.TensorArrayExpr", "lithe.TensorArrayExpr")

#define LITHE_DECLARE(T, parameter, result) \
  template <>                               \
  bool Is<T>(nb::handle object);            \
  template <>                               \
  T From<T>(nb::handle object);             \
  template <>                               \
  nb::object ToPython<T>(const T& value);
LITHE_CONVERTED_TYPES(LITHE_DECLARE)
LITHE_DECLARE(AnyExpr, , )
#undef LITHE_DECLARE

// The part of a caster that needs no type: they run `convert`, and report an
// exception as nanobind expects.
bool TryFromPython(absl::FunctionRef<void()> convert) noexcept;
nb::handle TryToPython(absl::FunctionRef<nb::object()> convert) noexcept;

// Lets nanobind use the conversions. A failure is then its own TypeError, so
// a binding that takes an nb::handle and calls From has the better message.
template <typename T>
class Caster {
 public:
  using Value = T;
  template <typename U>
  using Cast = nb::detail::movable_cast_t<U>;

  // NOLINTBEGIN: the names and conversions that nanobind needs.
  template <typename U>
  static constexpr bool can_cast() {
    return true;
  }
  bool from_python(nb::handle object, uint32_t flags,
                   nb::detail::cleanup_list*) noexcept {
    const auto convert = static_cast<uint32_t>(nb::detail::cast_flags::convert);
    return ((flags & convert) != 0 || Is<T>(object)) &&
           TryFromPython([&] { value_.emplace(From<T>(object)); });
  }
  static nb::handle from_cpp(const T& value, nb::rv_policy,
                             nb::detail::cleanup_list*) noexcept {
    return TryToPython([&] { return ToPython<T>(value); });
  }
  explicit operator T*() { return &*value_; }
  explicit operator T&() { return *value_; }
  explicit operator T&&() { return *std::move(value_); }
  // NOLINTEND

 private:
  std::optional<T> value_;
};

// ---- The parts of the module, in the order in which they are bound.

// These fill the submodule `core`, which only the package uses.
void BindErrors(nb::module_& core);
void BindHostValues(nb::module_& core);
void BindTracedValues(nb::module_& core);
void BindControlFlow(nb::module_& core);
void BindCalls(nb::module_& core);
void BindDatasets(nb::module_& core);
void BindPrograms(nb::module_& core);
void BindProcess(nb::module_& core);
// What the generator writes.
void BindGenerated(nb::module_& module);

}  // namespace lithe::python

namespace nanobind::detail {

#define LITHE_CASTER(T, parameter, result)                         \
  template <>                                                      \
  struct type_caster<lithe::T> : lithe::python::Caster<lithe::T> { \
    static constexpr auto Name = io_name(parameter, result);       \
  };
LITHE_CONVERTED_TYPES(LITHE_CASTER)  // NOLINT: nanobind's names.
#undef LITHE_CASTER

}  // namespace nanobind::detail

#endif  // LITHE_PYTHON_BINDINGS_CASTERS_H_
