#include "data/datasets/signatures.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_format.h"
#include "lithe/status_macros.h"

namespace lithe::internal {
namespace {

Signature SignatureOf(const Fields& element) {
  Signature signature;
  for (const auto& [name, value] : element) {
    signature.push_back(value.ToSpec(name));
  }
  return signature;
}

// Dim names are left to the function that the element is passed to.
bool Fits(const Spec& spec, const Value& value) {
  const bool is_array = spec.kind() == Spec::Kind::kTensorArray;
  if (is_array != (value.array() != nullptr)) return false;
  if (is_array && value.array()->empty()) return true;
  const Spec found = value.ToSpec();
  if (found.dtype() != spec.dtype() || found.rank() != spec.rank()) {
    return false;
  }
  for (int axis = 0; axis < spec.rank(); ++axis) {
    const Dim& wanted = spec.dims()[axis];
    const Dim& dim = found.dims()[axis];
    if (wanted.is_static() ? dim != wanted
                           : dim.is_ragged() && !wanted.is_ragged()) {
      return false;
    }
  }
  return true;
}

std::optional<Spec> Join(const Spec& a, const Spec& b) {
  if (a.dtype() != b.dtype() || a.rank() != b.rank() ||
      (a.kind() == Spec::Kind::kTensorArray) !=
          (b.kind() == Spec::Kind::kTensorArray)) {
    return std::nullopt;
  }
  std::vector<Dim> dims = a.dims();
  for (int axis = 0; axis < a.rank(); ++axis) {
    const Dim& other = b.dims()[axis];
    if (dims[axis] == other || dims[axis].is_ragged()) continue;
    dims[axis] = other.is_ragged() ? Dim(Ragged) : Dim(None);
  }
  return WithDims(a, std::move(dims));
}

// The rows along `axis`: one size if it is uniform, else all its splits.
Tensor Extent(const Fields& element, const std::string& field, int axis) {
  const Value* value = element.Find(field);
  if (value == nullptr || value->array()) return {};
  if (value->tensor()) return Tensor::Scalar(value->tensor()->dim(axis));
  const RaggedTensor& ragged = *value->ragged();
  if (axis >= ragged.rank()) return {};
  const ShapeView shape = ragged.shape();
  if (shape[axis] != RaggedTensor::kRagged) return Tensor::Scalar(shape[axis]);
  const auto earlier =
      std::count(shape.begin(), shape.begin() + axis, RaggedTensor::kRagged);
  return ragged.partitions()[earlier].splits.Cast(kInt64);
}

// The unknown input dim that axis `axis` of the output `field` follows.
std::optional<Dim> FollowedDim(const Signature& input_signature,
                               const std::vector<Fields>& inputs,
                               const std::vector<Fields>& outputs,
                               const std::string& field, int axis) {
  std::optional<Dim> followed;
  for (const Spec& input : input_signature) {
    if (input.kind() == Spec::Kind::kTensorArray || axis >= input.rank()) {
      continue;
    }
    const Dim& dim = input.dims()[axis];
    if (dim.is_static() && input.name() != field) continue;
    if (!std::equal(inputs.begin(), inputs.end(), outputs.begin(),
                    [&](const Fields& in, const Fields& out) {
                      return Extent(in, input.name(), axis) ==
                             Extent(out, field, axis);
                    })) {
      continue;
    }
    if (input.name() == field) return dim;
    const Dim unnamed = dim.is_ragged() ? Dim(Ragged) : Dim(None);
    followed = !followed || followed == dim ? dim : unnamed;
  }
  return followed;
}

}  // namespace

Spec WithDims(const Spec& spec, std::vector<Dim> dims) {
  Spec::Kind kind = spec.kind();
  if (kind != Spec::Kind::kTensorArray) {
    kind = std::any_of(dims.begin(), dims.end(), std::mem_fn(&Dim::is_ragged))
               ? Spec::Kind::kRaggedTensor
               : Spec::Kind::kTensor;
  }
  return Spec(kind, spec.name(), spec.dtype(), std::move(dims));
}

absl::StatusOr<Spec> GetSpec(const Signature& signature,
                             const std::string& field) {
  for (const Spec& spec : signature) {
    if (spec.name() == field) return spec;
  }
  return absl::InvalidArgumentError(
      absl::StrFormat("the dataset has no field \"%s\"; it has %s", field,
                      ToString(signature)));
}

absl::Status ValidateFields(const Signature& signature) {
  for (const Spec& spec : signature) {
    if (!spec.name().empty()) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "each spec of a dataset needs the name of its field, but %s has none",
        spec.ToString()));
  }
  return Validate(signature);
}

absl::Status CheckElement(const Signature& signature, const Fields& element) {
  if (element.size() == std::ssize(signature) &&
      std::all_of(signature.begin(), signature.end(), [&](const Spec& spec) {
        const Value* value = element.Find(spec.name());
        return value != nullptr && Fits(spec, *value);
      })) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrFormat("it is %s, but the signature is %s",
                      ToString(SignatureOf(element)), ToString(signature)));
}

absl::StatusOr<Signature> CommonSignature(const std::vector<Fields>& elements) {
  Signature signature = SignatureOf(elements[0]);
  for (size_t index = 1; index < elements.size(); ++index) {
    const Fields& element = elements[index];
    bool joined = element.size() == std::ssize(signature);
    for (Spec& spec : signature) {
      const Value* value = element.Find(spec.name());
      const auto wider = value ? Join(spec, value->ToSpec()) : std::nullopt;
      if (wider) spec = *wider;
      joined &= wider.has_value();
    }
    if (joined) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "a dataset's elements need the same fields, types and ranks, but "
        "element 0 is %s and element %d is %s",
        ToString(SignatureOf(elements[0])), index,
        ToString(SignatureOf(element))));
  }
  return signature;
}

absl::StatusOr<Signature> MappedSignature(const Signature& input_signature,
                                          const std::vector<Fields>& inputs,
                                          const std::vector<Fields>& outputs) {
  LITHE_ASSIGN_OR_RETURN(Signature signature, CommonSignature(outputs));
  for (Spec& spec : signature) {
    if (spec.kind() == Spec::Kind::kTensorArray) continue;
    std::vector<Dim> dims = spec.dims();
    for (int axis = 0; axis < spec.rank(); ++axis) {
      dims[axis] =
          FollowedDim(input_signature, inputs, outputs, spec.name(), axis)
              .value_or(dims[axis]);
    }
    spec = WithDims(spec, std::move(dims));
  }
  return signature;
}

}  // namespace lithe::internal
