#include "runtime/executable/binder.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "runtime/call/views.h"
#include "runtime/executable/executable.h"
#include "runtime/values/partitions.h"

namespace lithe::core {
namespace {

using Kind = Spec::Kind;
constexpr int kUnnamed = IndexedSignature::kUnnamed;

// The data of a carrier, which has no elements.
alignas(internal::kAlignment) constexpr char kNothing = 0;

void Append(View& leaf, int64_t dim) { leaf.dims[leaf.rank++] = dim; }

void StartCarrier(View& leaf) {
  Describe(&kNothing, nullptr, Element::kBool, {}, leaf);
}

const char* KindFault(Kind expected, Kind actual) {
  if (expected == Kind::kTensorArray) {
    return "it must be a TensorArray or a std::vector<Tensor>";
  }
  if (actual == Kind::kRaggedTensor) {
    return "it must be dense; declare a RaggedTensorSpec, or pass ToPadded()";
  }
  return expected == Kind::kTensor
             ? "it must be one Tensor; Stack() makes one of an array"
             : "it must be a RaggedTensor; RaggedTensor::FromTensors makes one";
}

}  // namespace

IndexedSignature::IndexedSignature(const Signature& signature)
    : specs(signature) {
  std::vector<std::string> names;
  for (const Spec& spec : specs) {
    Argument argument = {spec.kind(), spec.dtype(), spec.rank(), leaf_count};
    for (int axis = 0; axis < spec.rank(); ++axis) {
      const Dim& dim = spec.dims()[axis];
      int name = kUnnamed;
      if (!dim.name().empty()) {
        name = std::ranges::find(names, dim.name()) - names.begin();
        if (name == std::ssize(names)) names.push_back(dim.name());
      }
      argument.axes[axis] = {dim.size(), name, dim.is_ragged()};
    }
    arguments.push_back(argument);
    leaf_count += LeafCount(spec);
  }
  name_count = std::ssize(names);
}

inline const IndexedSignature::Axis& Binder::AxisAt(const Place& place) const {
  return signature_->arguments[place.argument].axes[place.axis];
}

std::string Binder::Label(const Place& place) {
  std::string text = absl::StrCat("axis ", place.axis);
  if (place.element >= 0) absl::StrAppend(&text, " of element ", place.element);
  return text;
}

// The faults of one argument share a line.
void Binder::AddFault(int argument, const std::string& fault) {
  if (std::exchange(last_faulty_argument_, argument) == argument) {
    absl::StrAppend(&faults_.back(), "; ", fault);
    return;
  }
  faults_.push_back(
      absl::StrCat(internal::ArgumentLabel(signature_->specs, argument),
                   ": expected ", signature_->specs[argument].ToString(),
                   ", got ", arguments_[argument]->TypeString(), ": ", fault));
}

void Binder::AddTypeFaults(int argument, int64_t element, DType dtype,
                           int rank) {
  const Spec& spec = signature_->specs[argument];
  std::string of = element < 0 ? "" : absl::StrCat(" of element ", element);
  if (dtype != spec.dtype()) {
    AddFault(argument, absl::StrCat("the dtype", of, " is ", DTypeName(dtype),
                                    ", not ", DTypeName(spec.dtype())));
  }
  if (rank != spec.rank()) {
    AddFault(argument,
             absl::StrCat("the rank", of, " is ", rank, ", not ", spec.rank()));
  }
}

// Returns whether the axes can be compared.
inline bool Binder::MatchType(int argument, int64_t element, DType dtype,
                              int rank) {
  const IndexedSignature::Argument& expected = signature_->arguments[argument];
  if (dtype != expected.dtype || rank != expected.rank) [[unlikely]] {
    AddTypeFaults(argument, element, dtype, rank);
  }
  return rank == expected.rank;
}

void Binder::AddSizeFault(const Place& place, int64_t size) {
  const Dim& dim = signature_->specs[place.argument].dims()[place.axis];
  std::string fault = absl::StrCat(Label(place), " is ", size);
  if (dim.is_static()) {
    absl::StrAppend(&fault, ", not ", dim.size());
  } else {
    const Binding& binding = bindings_[AxisAt(place).name];
    absl::StrAppend(
        &fault, ", but ", dim.name(), " is ", binding.size, " on ",
        Label(binding.place), " of ",
        internal::ArgumentLabel(signature_->specs, binding.place.argument));
  }
  AddFault(place.argument, fault);
}

inline void Binder::MatchSize(const Place& place, int64_t size) {
  const IndexedSignature::Axis& axis = AxisAt(place);
  int64_t expected = axis.size;
  if (axis.name != kUnnamed) {
    Binding& binding = bindings_[axis.name];
    if (binding.size < 0) binding = {size, nullptr, place};
    expected = binding.size;
  }
  if (expected >= 0 && size != expected) [[unlikely]] {
    AddSizeFault(place, size);
  }
}

void Binder::MatchSplits(const Place& place, const int64_t* splits,
                         int64_t rows) {
  int name = AxisAt(place).name;
  if (name == kUnnamed) return;
  Binding& binding = bindings_[name];
  if (binding.size < 0) binding = {rows, splits, place};
  std::string difference;
  if (rows != binding.size) {
    difference = absl::StrCat("it has ", rows, " rows against ", binding.size);
  } else {
    auto [ours, theirs] =
        std::mismatch(splits, splits + rows + 1, binding.splits);
    if (ours > splits + rows) return;
    difference =
        absl::StrCat("row ", ours - splits - 1, " has ", ours[0] - ours[-1],
                     " against ", theirs[0] - theirs[-1]);
  }
  AddFault(place.argument,
           absl::StrCat(Label(place), " must have the row lengths of ",
                        Label(binding.place), " of ",
                        internal::ArgumentLabel(signature_->specs,
                                                binding.place.argument),
                        ", but ", difference));
}

void Binder::AppendOpenDim(const Place& place, View& leaf) {
  const IndexedSignature::Axis& axis = AxisAt(place);
  if (axis.name != kUnnamed) {
    open_dims_.push_back({&leaf.dims[leaf.rank], axis.name});
  }
  Append(leaf, std::max<int64_t>(axis.size, 0));
}

// A ragged axis fits a uniform dim if its rows happen to have one length.
void Binder::AppendEqualRows(const Place& place, const int64_t* splits,
                             int64_t rows, View& leaf) {
  if (rows == 0) return AppendOpenDim(place, leaf);
  Append(leaf, splits[1]);
  for (int64_t row = 1; row < rows; ++row) {
    int64_t length = splits[row + 1] - splits[row];
    if (length == splits[1]) continue;
    return AddFault(
        place.argument,
        absl::StrCat(Label(place), " must be uniform, but row ", row, " has ",
                     length, " and row 0 has ", splits[1]));
  }
  MatchSize(place, splits[1]);
}

int64_t* Binder::NewSplits(int64_t rows) {
  constexpr int64_t kMaxCount = internal::kMaxBytes / sizeof(int64_t);
  int64_t bytes = std::min(rows + 1, kMaxCount) * sizeof(int64_t);
  void* block = call_.heap.Allocate(bytes);
  if (block == nullptr) memory_error_ = call_.NoMemory(bytes);
  return static_cast<int64_t*>(block);
}

const int64_t* Binder::Widen(const Tensor& splits) {
  if (splits.dtype() == kInt64) return splits.data<int64_t>();
  int64_t* wide = NewSplits(splits.size() - 1);
  if (wide != nullptr) std::copy_n(splits.data<int32_t>(), splits.size(), wide);
  return wide;
}

// `shape` has a negative dim for each of `partitions`, which may be none.
void Binder::BindRagged(int argument, ShapeView shape, const Tensor& values,
                        absl::Span<const RaggedTensor::Partition> partitions) {
  View* leaf = &leaves_[signature_->arguments[argument].first_leaf];
  StartCarrier(*leaf);
  int64_t rows = 1;  // The positions on the axes so far.
  const RaggedTensor::Partition* partition = partitions.data();
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    Place place = {argument, axis};
    int64_t size = shape[axis];
    const int64_t* splits = nullptr;
    if (size == RaggedTensor::kRagged) {
      splits = Widen(partition++->splits);
      if (splits == nullptr) return;
    } else if (AxisAt(place).ragged) {
      int64_t* even = NewSplits(rows);
      if (even == nullptr) return;
      for (int64_t row = 0; row <= rows; ++row) even[row] = row * size;
      splits = even;
    }
    int64_t total = splits != nullptr ? splits[rows] : rows * size;

    if (AxisAt(place).ragged) {
      MatchSplits(place, splits, rows);
      Append(*leaf++, 0);
      Describe(splits, nullptr, Element::kI64, {rows + 1}, *leaf++);
      StartCarrier(*leaf);
      Append(*leaf, total);
    } else if (splits != nullptr) {
      AppendEqualRows(place, splits, rows, *leaf);
    } else {
      MatchSize(place, size);
      Append(*leaf, size);
    }
    rows = total;
  }
  leaf->data = const_cast<void*>(values.data());
  leaf->element = ElementOf(values.dtype());
}

