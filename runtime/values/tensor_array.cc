#include "lithe/tensor_array.h"

#include <ostream>

#include "lithe/status_macros.h"
#include "runtime/values/errors.h"
#include "runtime/values/format.h"
#include "runtime/values/tensor_access.h"

namespace lithe {

TensorArray TensorArray::Empty(DType dtype, AnyShape element_shape) {
  std::vector<int64_t> dims = {0};
  for (int64_t dim : element_shape) dims.push_back(std::max<int64_t>(dim, 0));
  TensorArray array;
  array.stacked_when_empty_ = internal::TensorAccess::Allocate(dtype, dims);
  return array;
}

absl::StatusOr<TensorArray> TensorArray::Unstack(const Tensor& tensor) {
  if (tensor.rank() == 0) {
    return internal::Invalid("Unstack: ", tensor.TypeString(), " has no axis");
  }
  TensorArray array = Empty(tensor.dtype(), tensor.shape().subspan(1));
  for (int64_t i = 0; i < tensor.dim(0); ++i) array.Append(*tensor.Row(i));
  return array;
}

absl::StatusOr<Tensor> TensorArray::Read(AnyInt index) const {
  if (index >= 0 && index < size()) return elements_[index];
  return internal::Invalid("Read: index ", index, " is outside an array of ",
                           size(), " elements");
}

DType TensorArray::dtype() const {
  return (empty() ? stacked_when_empty_ : elements_[0]).dtype();
}

std::vector<int64_t> TensorArray::ElementShape() const {
  ShapeView first =
      empty() ? stacked_when_empty_.shape().subspan(1) : elements_[0].shape();
  std::vector<int64_t> shape(first.begin(), first.end());
  for (const Tensor& element : elements_) {
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (element.dim(axis) != shape[axis]) shape[axis] = -1;
    }
  }
  return shape;
}

absl::StatusOr<Tensor> TensorArray::Stack() const {
  if (empty()) return stacked_when_empty_;
  return Tensor::Stack(elements_);
}

absl::StatusOr<Tensor> TensorArray::Concat() const {
  if (!empty()) return Tensor::Concat(elements_);
  std::vector<int64_t> shape = ElementShape();
  if (shape.empty()) return stacked_when_empty_;
  shape[0] = 0;
  return Tensor::Zeros(dtype(), shape);
}

std::string TensorArray::TypeString() const {
  return absl::StrCat("array<",
                      internal::FormatType(dtype(), ElementShape(), "?"), ">");
}

std::string TensorArray::ToString() const {
  int64_t items = size();
  for (const Tensor& element : elements_) items += element.size();
  auto item = [&](int64_t i) { return elements_[i].ToString(); };
  return absl::StrCat(
      "{",
      internal::FormatItems(size(), items > internal::kMaxPrintedInFull, item),
      "}");
}

std::ostream& operator<<(std::ostream& out, const TensorArray& array) {
  return out << array.TypeString() << " " << array.ToString();
}

}  // namespace lithe
