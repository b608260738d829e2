// export-ranked FILE: writes distributed functions, for client.c.

#include "lithe/export.h"

#include <cstdio>

#include "lithe/training.h"

int main(int argc, char** argv) {
  using namespace lithe;  // NOLINT: a program of a few lines.
  if (argc != 2) return 2;
  const Variable w("w", Tensor::Scalar(0.0f));
  const Generator generator(1, "noise");
  Sgd sgd({.learning_rate = 0.1});
  const auto step = Trace(
      {TensorSpec("x", kFloat32, {"n"}), TensorSpec("y", kFloat32, {"n"})},
      [&](Expr x, Expr y) {
        const Expr loss = MeanSquaredError(y, w * x);
        sgd.Minimize(loss, {w});
        return loss;
      },
      {.distributed = true});
  const auto draw =
      Trace({}, [&] { return generator.Uniform({}); }, {.distributed = true});
  absl::Status status = step.status();
  status.Update(draw.status());
  if (status.ok()) status = Export({{"step", *step}, {"draw", *draw}}, argv[1]);
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