void Binder::BindArray(int argument, const TensorArray& array) {
  const IndexedSignature::Argument& expected = signature_->arguments[argument];
  // Only the first bad element is reported, so that the message stays short.
  for (int64_t i = 0; i < array.size() && last_faulty_argument_ != argument;
       ++i) {
    if (!MatchType(argument, i, array[i].dtype(), array[i].rank())) break;
    Count(array[i]);
    for (int axis = 0; axis < expected.rank; ++axis) {
      MatchSize({argument, axis, i}, array[i].shape()[axis]);
    }
  }
  View& carrier = leaves_[expected.first_leaf];
  StartCarrier(carrier);
  for (int axis = 0; axis < expected.rank; ++axis) {
    AppendOpenDim({argument, axis}, carrier);
  }
  Append(carrier, 0);
}

inline void Binder::BindArgument(int argument, const Value& value) {
  const IndexedSignature::Argument& expected = signature_->arguments[argument];
  const Tensor* tensor = value.tensor();
  if (tensor != nullptr && expected.kind != Kind::kTensorArray) {
    if (!MatchType(argument, -1, tensor->dtype(), tensor->rank())) return;
    Count(*tensor);
    ShapeView shape = tensor->shape();
    if (expected.kind == Kind::kRaggedTensor) {
      return BindRagged(argument, shape, *tensor, {});
    }
    for (int axis = 0; axis < expected.rank; ++axis) {
      MatchSize({argument, axis}, shape[axis]);
    }
    Describe(*tensor, leaves_[expected.first_leaf]);
  } else if (value.kind() != expected.kind) {
    AddFault(argument, KindFault(expected.kind, value.kind()));
    if (value.dtype() != expected.dtype) {
      AddTypeFaults(argument, -1, value.dtype(), expected.rank);
    }
  } else if (const RaggedTensor* ragged = value.ragged()) {
    if (!MatchType(argument, -1, ragged->dtype(), ragged->rank())) return;
    // Splits may be borrowed, and so may have changed since they were checked.
    absl::Status valid =
        internal::CheckPartitions(ragged->values(), ragged->partitions());
    if (!valid.ok()) return AddFault(argument, std::string(valid.message()));
    Count(ragged->values());
    BindRagged(argument, ragged->shape(), ragged->values(),
               ragged->partitions());
  } else {
    BindArray(argument, *value.array());
  }
}

bool Binder::Bind(const IndexedSignature& signature,
                  absl::Span<const Value* const> arguments) {
  signature_ = &signature;
  arguments_ = arguments;
  if (std::ssize(leaves_) < signature.leaf_count) {
    leaves_.resize(signature.leaf_count);
  }
  if (std::ssize(bindings_) < signature.name_count) {
    bindings_.resize(signature.name_count);
  }
  for (int name = 0; name < signature.name_count; ++name) {
    bindings_[name].size = -1;
  }
  open_dims_.clear();
  argument_bytes_ = 0;
  faults_.clear();
  last_faulty_argument_ = -1;
  if (!memory_error_.ok()) memory_error_ = absl::OkStatus();

  bool complete = arguments.size() == signature.arguments.size();
  int count = std::min(arguments.size(), signature.arguments.size());
  for (int argument = 0; argument < count; ++argument) {
    if (arguments[argument] == nullptr) {
      complete = false;
    } else {
      BindArgument(argument, *arguments[argument]);
    }
  }
  for (auto [dim, name] : open_dims_) {
    *dim = std::max<int64_t>(bindings_[name].size, 0);
  }
  return complete && faults_.empty() && memory_error_.ok();
}

}  // namespace lithe::core
