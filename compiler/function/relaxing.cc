#include "compiler/function/relaxing.h"

#include "absl/strings/str_cat.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace lithe::internal {
namespace {

bool Covers(const Dim& general, const Dim& exact) {
  return general == exact || (general.is_unknown() && !exact.is_ragged());
}

bool SameButForDims(const Spec& lhs, const Spec& rhs) {
  return lhs.kind() == rhs.kind() && lhs.dtype() == rhs.dtype() &&
         llvm::equal(lhs.dims(), rhs.dims(), [](const Dim& a, const Dim& b) {
           return a.is_ragged() == b.is_ragged();
         });
}

bool Fits(const Spec& spec, llvm::ArrayRef<int> matched_axes, DType dtype,
          ShapeView shape) {
  if (dtype != spec.dtype() || std::ssize(shape) != spec.rank()) return false;
  for (auto [axis, dim, size] : llvm::enumerate(spec.dims(), shape)) {
    if (dim.is_ragged() != (size == RaggedTensor::kRagged) ||
        (dim.is_static() && dim.size() != size) ||
        (size == 1 && llvm::is_contained(matched_axes, axis))) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool Serves(const TracedFunction& traced, absl::Span<const Value> arguments) {
  const Signature& signature = traced.interface.signature;
  if (signature.size() != arguments.size()) return false;
  for (auto [i, spec, argument] : llvm::enumerate(signature, arguments)) {
    auto fits = [&](const auto& tensor) {
      return Fits(spec, traced.matched_axes[i], tensor.dtype(), tensor.shape());
    };
    if (argument.kind() != spec.kind() ||
        (argument.tensor() && !fits(*argument.tensor())) ||
        (argument.ragged() && !fits(*argument.ragged())) ||
        (argument.array() && !llvm::all_of(*argument.array(), fits))) {
      return false;
    }
  }
  return true;
}

std::optional<Signature> Relax(const Signature& exact,
                               const Signature& earlier) {
  if (!llvm::equal(exact, earlier, SameButForDims)) return std::nullopt;
  Signature relaxed;
  for (auto [spec, before] : llvm::zip_equal(exact, earlier)) {
    std::vector<Dim> dims = spec.dims();
    for (auto [dim, old] : llvm::zip_equal(dims, before.dims())) {
      if (dim != old && dim != 1) dim = None;
    }
    relaxed.emplace_back(spec.kind(), spec.name(), spec.dtype(), dims);
  }
  return relaxed;
}

std::string DescribeChange(const Signature& earlier, const Signature& exact) {
  if (earlier.size() != exact.size()) {
    return absl::StrCat(earlier.size(), " arguments to ", exact.size());
  }
  std::vector<std::string> changes;
  for (auto [i, before, now] : llvm::enumerate(earlier, exact)) {
    const std::string label = ArgumentLabel(exact, i) + ": ";
    if (before.kind() != now.kind() ||
        !llvm::equal(before.dims(), now.dims(), Covers)) {
      changes.push_back(label + before.ToString() + " to " + now.ToString());
    } else if (before.dtype() != now.dtype()) {
      changes.push_back(label + DTypeName(before.dtype()) + " to " +
                        DTypeName(now.dtype()));
    }
  }
  if (changes.empty()) return "a dim of 1 may broadcast in " + ToString(exact);
  return llvm::join(changes, "; ");
}

}  // namespace lithe::internal
