// Dense data on the host.

#ifndef LITHE_TENSOR_H_
#define LITHE_TENSOR_H_

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "lithe/any_int.h"
#include "lithe/dtype.h"

namespace lithe {

// The dims of a tensor, as in `{2, 3}`. It does not own them.
using ShapeView = absl::Span<const int64_t>;

// A shape as a parameter: a ShapeView, a std::vector<int64_t>, or integers of
// any types in braces, as in `{points.size(), 3}`.
class AnyShape : public ShapeView {
 public:
  AnyShape() = default;
  // NOLINTBEGIN: implicit.
  template <std::convertible_to<ShapeView> Dims>
  AnyShape(const Dims& dims) : ShapeView(dims) {}
  AnyShape(std::initializer_list<AnyInt> dims)
      : ShapeView(reinterpret_cast<const int64_t*>(dims.begin()), dims.size()) {
    static_assert(sizeof(AnyInt) == sizeof(int64_t));
  }
  // NOLINTEND
};

namespace internal {

// The start of a tensor's one allocation. The dims follow it.
struct TensorHeader {
  std::atomic<int64_t> references;
  DType dtype;
  int rank;
  int64_t size;
  void* data;
  std::shared_ptr<const void> owner;  // Of `data`, if that lies elsewhere.
};
struct TensorAccess;
template <size_t kCount>
class LentTensors;

// The brackets of a nested list in reading order: a list's length, or kNumber.
using ListOutline = std::vector<int64_t>;
inline constexpr int64_t kNumber = -1;
// In place of kNumber, for an integer that the element type cannot hold.
inline constexpr int64_t kUnfitNumber = -2;

}  // namespace internal

// A number, or a list of these, as in `{{1, 2}, {3}}`.
template <ElementType T>
class NestedList {
 public:
  NestedList() : outline_(1, 0) {}
  template <typename Number>
    requires std::is_arithmetic_v<Number> &&
                 (!std::is_integral_v<T> || std::is_integral_v<Number>)
  NestedList(Number number)
      : outline_(1, internal::kNumber), numbers_(1, static_cast<T>(number)) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<Number, bool>) {
      if (std::cmp_not_equal(+numbers_[0], +number))
        outline_[0] = internal::kUnfitNumber;
    }
  }
  NestedList(std::initializer_list<NestedList> items) { Add(items); }
  template <typename Item>
  NestedList(const std::vector<Item>& items) {
    Add(items);
  }

  const internal::ListOutline& outline() const { return outline_; }
  const std::vector<T>& numbers() const { return numbers_; }

 private:
  template <typename Items>
  void Add(const Items& items) {
    outline_.push_back(static_cast<int64_t>(items.size()));
    for (const auto& each : items) {
      const NestedList& item = each;
      for (int64_t mark : item.outline_) outline_.push_back(mark);
      for (T number : item.numbers_) numbers_.push_back(number);
    }
  }

  internal::ListOutline outline_;
  std::vector<T> numbers_;
};

