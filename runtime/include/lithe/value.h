// An argument or result of any kind, and records of them.

#ifndef LITHE_VALUE_H_
#define LITHE_VALUE_H_

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/ragged_tensor.h"
#include "lithe/spec.h"
#include "lithe/tensor.h"
#include "lithe/tensor_array.h"

namespace lithe {

// A Tensor, a RaggedTensor or a TensorArray.
class Value {
 public:
  Value() = default;
  Value(Tensor tensor) : value_(std::move(tensor)) {}
  Value(RaggedTensor tensor) : value_(std::move(tensor)) {}
  Value(TensorArray array) : value_(std::move(array)) {}
  Value(std::vector<Tensor> array) : value_(TensorArray(std::move(array))) {}

  Spec::Kind kind() const { return static_cast<Spec::Kind>(value_.index()); }
  DType dtype() const;

  // Each is null unless the value is of that kind.
  const Tensor* tensor() const { return std::get_if<Tensor>(&value_); }
  const RaggedTensor* ragged() const {
    return std::get_if<RaggedTensor>(&value_);
  }
  const TensorArray* array() const { return std::get_if<TensorArray>(&value_); }

  // The value as a Tensor, RaggedTensor or TensorArray, if that is its kind.
  template <typename T>
  absl::StatusOr<T> As() const& {
    return Value(*this).As<T>();
  }
  template <typename T>
  absl::StatusOr<T> As() && {
    if (T* held = std::get_if<T>(&value_)) return std::move(*held);
    return WrongKind(Value(T()).kind());
  }

  // The tightest spec that the value fits: every dim is static, except ragged
  // axes and those on which the elements of an array differ.
  Spec ToSpec(std::string name = "") const;

  std::string TypeString() const;
  std::string ToString() const;

  bool operator==(const Value&) const = default;

 private:
  absl::Status WrongKind(Spec::Kind wanted) const;

  std::variant<Tensor, RaggedTensor, TensorArray> value_;
};

// Named values in order: an example or a batch of a dataset, or the arguments
// of a call by name. `Fields batch = {{"x", x}, {"y", y}};`
class Fields {
 public:
  struct Field {
    std::string name;
    Value value;

    bool operator==(const Field&) const = default;
  };

  Fields() = default;
  Fields(std::initializer_list<Field> fields);

  // Replaces the field of this name, or adds one at the end.
  Fields& Set(std::string name, Value value);
  // Returns whether there was such a field.
  bool Erase(std::string_view name);

  // Null if there is no such field.
  const Value* Find(std::string_view name) const;
  // A field as a Value, Tensor, RaggedTensor or TensorArray. The error for a
  // missing one lists those that are there.
  template <typename T = Value>
  absl::StatusOr<T> Get(std::string_view name) const {
    const Value* value = Find(name);
    if (value == nullptr) return Missing(name);
    if constexpr (std::is_same_v<T, Value>) {
      return *value;
    } else {
      return value->As<T>();
    }
  }

  int64_t size() const { return std::ssize(fields_); }
  bool empty() const { return fields_.empty(); }
  auto begin() const { return fields_.begin(); }
  auto end() const { return fields_.end(); }
  // Unchecked, as in std::vector.
  const Field& operator[](AnyInt index) const { return begin()[index]; }

  // "{x: [1, 2], y: 3}".
  std::string ToString() const;

  bool operator==(const Fields&) const = default;

 private:
  absl::Status Missing(std::string_view name) const;

  std::vector<Field> fields_;
};

std::ostream& operator<<(std::ostream& out, const Value& value);
std::ostream& operator<<(std::ostream& out, const Fields& fields);

}  // namespace lithe

#endif  // LITHE_VALUE_H_
