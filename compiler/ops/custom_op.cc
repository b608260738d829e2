// Users' own ops.

#include "lithe/custom_op.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "compiler/ops/operands.h"
#include "dialects/lithe/custom_names.h"
#include "lithe/gradients.h"
#include "runtime/call/custom_functions.h"

namespace lithe {
namespace {

using internal::OpContext;
using Exprs = std::vector<Expr>;

// A gradient may call its own op, whose gradient is then traced in turn. This
// many derivatives end that.
constexpr int kMaxNestedGradients = 3;
thread_local int nested_gradients = 0;

std::string BadName(const std::string& name) {
  return "a custom op's name must be a C identifier that does not start with "
         "lithe_, but it is \"" +
         absl::CEscape(name) + "\"";
}

Exprs Floats(const Exprs& values, const Exprs& like) {
  Exprs floats;
  for (auto [value, type] : llvm::zip(values, like)) {
    if (IsFloat(type.dtype())) floats.push_back(value);
  }
  return floats;
}

// `others`, with `floats` in the places of the floats of `like`.
Exprs WithFloats(Exprs others, const Exprs& like, const Exprs& floats) {
  auto next = floats.begin();
  for (auto [value, type] : llvm::zip(others, like)) {
    if (IsFloat(type.dtype())) value = *next++;
  }
  return others;
}

// `results` with the user's gradient, which is given `seen` as the outputs.
Exprs WithUsersGradient(const Exprs& inputs, const Exprs& results,
                        const Exprs& seen, const CustomOpOptions& options,
                        Location loc) {
  const auto backward = [&](const Exprs& cotangents) {
    ++nested_gradients;
    const absl::Cleanup leave = [] { --nested_gradients; };
    Exprs gradients = options.gradient(
        inputs, seen, WithFloats(Exprs(results.size()), results, cotangents));
    if (gradients.size() != inputs.size()) {
      FailTrace(absl::StrCat("the custom op has ", inputs.size(),
                             " inputs, but its gradient returns ",
                             gradients.size(), " values"),
                loc);
    }
    return Floats(gradients, inputs);
  };
  return WithFloats(results, results,
                    CustomGradients(Floats(inputs, inputs),
                                    Floats(results, results), backward, loc));
}

Exprs Call(const std::string& name, const Exprs& inputs,
           const std::vector<CustomOutput>& outputs, Location loc) {
  const bool is_named = ir::IsCustomOpName(name);
  OpContext op(is_named ? name : "CustomOp", loc);
  if (!is_named) op.Fail(BadName(name));
  if (outputs.empty()) op.Fail("needs at least one output");
  llvm::SmallVector<mlir::Value> operands;
  for (const Expr& input : inputs) {
    const std::string role = absl::StrCat("input ", operands.size());
    if (input.is_ragged()) {
      op.Fail(role + " is " + input.ToString() +
              ", but must be dense; pass its flat_values() and RowSplits");
    }
    operands.push_back(op.GetDense(input, role));
  }
  llvm::SmallVector<mlir::Type> types;
  for (const CustomOutput& output : outputs) {
    const ir::Shape shape = GetDims(op, output.shape);
    if (!op.ok()) break;
    types.push_back(ir::TensorType::get(
        shape, internal::ElementTypeOf(output.dtype, op.emit().getContext())));
  }
  if (!op.ok()) return {};
  auto call =
      ir::CustomCallOp::create(op.emit(), types, operands, name, op.Prefix(),
                               /*note=*/nullptr, /*hidden=*/nullptr);
  Exprs results;
  for (mlir::Value result : call.getResults()) {
    results.push_back(op.Result(result));
  }
  return results;
}

}  // namespace

absl::Status RegisterCustomOp(const std::string& name,
                              lithe_op_function* function) {
  if (!ir::IsCustomOpName(name)) {
    return absl::InvalidArgumentError(BadName(name));
  }
  if (function == nullptr) {
    return absl::InvalidArgumentError("the function of the custom op \"" +
                                      name + "\" is null");
  }
  if (core::AddCustomFunction(name, function)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the custom op \"" + name +
      "\" has another function already, which traced functions rely on; "
      "register this one under a new name");
}

Exprs CustomOp(const std::string& name, const Exprs& inputs,
               const std::vector<CustomOutput>& outputs,
               const CustomOpOptions& options, Location loc) {
  const Exprs results = Call(name, inputs, outputs, loc);
  if (!TraceOk()) return Exprs(outputs.size());
  if (!options.gradient || nested_gradients == kMaxNestedGradients ||
      Floats(inputs, inputs).empty() || Floats(results, results).empty()) {
    return results;
  }
  // A second derivative passes through the outputs that the gradient uses.
  return WithUsersGradient(
      inputs, results,
      WithUsersGradient(inputs, results, results, options, loc), options, loc);
}

}  // namespace lithe