// A dense row-major array. It is a cheap handle: copies, reshapes and slices of
// the first axis share the elements, which Lithe never changes. A negative axis
// counts from the end.
//
// As on all host values, a method returns a status if its arguments or the
// elements can be wrong for it. One that takes any input, such as Cast, returns
// its result, and accessors, such as dim(), never fail.
class Tensor {
 public:
  // An f32[0].
  Tensor() = default;
  Tensor(const Tensor& other) : header_(other.header_) {
    if (header_) header_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Tensor(Tensor&& other) noexcept
      : header_(std::exchange(other.header_, nullptr)) {}
  Tensor& operator=(Tensor other) noexcept {
    std::swap(header_, other.header_);
    return *this;
  }
  ~Tensor() {
    if (header_) Release();
  }

  template <ElementType T>
  static Tensor Scalar(T value) {
    return CopyOf(kDTypeOf<T>, {}, &value);
  }
  // A tensor of rank 1: `Tensor::Vector<float>({1, 2, 3})`.
  template <ElementType T>
  static Tensor Vector(const std::vector<T>& values) {
    Tensor tensor = CopyOf(kDTypeOf<T>, {std::ssize(values)}, nullptr);
    std::copy(values.begin(), values.end(), tensor.mutable_data<T>());
    return tensor;
  }
  // `Tensor::FromList<float>({{1, 2}, {3, 4}})`. Rows must be of one length.
  template <ElementType T>
  static absl::StatusOr<Tensor> FromList(const NestedList<T>& list) {
    return FromOutline(list.outline(), Vector(list.numbers()));
  }
  // Copies `values`, which must fill `shape` exactly.
  template <ElementType T>
  static absl::StatusOr<Tensor> FromSpan(absl::Span<const T> values,
                                         AnyShape shape) {
    return FromBytes(kDTypeOf<T>, shape, values.data(),
                     values.size() * sizeof(T));
  }
  static absl::StatusOr<Tensor> FromBytes(DType dtype, AnyShape shape,
                                          const void* data, size_t bytes);
  // Uses `values` in place. They must outlive the tensor and all that shares
  // it, unless `owner` keeps them alive, and must not change during a call.
  template <ElementType T>
  static absl::StatusOr<Tensor> Borrow(absl::Span<const T> values,
                                       AnyShape shape,
                                       std::shared_ptr<const void> owner = {}) {
    return BorrowBytes(kDTypeOf<T>, shape, values.data(),
                       values.size() * sizeof(T), std::move(owner));
  }
  static absl::StatusOr<Tensor> BorrowBytes(
      DType dtype, AnyShape shape, const void* data, size_t bytes,
      std::shared_ptr<const void> owner = {});

  // The caller sets every element through mutable_data().
  static absl::StatusOr<Tensor> Uninitialized(DType dtype, AnyShape shape);
  static absl::StatusOr<Tensor> Zeros(DType dtype, AnyShape shape);
  static absl::StatusOr<Tensor> Ones(DType dtype, AnyShape shape);
  template <ElementType T>
  static absl::StatusOr<Tensor> Full(AnyShape shape, T value) {
    return Scalar(value).Repeated(shape);
  }

  // Joins one or more tensors along a new first axis, or along their first.
  static absl::StatusOr<Tensor> Stack(absl::Span<const Tensor> tensors);
  static absl::StatusOr<Tensor> Concat(absl::Span<const Tensor> tensors);

  DType dtype() const { return header_ ? header_->dtype : kFloat32; }
  int rank() const { return header_ ? header_->rank : 1; }
  // Valid while the tensor lives.
  ShapeView shape() const {
    if (!header_) return {&kEmptyDim, 1};
    return {reinterpret_cast<const int64_t*>(header_ + 1),
            static_cast<size_t>(header_->rank)};
  }
  // The size of an axis, or -1 if there is no such axis.
  int64_t dim(int axis) const {
    if (axis < 0) axis += rank();
    return axis >= 0 && axis < rank() ? shape().data()[axis] : -1;
  }
  // The number of elements.
  int64_t size() const { return header_ ? header_->size : 0; }
  int64_t byte_size() const { return size() * SizeOf(dtype()); }

  // The elements; the typed forms give null unless T is their type. A write is
  // seen by every tensor that shares them.
  const void* data() const { return header_ ? header_->data : nullptr; }
  void* mutable_data() { return header_ ? header_->data : nullptr; }
  template <ElementType T>
  const T* data() const {
    return dtype() == kDTypeOf<T> ? static_cast<const T*>(data()) : nullptr;
  }
  template <ElementType T>
  T* mutable_data() {
    return const_cast<T*>(data<T>());
  }
  // The elements in place, or an error unless T is their type.
  template <ElementType T>
  absl::StatusOr<absl::Span<const T>> Values() const {
    if (dtype() != kDTypeOf<T>) return WrongType(kDTypeOf<T>);
    return absl::Span<const T>(data<T>(), static_cast<size_t>(size()));
  }
  // A copy of the elements, converted as by Cast.
  template <ElementType T>
  std::vector<T> ToVector() const {
    Tensor cast = Cast(kDTypeOf<T>);
    return std::vector<T>(cast.data<T>(), cast.data<T>() + size());
  }
  // The only element, converted as by Cast.
  template <ElementType T>
  absl::StatusOr<T> Item() const {
    if (size() != 1) return NotOneElement();
    return *Cast(kDTypeOf<T>).template data<T>();
  }

  // A tensor with its own copy of the elements.
  Tensor Clone() const;
  // Float to integer truncates and saturates, and NaN gives 0. To bool is
  // `x != 0`. To a float rounds to nearest even. A cast to the same type shares
  // the elements.
  Tensor Cast(DType dtype) const;
  // One dim may be -1, for whatever is left.
  absl::StatusOr<Tensor> Reshape(AnyShape shape) const;
  // Positions `begin` up to `end` of an axis.
  absl::StatusOr<Tensor> Slice(AnyInt begin, AnyInt end, int axis = 0) const;
  // One position of the first axis, without that axis.
  absl::StatusOr<Tensor> Row(AnyInt index) const;
  // The given positions of the first axis, in the given order.
  absl::StatusOr<Tensor> Gather(absl::Span<const int64_t> indices) const;
  // Adds a last axis of `depth` to integers in [0, depth).
  absl::StatusOr<Tensor> OneHot(AnyInt depth, DType dtype = kFloat32) const;
  // The i64 position of the first largest element; NaN is the largest.
  absl::StatusOr<Tensor> ArgMax(int axis = -1) const;

  // "f32[2, 2]".
  std::string TypeString() const;
  // "[[1, 2], [3, 4]]". A large tensor shows only the ends of each axis.
  std::string ToString() const;

  // Equal types, shapes and elements; NaN equals nothing.
  bool operator==(const Tensor& other) const;

 private:
  friend internal::TensorAccess;
  template <size_t kCount>
  friend class internal::LentTensors;
  static constexpr int64_t kEmptyDim = 0;

  Tensor Uncounted() const {
    Tensor handle;
    handle.header_ = header_;
    return handle;
  }

  // For a shape known to be valid. Null `data` leaves the elements unset.
  static Tensor CopyOf(DType dtype, ShapeView shape, const void* data);
  static absl::StatusOr<Tensor> FromOutline(
      const internal::ListOutline& outline, const Tensor& numbers);
  absl::StatusOr<Tensor> Repeated(ShapeView shape) const;
  absl::Status WrongType(DType wanted) const;
  absl::Status NotOneElement() const;
  void Release();

  internal::TensorHeader* header_ = nullptr;
};

// Prints the type, then the elements.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace lithe

#endif  // LITHE_TENSOR_H_
