// Matches the arguments of a call to a signature, and flattens them to leaves.

#ifndef LITHE_RUNTIME_EXECUTABLE_BINDER_H_
#define LITHE_RUNTIME_EXECUTABLE_BINDER_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "lithe/spec.h"
#include "lithe/value.h"
#include "runtime/call/call_state.h"
#include "runtime/values/tensor_access.h"

namespace lithe::core {

// A signature with its dim names numbered, so that a call compares no strings.
struct IndexedSignature {
  static constexpr int kUnnamed = -1;

  struct Axis {
    int64_t size;  // Negative unless static.
    int name;
    bool ragged;
  };
  struct Argument {
    Spec::Kind kind;
    DType dtype;
    int rank;
    int first_leaf;
    Axis axes[kMaxRank];
  };

  // `signature` must be valid.
  explicit IndexedSignature(const Signature& signature);

  Signature specs;
  std::vector<Argument> arguments;
  int name_count = 0;
  int leaf_count = 0;
};

// Reused from call to call. A call that fits allocates only from the heap.
class Binder {
 public:
  explicit Binder(CallState& call) : call_(call) {}

  // Returns whether the arguments fit. A null one is missing, and is skipped.
  // The leaf of an array is left for the caller to fill.
  bool Bind(const IndexedSignature& signature,
            absl::Span<const Value* const> arguments);

  // Of the elements of the arguments, even where they share memory.
  int64_t argument_bytes() const { return argument_bytes_; }

  View* leaves() { return leaves_.data(); }
  // After a failure: a line for each thing that is wrong.
  const std::vector<std::string>& faults() const { return faults_; }
  // After a failure: not OK if it was for want of memory.
  const absl::Status& memory_error() const { return memory_error_; }

 private:
  struct Place {
    int argument;
    int axis;
    int64_t element = -1;  // Of an array.
  };
  // What a name stands for: a size, or the splits of `size` rows.
  struct Binding {
    int64_t size = -1;
    const int64_t* splits;
    Place place;
  };
  // A dim that its own argument does not show, because that is empty.
  struct OpenDim {
    int64_t* dim;
    int name;
  };

  const IndexedSignature::Axis& AxisAt(const Place& place) const;
  static std::string Label(const Place& place);
  void AddFault(int argument, const std::string& fault);
  void AddSizeFault(const Place& place, int64_t size);
  void AddTypeFaults(int argument, int64_t element, DType dtype, int rank);

  bool MatchType(int argument, int64_t element, DType dtype, int rank);
  void MatchSize(const Place& place, int64_t size);
  void MatchSplits(const Place& place, const int64_t* splits, int64_t rows);
  void AppendOpenDim(const Place& place, View& leaf);
  void AppendEqualRows(const Place& place, const int64_t* splits, int64_t rows,
                       View& leaf);
  int64_t* NewSplits(int64_t rows);
  const int64_t* Widen(const Tensor& splits);

  void Count(const Tensor& tensor) {
    argument_bytes_ =
        std::min(argument_bytes_ + tensor.byte_size(), internal::kMaxBytes);
  }
  void BindArgument(int argument, const Value& value);
  void BindRagged(int argument, ShapeView shape, const Tensor& values,
                  absl::Span<const RaggedTensor::Partition> partitions);
  void BindArray(int argument, const TensorArray& array);

  CallState& call_;
  const IndexedSignature* signature_ = nullptr;
  absl::Span<const Value* const> arguments_;
  std::vector<View> leaves_;
  std::vector<Binding> bindings_;
  std::vector<OpenDim> open_dims_;
  std::vector<std::string> faults_;
  int64_t argument_bytes_ = 0;
  int last_faulty_argument_ = -1;
  absl::Status memory_error_;
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_EXECUTABLE_BINDER_H_
