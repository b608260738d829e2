#include "training/pytorch_layouts.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "lithe/status_macros.h"

namespace lithe::internal {

Tensor ToKerasLayout(const Tensor& weight) {
  if (weight.rank() < 2 || weight.size() == 0) return weight;
  const int64_t outs = weight.dim(0), ins = weight.dim(1);
  const int64_t places = weight.size() / (outs * ins);
  std::vector<int64_t> shape(weight.shape().begin() + 2, weight.shape().end());
  shape.insert(shape.end(), {ins, outs});
  const std::vector<double> source = weight.ToVector<double>();
  std::vector<double> moved;
  moved.reserve(source.size());
  for (int64_t place = 0; place < places; ++place) {
    for (int64_t in = 0; in < ins; ++in) {
      for (int64_t out = 0; out < outs; ++out) {
        moved.push_back(source[(out * ins + in) * places + place]);
      }
    }
  }
  return *Tensor::Vector(moved).Reshape(shape);
}

absl::StatusOr<Tensor> Thirds(const Tensor& tensor, std::vector<int> thirds) {
  if (tensor.rank() == 0 || tensor.dim(0) % 3 != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("the weight ", tensor.TypeString(),
                     " does not divide into three parts"));
  }
  const int64_t size = tensor.dim(0) / 3;
  std::vector<Tensor> parts;
  for (int third : thirds) {
    LITHE_ASSIGN_OR_RETURN(parts.emplace_back(),
                           tensor.Slice(third * size, (third + 1) * size));
  }
  return Tensor::Concat(parts);
}

absl::StatusOr<Tensor> WithLengths(const Tensor& direction,
                                   const Tensor& gain) {
  // The elements of one slice come in runs of this length.
  int64_t run = 1;
  bool fits = gain.size() == 1;
  for (int axis = direction.rank() - 1; axis >= 0 && !fits; --axis) {
    fits = gain.rank() == direction.rank() && gain.dim(axis) == gain.size() &&
           direction.dim(axis) == gain.size();
    if (!fits) run *= direction.dim(axis);
  }
  if (!fits) {
    return absl::InvalidArgumentError(
        absl::StrCat("the lengths ", gain.TypeString(),
                     " of a weight norm do not fit ", direction.TypeString()));
  }
  const std::vector<double> lengths = gain.ToVector<double>();
  std::vector<double> elements = direction.ToVector<double>();
  std::vector<double> sums(lengths.size());
  auto slice_of = [&](size_t place) { return place / run % lengths.size(); };
  for (size_t i = 0; i < elements.size(); ++i) {
    sums[slice_of(i)] += elements[i] * elements[i];
  }
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] *= lengths[slice_of(i)] / std::sqrt(sums[slice_of(i)]);
  }
  return Tensor::Vector(elements).Reshape(direction.shape());
}

absl::StatusOr<Tensor> JoinBiases(const Tensor& earlier, const Tensor& weight,
                                  const Tensor* bias) {
  const int64_t outs = weight.rank() == 0 ? 0 : weight.dim(0);
  if (weight.size() != outs * earlier.size() ||
      (bias && bias->size() != outs)) {
    return absl::InvalidArgumentError(absl::StrCat("the pointwise weight ",
                                                   weight.TypeString(),
                                                   " does not fit the biases"));
  }
  const std::vector<double> inputs = earlier.ToVector<double>();
  std::vector<double> sums =
      bias ? bias->ToVector<double>() : std::vector<double>(outs);
  size_t place = 0;
  for (double factor : weight.ToVector<double>()) {
    sums[place / inputs.size()] += factor * inputs[place % inputs.size()];
    ++place;
  }
  return Tensor::Vector(sums);
}

}  // namespace lithe::internal
