// export-sample FILE: writes the export that the ahead-of-time tests compile.
// The frozen header calls these functions by position, so add only at the end.

#include <cstdio>

#include "lithe/export.h"
#include "lithe/lithe.h"
#include "lithe/preprocessing.h"

namespace lithe {
namespace {

absl::Status ExportSample(const std::string& path) {
  const Variable w("w", Tensor::Scalar(0.0f));
  const Variable trips("trips", Tensor::Scalar<int64_t>(7));
  const Generator generator(1, "noise");
  std::vector<NamedFunction> functions;
  absl::Status status;
  const auto add = [&](std::string name, const Signature& signature,
                       const auto& body) {
    const absl::StatusOr<Function> function = Trace(signature, body);
    status.Update(function.status());
    functions.push_back({std::move(name), function.value_or(Function())});
  };

  add("step",
      {TensorSpec("x", kFloat32, {"n"}), TensorSpec("y", kFloat32, {"n"})},
      [&](Expr x, Expr y) {
        Expr loss = ReduceMean(Square(w * x - y));
        AssignSub(w, 0.1 * Gradient(loss, w));
        return loss;
      });
  add("subtract", {TensorSpec(kFloat32, {None}), TensorSpec(kFloat32, {None})},
      [&](Expr a, Expr b) {
        AssignAdd(trips, 1);
        return a - b;
      });
  add("groups", {RaggedTensorSpec("rows", kFloat32, {None, Ragged, 3})},
      [](Expr rows) { return std::pair(ReduceSum(rows, 1), rows * 2); });
  add("append",
      {TensorArraySpec("list", kInt32, {None}),
       TensorSpec("last", kInt32, {2})},
      [](TensorArrayExpr list, Expr last) { return list.Append(last); });
  add("draw", {TensorSpec("count", kInt64, {})},
      [&](Expr count) { return generator.Uniform({ToSize(count)}); });
  add("spin", {TensorSpec("forever", kBool, {})}, [&](Expr forever) {
    While(
        forever, [](Expr go) { return go; },
        [&](Expr go) {
          AssignAdd(trips, 1);
          return go;
        });
  });
  add("layer",
      {TensorSpec("a", kFloat32, {"m", "k"}),
       TensorSpec("b", kFloat32, {"k", "n"})},
      [](Expr a, Expr b) { return Softmax(Tanh(Matmul(a, b))); });
  add("*/ <script> \"?\?/\\\n#error é",
      {TensorSpec("int", kFloat64, {}), TensorSpec("a b", kFloat64, {}),
       TensorSpec("a-b", kFloat64, {"/* n"})},
      [](Expr a, Expr b, Expr c) { return a + b + ReduceSum(c); });
  add("library", {}, [] {});
  LITHE_RETURN_IF_ERROR(status);

  LITHE_ASSIGN_OR_RETURN(Vocabulary words,
                         Vocabulary::FromTokens({"red", "green"}));
  LITHE_ASSIGN_OR_RETURN(
      Standardizer scaler,
      Standardizer::Fit(*Tensor::FromList<float>({{1}, {3}})));
  return Export(functions, path,
                {.state = Checkpoint().Add("words", words).Add("x", scaler)});
}

}  // namespace
}  // namespace lithe

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const absl::Status status = lithe::ExportSample(argv[1]);
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
