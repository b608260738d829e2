// Exports the step that fits a straight line, for train.c and train.py.

#include <iostream>

#include "lithe/export.h"
#include "lithe/lithe.h"

namespace lithe::example {
namespace {

absl::Status ExportLine(const std::string& path) {
  const Variable slope("slope", Tensor::Scalar(0.0f));
  const Variable offset("offset", Tensor::Scalar(0.0f));
  LITHE_ASSIGN_OR_RETURN(
      const Function step,
      Trace(
          {TensorSpec("x", kFloat32, {"n"}), TensorSpec("y", kFloat32, {"n"})},
          [&](const Expr& x, const Expr& y) {
            Expr loss = ReduceMean(Square(slope * x + offset - y));
            const std::vector<Expr> gradients =
                Gradients(loss, {slope, offset});
            AssignSub(slope, 0.2 * gradients[0]);
            AssignSub(offset, 0.2 * gradients[1]);
            return loss;
          }));
  return Export({{"step", step}}, path);
}

}  // namespace
}  // namespace lithe::example

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? lithe::example::ExportLine(argv[1])
                : absl::InvalidArgumentError("usage: export-line FILE");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
