// Data on the host whose rows differ in length.

#ifndef LITHE_RAGGED_TENSOR_H_
#define LITHE_RAGGED_TENSOR_H_

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/any_int.h"
#include "lithe/tensor.h"

namespace lithe {

// Flat values, divided into rows by one partition for each ragged axis. Like
// Tensor, it is a cheap handle.
class RaggedTensor {
 public:
  // A ragged axis, and the uniform axes just before it.
  struct Partition {
    // For the first partition, all the axes before it (at least one). For a
    // later one, those after the previous ragged axis (often none).
    std::vector<int64_t> uniform_dims;
    // An i32 or i64 vector that rises from 0: row r is splits[r]:splits[r + 1].
    // There is a row for each position on the axes before this one.
    Tensor splits;
  };

  // What shape() gives for a ragged axis.
  static constexpr int64_t kRagged = -1;

  // An f32[0, ragged].
  RaggedTensor();

  // Divides the first axis of `values` into rows. Ragged `values` gain one more
  // ragged axis. Splits and lengths are i32 or i64 vectors.
  static absl::StatusOr<RaggedTensor> FromSplits(Tensor values, Tensor splits);
  static absl::StatusOr<RaggedTensor> FromSplits(const RaggedTensor& values,
                                                 Tensor splits);
  static absl::StatusOr<RaggedTensor> FromLengths(Tensor values,
                                                  const Tensor& lengths);
  static absl::StatusOr<RaggedTensor> FromLengths(const RaggedTensor& values,
                                                  const Tensor& lengths);
  // The general form, outermost partition first.
  static absl::StatusOr<RaggedTensor> FromPartitions(
      Tensor values, std::vector<Partition> partitions);

  // `RaggedTensor::FromList<float>({{1, 2}, {}, {3}})`, or nested std::vectors.
  // The `ragged_rank` axes after the first are ragged. By default they reach
  // to the last axis on which lengths differ, and there is at least one.
  template <ElementType T>
  static absl::StatusOr<RaggedTensor> FromList(const NestedList<T>& list,
                                               int ragged_rank = 0) {
    return FromOutline(list.outline(), Tensor::Vector(list.numbers()),
                       ragged_rank);
  }
  // A row for each of one or more tensors of one type and rank. Ragged axes are
  // chosen as in FromList.
  static absl::StatusOr<RaggedTensor> FromTensors(absl::Span<const Tensor> rows,
                                                  int ragged_rank = 0);
  // The first lengths[r] positions of each row r of `padded`.
  static absl::StatusOr<RaggedTensor> FromPadded(const Tensor& padded,
                                                 const Tensor& lengths);
  // Joins one or more ragged tensors of one structure along the first axis.
  static absl::StatusOr<RaggedTensor> Concat(
      absl::Span<const RaggedTensor> parts);

  DType dtype() const { return values().dtype(); }
  int rank() const { return static_cast<int>(shape().size()); }
  int ragged_rank() const { return static_cast<int>(partitions().size()); }
  ShapeView shape() const;
  // The size of the first axis.
  int64_t rows() const { return shape()[0]; }
  // [the total of the last ragged axis, the dims after it...].
  const Tensor& values() const;
  const std::vector<Partition>& partitions() const;
  // The splits and the row lengths of the first ragged axis.
  const Tensor& splits() const { return partitions()[0].splits; }
  std::vector<int64_t> RowLengths() const;

  // The same rows over other values, whose first dim is the same.
  absl::StatusOr<RaggedTensor> WithValues(Tensor values) const;
  // Positions `begin` up to `end` of the first axis, sharing the values.
  absl::StatusOr<RaggedTensor> Slice(AnyInt begin, AnyInt end) const;
  // The given positions of the first axis, in the given order.
  absl::StatusOr<RaggedTensor> Gather(absl::Span<const int64_t> indices) const;
  // One position of the first axis. Only the second axis may be ragged.
  absl::StatusOr<Tensor> Row(AnyInt index) const;
  // Fills each ragged axis up to its longest row with `padding`.
  absl::StatusOr<Tensor> ToPadded(double padding = 0) const;

  // "f32[3, ragged, 2]".
  std::string TypeString() const;
  // "[[1, 2], [], [3]]".
  std::string ToString() const;

  // Equal types, rows and elements, whatever the width of the splits.
  bool operator==(const RaggedTensor& other) const;

 private:
  struct State;

  RaggedTensor(Tensor values, std::vector<Partition> partitions);
  static absl::StatusOr<RaggedTensor> FromOutline(
      const internal::ListOutline& outline, const Tensor& numbers,
      int ragged_rank);
  const State& state() const;

  std::shared_ptr<const State> state_;
};

std::ostream& operator<<(std::ostream& out, const RaggedTensor& tensor);

}  // namespace lithe

#endif  // LITHE_RAGGED_TENSOR_H_
