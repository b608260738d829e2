#include "tools/lithe/inputs.h"

#include <unistd.h>

#include "absl/strings/match.h"
#include "lithe/npy.h"
#include "lithe/safetensors.h"
#include "lithe/status_macros.h"
#include "runtime/files/file.h"
#include "runtime/values/errors.h"

namespace lithe::command {
namespace {

using internal::Invalid;

std::string NameOf(const Signature& signature, size_t index) {
  const std::string& name = signature[index].name();
  return name.empty() ? std::to_string(index) : name;
}

std::string SplitsName(const std::string& name, size_t level) {
  return name + ".splits" + (level == 0 ? "" : std::to_string(level + 1));
}

absl::StatusOr<Tensor> Find(const Tensors& tensors, const std::string& name) {
  const auto found = tensors.find(name);
  if (found != tensors.end()) return found->second;
  return Invalid("no input is named \"", name, "\"; give ", name,
                 "=FILE.npy, or a safetensors file that holds it");
}

// `dims` are the uniform ones before a ragged axis, and multiply to `count`.
absl::StatusOr<std::vector<int64_t>> UniformDims(const std::vector<Dim>& dims,
                                                 int64_t count) {
  std::vector<int64_t> sizes;
  for (const Dim& dim : dims) {
    sizes.push_back(dim.size());
    if (dim.size() > 0) count /= dim.size();
  }
  if (std::ranges::count(sizes, -1) > 1) {
    return Invalid("splits do not tell two unknown dims before a ragged axis");
  }
  std::ranges::replace(sizes, -1, count);
  return sizes;
}

// Files are read with bfloat16 as float32, and NumPy's can hold no other.
absl::StatusOr<Tensor> FindFor(const Spec& spec, const Tensors& tensors,
                               const std::string& name) {
  LITHE_ASSIGN_OR_RETURN(const Tensor tensor, Find(tensors, name));
  return spec.dtype() == kBFloat16 && tensor.dtype() == kFloat32
             ? tensor.Cast(kBFloat16)
             : tensor;
}

absl::StatusOr<Value> ReadRagged(const Spec& spec, const std::string& name,
                                 const Tensors& tensors) {
  LITHE_ASSIGN_OR_RETURN(const Tensor values, FindFor(spec, tensors, name));
  std::vector<RaggedTensor::Partition> partitions;
  std::vector<Dim> uniform;
  int64_t outer = 1;
  for (const Dim& dim : spec.dims()) {
    if (!dim.is_ragged()) {
      uniform.push_back(dim);
      continue;
    }
    LITHE_ASSIGN_OR_RETURN(const Tensor splits,
                           Find(tensors, SplitsName(name, partitions.size())));
    const int64_t rows = std::max<int64_t>(splits.size() - 1, 0);
    LITHE_ASSIGN_OR_RETURN(
        std::vector<int64_t> dims,
        UniformDims(std::exchange(uniform, {}), outer > 0 ? rows / outer : 0));
    partitions.push_back({std::move(dims), splits});
    outer = splits.size() > 0 ? splits.ToVector<int64_t>().back() : 0;
  }
  return RaggedTensor::FromPartitions(values, std::move(partitions));
}

absl::StatusOr<Value> ReadValue(const Spec& spec, const std::string& name,
                                const Tensors& tensors) {
  if (spec.kind() == Spec::Kind::kTensor) return FindFor(spec, tensors, name);
  if (spec.kind() == Spec::Kind::kRaggedTensor) {
    return ReadRagged(spec, name, tensors);
  }
  if (tensors.contains(name))
    return TensorArray::Unstack(*FindFor(spec, tensors, name));
  // An empty array is a tensor with no rows, so that a slip is never one.
  LITHE_ASSIGN_OR_RETURN(const Tensor first,
                         FindFor(spec, tensors, name + ".0"));
  TensorArray array = {first};
  const auto next = [&] { return absl::StrCat(name, ".", array.size()); };
  while (tensors.contains(next()))
    array.Append(*FindFor(spec, tensors, next()));
  return array;
}

absl::StatusOr<Tensors> ReadTensors(const Signature& signature,
                                    const std::vector<std::string>& inputs) {
  Tensors tensors;
  size_t position = 0;
  for (const std::string& input : inputs) {
    Tensors read;
    const size_t equals = input.find('=');
    if (equals != input.npos && access(input.c_str(), F_OK) != 0) {
      LITHE_ASSIGN_OR_RETURN(read[input.substr(0, equals)],
                             ReadNpy(input.substr(equals + 1)));
    } else if (!absl::EndsWithIgnoreCase(input, ".npy")) {
      LITHE_ASSIGN_OR_RETURN(Safetensors file, ReadSafetensors(input));
      read = std::move(file.tensors);
    } else if (position < signature.size()) {
      LITHE_ASSIGN_OR_RETURN(read[NameOf(signature, position++)],
                             ReadNpy(input));
    } else {
      return Invalid(input, " is one input too many for ", ToString(signature));
    }
    tensors.merge(read);
    if (!read.empty()) {
      return Invalid("input \"", read.begin()->first, "\" is given twice");
    }
  }
  return tensors;
}

}  // namespace

absl::StatusOr<std::vector<Value>> ReadArguments(
    const Signature& signature, const std::vector<std::string>& inputs) {
  LITHE_ASSIGN_OR_RETURN(const Tensors tensors, ReadTensors(signature, inputs));
  std::vector<Value> arguments;
  for (int i = 0; i < std::ssize(signature); ++i) {
    auto value = ReadValue(signature[i], NameOf(signature, i), tensors);
    LITHE_RETURN_IF_ERROR(internal::WithContext(
        internal::ArgumentLabel(signature, i), value.status()));
    arguments.push_back(*std::move(value));
  }
  return arguments;
}

void AddTensors(const std::string& name, const Value& value, Tensors& tensors) {
  if (value.tensor()) {
    tensors[name] = *value.tensor();
  } else if (const RaggedTensor* ragged = value.ragged()) {
    tensors[name] = ragged->values();
    for (int level = 0; level < ragged->ragged_rank(); ++level) {
      tensors[SplitsName(name, level)] = ragged->partitions()[level].splits;
    }
  } else {
    for (int64_t i = 0; i < value.array()->size(); ++i) {
      tensors[absl::StrCat(name, ".", i)] = (*value.array())[i];
    }
  }
}

}  // namespace lithe::command
