#include "compiler/tracer/gradient_sources.h"

#include "absl/strings/str_cat.h"
#include "compiler/autodiff/activity.h"
#include "compiler/tracer/any_traced.h"
#include "compiler/tracer/nodes.h"
#include "compiler/tracer/tracer.h"

namespace lithe::internal {
namespace {

struct Made {
  mlir::Value value;
  const Birth* birth;
};

// Nothing for a handle that fails the op.
std::optional<Made> MadeOf(OpContext& op, const AnyExpr& handle) {
  const mlir::Value value = GetAny(op, handle).values;
  if (!op.ok()) return std::nullopt;
  const auto* expr = std::get_if<Expr>(&handle);
  return Made{value,
              expr ? &ExprNode::Of(*expr)->birth
                   : &ArrayNode::Of(std::get<TensorArrayExpr>(handle))->birth};
}

// Both are in open regions, of which an inner one was opened later.
bool IsLater(Made first, Made second) {
  if (first.value.getParentBlock() != second.value.getParentBlock()) {
    return first.birth->region > second.birth->region;
  }
  mlir::Operation* op = first.value.getDefiningOp();
  mlir::Operation* other = second.value.getDefiningOp();
  return op != nullptr && (other == nullptr || other->isBeforeInBlock(op));
}

// Whether the source is written among the arguments of the request, and so is
// made before or after the output as the C++ compiler likes.
bool IsMadeForRequest(OpContext& op, Made source) {
  const Location made = source.birth->location;
  const Location request = Birth::Here(op).location;
  return source.value.getDefiningOp() && source.value.use_empty() &&
         Describe(made) == Describe(request) &&
         made.column() > request.column();
}

bool ReadsVariable(const llvm::DenseSet<mlir::Value>& values,
                   uint64_t variable) {
  return llvm::any_of(values, [&](mlir::Value value) {
    auto read = value.getDefiningOp<ir::ReadVariableOp>();
    return read && read.getVariable() == variable;
  });
}

}  // namespace

void ResolveSources(OpContext& op, const Flat& output_handles,
                    std::vector<GradientSource>& sources) {
  std::vector<Made> outputs;
  llvm::SmallVector<mlir::Value> output_values;
  for (const AnyExpr& handle : output_handles) {
    const std::optional<Made> output = MadeOf(op, handle);
    if (!output) return;
    outputs.push_back(*output);
    output_values.push_back(output->value);
  }
  if (outputs.empty()) return;
  std::optional<llvm::DenseSet<mlir::Value>> reached;
  for (auto [i, source] : llvm::enumerate(sources)) {
    if (std::holds_alternative<Variable>(source)) continue;
    const auto* expr = std::get_if<Expr>(&source);
    const std::optional<Made> made = MadeOf(
        op, expr ? AnyExpr(*expr) : AnyExpr(std::get<TensorArrayExpr>(source)));
    if (!made) return;
    auto read = made->value.getDefiningOp<ir::ReadVariableOp>();
    const bool is_late = IsMadeForRequest(op, *made) ||
                         llvm::all_of(outputs, [&](const Made& output) {
                           return IsLater(*made, output);
                         });
    // The request itself refuses what is not float.
    if ((!read && !is_late) || !AnyTraced(made->value).tensor_type().IsFloat())
      continue;
    if (!reached) reached = autodiff::Dependences::Behind(output_values);
    if (reached->contains(made->value)) continue;

    const std::string what =
        absl::StrCat("source ", i, ", from ", made->birth->producer, " at ",
                     Describe(made->birth->location));
    if (!read) {
      op.Fail(what +
              ", was made after the output, or apart from it, so the output "
              "cannot depend on it; "
              "make the source first, and compute the output from it");
      return;
    }
    const core::VariableUse& use = op.tracer().variables()[read.getVariable()];
    if (use.assigned && ReadsVariable(*reached, read.getVariable())) {
      op.Fail(what + ", is not the read of variable \"" + use.variable.name() +
              "\" that the output uses, and an assign may lie between them; "
              "pass the variable itself");
      return;
    }
    source = use.variable;
  }
}

}  // namespace lithe::internal
