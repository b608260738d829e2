// Assert and Print: the user's own run-time messages.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler/tracer/masks.h"
#include "compiler/tracer/op_context.h"
#include "lithe/control_flow.h"
#include "lithe/masks.h"

namespace lithe {
namespace {

using internal::OpContext;
using internal::Traced;

// The user's text with each "{}" replaced by the next of `parts`, and then the
// parts that are left.
std::string Format(OpContext& op, std::string_view message,
                   llvm::ArrayRef<std::string> parts) {
  const std::vector<std::string> pieces =
      absl::StrSplit(std::string(message), "{}");
  if (pieces.size() > parts.size() + 1) {
    return op.Fail(absl::StrCat("the message has ", pieces.size() - 1,
                                " places for values, but ", parts.size(),
                                " are given"));
  }
  std::string text = internal::EscapeBraces(pieces[0]);
  for (auto [i, part] : llvm::enumerate(parts)) {
    text += i + 1 < pieces.size() ? part + internal::EscapeBraces(pieces[i + 1])
                                  : " " + part;
  }
  return text;
}

std::string Show(mlir::Value value, llvm::SmallVector<mlir::Value>& shown) {
  shown.push_back(value);
  return absl::StrCat("{v", shown.size() - 1, "}");
}

}  // namespace

void Assert(const Operand& condition, std::string_view message,
            const std::vector<Operand>& shown) {
  OpContext op("Assert", condition.location());
  const bool skips_padding =
      internal::HasMask(condition) && condition.expr()->dtype() == kBool;
  const Traced ok =
      op.Get(skips_padding ? FillPadding(*condition.expr(), true) : condition);
  if (!op.ok()) return;
  if (ok.dtype() != kBool) {
    op.Fail("the condition must be bool, but is " + Describe(ok));
  }
  llvm::SmallVector<mlir::Value> values;
  std::vector<std::string> parts;
  for (const Operand& operand : shown) {
    Traced value = op.Get(operand);
    if (op.ok() && value.rank() > 0) {
      value = op.MatchRows(value, ok.ragged, "the condition and a shown value");
      value.values = op.MatchShape(
          value.values, ir::ShapeOf(ok.values),
          "a shown value must be a scalar or have the condition's shape");
    }
    parts.push_back(Show(value.values, values));
  }
  std::string text = Format(op, message, parts);
  if (ok.rank() > 0) text += " (at element {i})";
  op.Check(ok.values, ok.values, text, values);
}

void Print(std::string_view message, const std::vector<Operand>& shown,
           Location loc) {
  OpContext op("Print", loc);
  llvm::SmallVector<mlir::Value> values;
  std::vector<std::string> parts;
  for (const Operand& operand : shown) {
    const Traced value = op.Get(operand);
    parts.push_back(Show(value.values, values));
    for (const internal::RaggedAxis& axis : llvm::reverse(value.ragged)) {
      parts.back() += " split at " + Show(axis.splits, values);
    }
  }
  const std::string text = Format(op, message, parts);
  if (op.ok()) ir::PrintOp::create(op.emit(), values, ir::Shape(), text);
}

}  // namespace lithe
