// Batching rules for checks. A check of all rows reports the first that fails,
// with the positions, sizes and values of that row.

#include "compiler/batching/indexing.h"
#include "compiler/batching/rule.h"

namespace lithe::batching {
namespace {

using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using mlir::Value;

// `message` with each placeholder, such as "s0" or "i", passed through
// `rename`.
std::string WithPlaceholders(
    llvm::StringRef message,
    llvm::function_ref<std::string(llvm::StringRef)> rename) {
  std::string text;
  while (!message.empty()) {
    if (message.consume_front("{{")) {
      text += "{{";
    } else if (message.consume_front("{")) {
      const auto [name, rest] = message.split('}');
      text += "{" + rename(name) + "}";
      message = rest;
    } else {
      text += message.front();
      message = message.drop_front();
    }
  }
  return text;
}

bool BatchCheck(ir::CheckOp op, Batcher& b) {
  Rows& rows = b.rows();
  ir::Emitter& emit = b.emit();
  const Dims shape = ShapeOf(op.getOk());
  const Term ok(emit, b.Flat(op.getOk()));
  auto from_rows = [&](const Term& per_row) {
    const Term column =
        rows.ForItems(per_row.Reshape({rows.count()}), shape)
            .Reshape(internal::Join({ok.shape()[0]},
                                    Shape(ok.shape().size() - 1, 1)));
    return emit.Broadcast(column, ok.shape());
  };
  llvm::SmallVector<Value> shown;
  Shape sizes;
  llvm::StringMap<std::string> names;
  auto show = [&](Value value) {
    shown.push_back(value);
    return "v" + std::to_string(shown.size() - 1);
  };
  auto fresh_name = [&](llvm::StringRef name) {
    if (name == "i") return show(Positions(rows, shape));
    size_t index = 0;
    name.drop_front().getAsInteger(10, index);
    if (name.front() == 'v') {
      const Value value = op.getShown()[index];
      return show(ShapeOf(value) == shape ? b.Flat(value)
                                          : from_rows({emit, b.Flat(value)}));
    }
    const Size size = op.getSizes()[index];
    if (rows.Varies(size)) return show(from_rows(rows.Lengths(size)));
    sizes.push_back(size);
    return "s" + std::to_string(sizes.size() - 1);
  };
  const std::string message =
      WithPlaceholders(op.getMessage(), [&](llvm::StringRef name) {
        if (!names.contains(name)) names[name] = fresh_name(name);
        return names[name];
      });
  const Value input = b.Of(op.getInput());
  b.SetLike(op, op.getInput(),
            ir::CheckOp::create(emit, input.getType(), ok, input, shown, sizes,
                                message));
  return true;
}

bool BatchCheckSizes(ir::CheckSizesOp op, Batcher& b) {
  // Such a check is sure to fail, and no reshape can follow it.
  if (ir::ProveEqual(op.getInput().getType().Count(), op.getType().Count()) ==
      ir::Truth::kFalse) {
    return false;
  }
  b.RunInstead(op, [&](ir::Emitter& emit) -> internal::ValueList {
    const Value lhs = emit.SizeValue(op.getLhs());
    const Value ok =
        emit.Compare(op.getPredicate(), lhs, emit.SizeValue(op.getRhs()));
    const Value checked =
        ir::CheckOp::create(emit, op.getInput().getType(), ok, op.getInput(),
                            mlir::ValueRange(), op.getSizes(), op.getMessage());
    return {emit.Reshape(checked, ShapeOf(op))};
  });
  return true;
}

}  // namespace

void AddCheckRules(RuleTable& rules) {
  rules.Add(BatchCheck);
  rules.Add(BatchCheckSizes);
}

}  // namespace lithe::batching
