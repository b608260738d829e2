// A list of tensors on the host.

#ifndef LITHE_TENSOR_ARRAY_H_
#define LITHE_TENSOR_ARRAY_H_

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/any_int.h"
#include "lithe/tensor.h"

namespace lithe {

// Tensors whose shapes may differ. A call checks each against its spec.
class TensorArray {
 public:
  // An empty array, which fits any TensorArraySpec.
  TensorArray() = default;
  TensorArray(std::vector<Tensor> elements) : elements_(std::move(elements)) {}
  TensorArray(std::initializer_list<Tensor> elements) : elements_(elements) {}

  // An empty array that remembers what it would hold.
  static TensorArray Empty(DType dtype, AnyShape element_shape);
  // An element for each position of the first axis.
  static absl::StatusOr<TensorArray> Unstack(const Tensor& tensor);

  int64_t size() const { return std::ssize(elements_); }
  bool empty() const { return elements_.empty(); }
  const std::vector<Tensor>& elements() const { return elements_; }
  auto begin() const { return elements_.begin(); }
  auto end() const { return elements_.end(); }
  // Unchecked, as in std::vector; Read is the checked form.
  const Tensor& operator[](AnyInt index) const { return begin()[index]; }
  absl::StatusOr<Tensor> Read(AnyInt index) const;
  void Append(Tensor element) { elements_.push_back(std::move(element)); }

  // The type of the first element, or the one given to Empty, or f32.
  DType dtype() const;
  // The dims that the elements share, with -1 where they differ.
  std::vector<int64_t> ElementShape() const;

  // Joins the elements along a new first axis, or along their first.
  absl::StatusOr<Tensor> Stack() const;
  absl::StatusOr<Tensor> Concat() const;

  // "array<f32[?, 2]>".
  std::string TypeString() const;
  // "{[1, 2], [3]}".
  std::string ToString() const;

  bool operator==(const TensorArray& other) const {
    return elements_ == other.elements_;
  }

 private:
  std::vector<Tensor> elements_;
  Tensor stacked_when_empty_;
};

std::ostream& operator<<(std::ostream& out, const TensorArray& array);

}  // namespace lithe

#endif  // LITHE_TENSOR_ARRAY_H_
