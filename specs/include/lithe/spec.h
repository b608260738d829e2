// Signatures: the element types and partly known shapes of arguments.

#ifndef LITHE_SPEC_H_
#define LITHE_SPEC_H_

#include <concepts>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "lithe/any_int.h"
#include "lithe/dtype.h"

namespace lithe {

// The most axes that an argument, result or variable can have.
inline constexpr int kMaxRank = 8;

// The type of `None`: a size that is unknown, and the same for every row.
struct NoneDim {};
inline constexpr NoneDim None;

// The type of `Ragged`: a size that differs from row to row.
class Dim;
struct RaggedDim {
  // Ragged dims of one name have equal splits.
  Dim operator()(std::string name) const;
};
inline constexpr RaggedDim Ragged;

// What is known of one axis: 3, None, "batch", Ragged or Ragged("length").
// Dims of one name are checked equal at each call.
class Dim {
 public:
  enum class Kind { kStatic, kUnknown, kRagged };

  template <std::integral T>
  Dim(T size) : kind_(Kind::kStatic), size_(static_cast<int64_t>(size)) {}
  Dim(AnyInt size) : Dim(size.value()) {}
  Dim(NoneDim) : kind_(Kind::kUnknown) {}
  Dim(RaggedDim) : kind_(Kind::kRagged) {}
  Dim(const char* name) : Dim(std::string(name)) {}
  Dim(std::string name) : kind_(Kind::kUnknown), name_(std::move(name)) {}

  Kind kind() const { return kind_; }
  bool is_static() const { return kind_ == Kind::kStatic; }
  bool is_unknown() const { return kind_ == Kind::kUnknown; }
  bool is_ragged() const { return kind_ == Kind::kRagged; }
  // -1 unless the dim is static.
  int64_t size() const { return size_; }
  // Empty if the dim has none.
  const std::string& name() const { return name_; }

  // "3", "?", "batch", "ragged" or "ragged(length)".
  std::string ToString() const;

  bool operator==(const Dim&) const = default;

 private:
  friend RaggedDim;

  Kind kind_;
  int64_t size_ = -1;
  std::string name_;
};

// The type of one argument or result. Make one with TensorSpec,
// RaggedTensorSpec or TensorArraySpec.
class Spec {
 public:
  enum class Kind { kTensor, kRaggedTensor, kTensorArray };

  Spec(Kind kind, std::string name, DType dtype, std::vector<Dim> dims);

  Kind kind() const { return kind_; }
  // Empty if the argument can only be passed by position.
  const std::string& name() const { return name_; }
  DType dtype() const { return dtype_; }
  // For a tensor array, these describe one element.
  const std::vector<Dim>& dims() const { return dims_; }
  int rank() const { return static_cast<int>(dims_.size()); }
  // The number of ragged axes.
  int ragged_rank() const;

  Spec WithName(std::string name) const;

  // Refuses negative sizes, too many axes and misplaced ragged axes.
  absl::Status Validate() const;

  // The type, without the name: "f32[batch, ?, 3]", "i32[?, ragged]" or
  // "array<f32[?, 2]>".
  std::string ToString() const;

  bool operator==(const Spec&) const = default;

 private:
  Kind kind_;
  std::string name_;
  DType dtype_;
  std::vector<Dim> dims_;
};

// A dense tensor.
class TensorSpec : public Spec {
 public:
  TensorSpec(DType dtype, std::vector<Dim> dims);
  TensorSpec(std::string name, DType dtype, std::vector<Dim> dims);
};

// A tensor with ragged axes; the first axis is never one. If no dim is marked
// Ragged, each None after the first axis is read as Ragged.
class RaggedTensorSpec : public Spec {
 public:
  RaggedTensorSpec(DType dtype, std::vector<Dim> dims);
  RaggedTensorSpec(std::string name, DType dtype, std::vector<Dim> dims);
};

// A list of any number of tensors. A None in `element_dims` may differ between
// elements; a named dim may not.
class TensorArraySpec : public Spec {
 public:
  TensorArraySpec(DType dtype, std::vector<Dim> element_dims);
  TensorArraySpec(std::string name, DType dtype, std::vector<Dim> element_dims);
};

// The arguments of a function, in order.
using Signature = std::vector<Spec>;

// Validates each spec, and refuses two arguments of one name and a dim name
// that is both ragged and uniform.
absl::Status Validate(const Signature& signature);

// "(x: f32[n, 3], i32[n])".
std::string ToString(const Signature& signature);

namespace internal {

// How messages refer to an argument: `argument "x"`, else `argument 0`.
std::string ArgumentLabel(const Signature& signature, int index);

}  // namespace internal
}  // namespace lithe

#endif  // LITHE_SPEC_H_
