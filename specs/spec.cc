#include "lithe/spec.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace lithe {
namespace {

// What is wrong with `spec`, or nothing.
std::string FindFault(const Spec& spec) {
  if (spec.rank() > kMaxRank) {
    return absl::StrCat("it has ", spec.rank(), " axes, and the limit is ",
                        kMaxRank);
  }
  for (int axis = 0; axis < spec.rank(); ++axis) {
    const Dim& dim = spec.dims()[axis];
    if (dim.is_static() && dim.size() < 0) {
      return absl::StrCat("axis ", axis,
                          " is negative; write None for an unknown size");
    }
  }
  if (spec.kind() != Spec::Kind::kRaggedTensor) {
    if (spec.ragged_rank() == 0) return "";
    return "only a RaggedTensorSpec can have a Ragged axis";
  }
  if (spec.ragged_rank() == 0) {
    return "a RaggedTensorSpec needs a Ragged or None axis after the first";
  }
  if (spec.dims()[0].is_ragged()) return "the first axis cannot be Ragged";
  return "";
}

}  // namespace

Dim RaggedDim::operator()(std::string name) const {
  Dim dim = *this;
  dim.name_ = std::move(name);
  return dim;
}

std::string Dim::ToString() const {
  if (is_static()) return absl::StrCat(size_);
  if (is_unknown()) return name_.empty() ? "?" : name_;
  return name_.empty() ? "ragged" : absl::StrCat("ragged(", name_, ")");
}

Spec::Spec(Kind kind, std::string name, DType dtype, std::vector<Dim> dims)
    : kind_(kind),
      name_(std::move(name)),
      dtype_(dtype),
      dims_(std::move(dims)) {
  if (kind != Kind::kRaggedTensor || ragged_rank() > 0) return;
  for (int axis = 1; axis < rank(); ++axis) {
    if (dims_[axis] == Dim(None)) dims_[axis] = Ragged;
  }
}

int Spec::ragged_rank() const {
  return static_cast<int>(std::ranges::count_if(dims_, &Dim::is_ragged));
}

Spec Spec::WithName(std::string name) const {
  return Spec(kind_, std::move(name), dtype_, dims_);
}

absl::Status Spec::Validate() const {
  std::string fault = FindFault(*this);
  if (fault.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(ToString(), " is not a valid spec: ", fault));
}

std::string Spec::ToString() const {
  auto format = [](std::string* out, const Dim& dim) {
    *out += dim.ToString();
  };
  std::string type = absl::StrCat(DTypeName(dtype_), "[",
                                  absl::StrJoin(dims_, ", ", format), "]");
  return kind_ == Kind::kTensorArray ? absl::StrCat("array<", type, ">") : type;
}

TensorSpec::TensorSpec(DType dtype, std::vector<Dim> dims)
    : TensorSpec("", dtype, std::move(dims)) {}
TensorSpec::TensorSpec(std::string name, DType dtype, std::vector<Dim> dims)
    : Spec(Kind::kTensor, std::move(name), dtype, std::move(dims)) {}

RaggedTensorSpec::RaggedTensorSpec(DType dtype, std::vector<Dim> dims)
    : RaggedTensorSpec("", dtype, std::move(dims)) {}
RaggedTensorSpec::RaggedTensorSpec(std::string name, DType dtype,
                                   std::vector<Dim> dims)
    : Spec(Kind::kRaggedTensor, std::move(name), dtype, std::move(dims)) {}

TensorArraySpec::TensorArraySpec(DType dtype, std::vector<Dim> element_dims)
    : TensorArraySpec("", dtype, std::move(element_dims)) {}
TensorArraySpec::TensorArraySpec(std::string name, DType dtype,
                                 std::vector<Dim> element_dims)
    : Spec(Kind::kTensorArray, std::move(name), dtype,
           std::move(element_dims)) {}

absl::Status Validate(const Signature& signature) {
  std::vector<const Dim*> named;
  for (int i = 0; i < std::ssize(signature); ++i) {
    const Spec& spec = signature[i];
    auto error = [&](absl::string_view fault) {
      return absl::InvalidArgumentError(
          absl::StrCat(internal::ArgumentLabel(signature, i), ": ", fault));
    };
    if (absl::Status valid = spec.Validate(); !valid.ok()) {
      return error(valid.message());
    }
    for (int j = 0; j < i && !spec.name().empty(); ++j) {
      if (signature[j].name() == spec.name()) {
        return error("two arguments have this name");
      }
    }
    for (const Dim& dim : spec.dims()) {
      if (dim.name().empty()) continue;
      auto first = std::ranges::find(named, dim.name(), &Dim::name);
      if (first == named.end()) {
        named.push_back(&dim);
      } else if ((*first)->kind() != dim.kind()) {
        return error(absl::StrCat("the dim \"", dim.name(),
                                  "\" is ragged in one place and uniform in "
                                  "another"));
      }
    }
  }
  return absl::OkStatus();
}

std::string ToString(const Signature& signature) {
  auto format = [](std::string* out, const Spec& spec) {
    absl::StrAppend(out, spec.name(), spec.name().empty() ? "" : ": ",
                    spec.ToString());
  };
  return absl::StrCat("(", absl::StrJoin(signature, ", ", format), ")");
}

std::string internal::ArgumentLabel(const Signature& signature, int index) {
  const std::string& name = signature[index].name();
  if (name.empty()) return absl::StrCat("argument ", index);
  return absl::StrCat("argument \"", name, "\"");
}

}  // namespace lithe
