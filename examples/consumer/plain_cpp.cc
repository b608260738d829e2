// Ordinary C++ that must compile with no cast and no warning: sizes from
// size_t, rates from double, a dim of 0, and options that are left out.

#include <cstddef>
#include <iostream>
#include <vector>

#include "lithe/training.h"

using namespace lithe;

absl::Status Run(size_t width, double rate, int seed) {
  const std::vector<float> numbers(2 * width, 1);
  const size_t rows = numbers.size() / width;
  LITHE_ASSIGN_OR_RETURN(Tensor x,
                         Tensor::FromSpan<float>(numbers, {rows, width}));
  LITHE_ASSIGN_OR_RETURN(Tensor none, Tensor::Zeros(kFloat32, {0, width}));
  LITHE_RETURN_IF_ERROR(Tensor::Zeros(kFloat32, {0}));
  LITHE_RETURN_IF_ERROR(x.Reshape({numbers.size(), -1}));
  LITHE_RETURN_IF_ERROR(x.Slice(0, rows));
  LITHE_RETURN_IF_ERROR(x.Row(rows - 1));
  LITHE_RETURN_IF_ERROR(SetThreadCount(rows));
  LITHE_RETURN_IF_ERROR(
      Dataset::FromTensors({{"x", x}}).Take(rows).RaggedBatch(rows).status());

  nn::Dense dense(nullptr, "dense", {.units = width});
  Sgd sgd({.learning_rate = rate}, {.accumulation_steps = rows});
  LITHE_RETURN_IF_ERROR(sgd.set_learning_rate(rate / 2));
  const nn::DenseOptions& options = dense.options();
  const Signature signature = {TensorSpec(kFloat32, {None, width}),
                               TensorSpec(kFloat32, {0, options.units}),
                               TensorSpec(kFloat32, {}),
                               TensorSpec(kInt32, {})};
  const auto body = [&](Expr full, Expr empty, Expr scale, Expr count) {
    const Expr joined = Concat({full, empty, Zeros({0, width})});
    const Expr all_but_last = joined[{Slice(), Slice(0, -1)}];
    const Expr flat =
        Reshape(Ones({width, width}), {options.units * options.units});
    return std::tuple(
        scale * ReduceSum(all_but_last) * rate + ReduceSum(Zeros({0})),
        count + rows, flat[0] + ReduceSum(flat) / options.units);
  };
  LITHE_ASSIGN_OR_RETURN(Function f, Trace(signature, body, {.name = "f"}));
  LITHE_ASSIGN_OR_RETURN((auto [sum, count, side]),
                         f.Call<float, int32_t, float>(x, none, rate, width));
  if (sum != 1 || count != 5 || side != 4) {
    return absl::InternalError("the results are wrong");
  }

  return Fit(dense, sgd, MeanSquaredError,
             Dataset::FromTensors({{"x", x}, {"label", x}}),
             {.batch_size = rows,
              .epochs = width,
              .seed = seed,
              .progress = false})
      .status();
}

int main() {
  const absl::Status status = Run(3, 0.5, 1);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
