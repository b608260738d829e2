#include "tests/conformance/compare.h"

#include <cmath>

#include "absl/strings/str_format.h"

namespace lithe::conformance {
namespace {

std::string TypeDifference(const Value& actual, const Value& expected) {
  return "is " + actual.TypeString() + ", expected " + expected.TypeString();
}

template <typename T, typename Matches>
std::string ElementDifference(const Tensor& actual, const Tensor& expected,
                              Matches matches) {
  std::vector<T> found = actual.ToVector<T>();
  std::vector<T> wanted = expected.ToVector<T>();
  for (size_t i = 0; i < found.size(); ++i) {
    if (matches(found[i], wanted[i])) continue;
    return absl::StrFormat("element %d of %s is %.9g, expected %.9g", i,
                           actual.TypeString(), static_cast<double>(found[i]),
                           static_cast<double>(wanted[i]));
  }
  return "";
}

std::string TensorDifference(const Tensor& actual, const Tensor& expected,
                             const Tolerance& tolerance) {
  bool same_type = actual.dtype() == expected.dtype() ||
                   (tolerance.any_integer_width && IsInteger(actual.dtype()) &&
                    IsInteger(expected.dtype()));
  if (!same_type || actual.shape() != expected.shape()) {
    return TypeDifference(actual, expected);
  }
  if (!IsFloat(expected.dtype())) {
    return ElementDifference<int64_t>(actual, expected, std::equal_to());
  }
  return ElementDifference<double>(
      actual, expected, [&](double found, double wanted) {
        if (std::isnan(wanted)) return std::isnan(found);
        if (std::isinf(wanted)) return found == wanted;
        return std::abs(found - wanted) <=
               tolerance.absolute + tolerance.relative * std::abs(wanted);
      });
}

std::string RaggedDifference(const RaggedTensor& actual,
                             const RaggedTensor& expected,
                             const Tolerance& tolerance) {
  if (actual.shape() != expected.shape()) {
    return TypeDifference(actual, expected);
  }
  for (int level = 0; level < expected.ragged_rank(); ++level) {
    std::string difference = TensorDifference(
        actual.partitions()[level].splits, expected.partitions()[level].splits,
        {.any_integer_width = true});
    if (!difference.empty()) return "splits: " + difference;
  }
  return TensorDifference(actual.values(), expected.values(), tolerance);
}

std::string ArrayDifference(const TensorArray& actual,
                            const TensorArray& expected,
                            const Tolerance& tolerance) {
  if (actual.size() != expected.size()) {
    return absl::StrFormat("has %d elements, expected %d", actual.size(),
                           expected.size());
  }
  for (int64_t i = 0; i < expected.size(); ++i) {
    std::string difference =
        TensorDifference(actual[i], expected[i], tolerance);
    if (!difference.empty()) {
      return absl::StrFormat("slot %d: %s", i, difference);
    }
  }
  return "";
}

}  // namespace

std::string Difference(const Value& actual, const Value& expected,
                       const Tolerance& tolerance) {
  if (actual.kind() != expected.kind()) return TypeDifference(actual, expected);
  if (actual.ragged()) {
    return RaggedDifference(*actual.ragged(), *expected.ragged(), tolerance);
  }
  if (actual.array()) {
    return ArrayDifference(*actual.array(), *expected.array(), tolerance);
  }
  return TensorDifference(*actual.tensor(), *expected.tensor(), tolerance);
}

}  // namespace lithe::conformance
