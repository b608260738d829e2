#include "compiler/codegen/canonical_kernel.h"

#include "dialects/kernel/route.h"
#include "dialects/lithe/symbols.h"

namespace lithe::codegen {
namespace {

using ir::Size;
using mlir::Operation;
using mlir::Value;

// No symbol of a program has a space in it.
constexpr char kCount[] = "element count";

// Whether shapes do not matter: every value is one number, or has an element
// for each element of the results.
bool IsFlat(kernel::FusedOp op) {
  return llvm::all_equal(op.getWidths()) &&
         llvm::all_of(op.getBody().front().without_terminator(), [](auto& it) {
           return kernel::KeepsPosition(&it) ||
                  mlir::isa<ir::RandomBitsOp>(it) ||
                  (mlir::isa<ir::BroadcastOp>(it) &&
                   ir::TypeOf(it.getOperand(0)).Count() == 1);
         });
}

// Makes the kernel one row of a run-time length, so that it serves any shape.
void Flatten(kernel::FusedOp op) {
  auto flatten = [](Value value) {
    ir::TensorType type = ir::TypeOf(value);
    value.setType(
        type.WithShape({type.Count() == 1 ? 1 : Size::Symbol(kCount)}));
  };
  mlir::Block& body = op.getBody().front();
  llvm::for_each(body.getArguments(), flatten);
  for (Operation& member : body) llvm::for_each(member.getResults(), flatten);
  bool single = op.getRows() * op.getWidths().front() == 1;
  op.setRows(1);
  op.setWidths(
      ir::Shape(op.getWidths().size(), single ? 1 : Size::Symbol(kCount)));
}

std::vector<uintptr_t> KeyOf(kernel::FusedOp op, bool is_epilogue) {
  std::vector<uintptr_t> key = {is_epilogue};
  auto add = [&](auto uniqued) {
    key.push_back(reinterpret_cast<uintptr_t>(uniqued.getAsOpaquePointer()));
  };
  llvm::DenseMap<Value, uintptr_t> numbers;
  auto define = [&](Value value) {
    add(value.getType());
    numbers.try_emplace(value, numbers.size());
  };
  add(op.getRowsAttr());
  add(op.getWidthsAttr());
  llvm::for_each(op.getBody().getArguments(), define);
  for (Operation& member : op.getBody().front()) {
    add(member.getName());
    add(member.getAttrDictionary());
    for (Value operand : member.getOperands()) key.push_back(numbers[operand]);
    llvm::for_each(member.getResults(), define);
  }
  return key;
}

}  // namespace

std::string SizeName(size_t index) { return "s" + std::to_string(index); }

size_t SizeIndex(llvm::StringRef name) {
  return std::stoul(name.drop_front().str());
}

CanonicalKernel Canonicalize(kernel::FusedOp fused) {
  CanonicalKernel canonical;
  mlir::OpBuilder builder(fused.getContext());
  kernel::FusedOp op = kernel::FusedOp::create(
      builder, fused.getLoc(), mlir::TypeRange(), mlir::ValueRange(),
      mlir::ValueRange(), fused.getRows(), fused.getWidths(), {});
  canonical.op = op;
  mlir::IRMapping mapping;
  fused.getBody().cloneInto(&op.getBody(), mapping);
  mlir::Block& body = op.getBody().front();

  llvm::SmallVector<Value> inputs = fused.getInputs();
  mlir::ValueRange outputs = fused.getBuffers();
  if (auto product = op.Find<kernel::ProductOp>()) {
    canonical.is_epilogue = true;
    inputs.push_back(outputs.back());
    outputs = outputs.drop_back();
    op.setWidths(fused.getWidths().drop_back());
    body.getTerminator()->eraseOperand(outputs.size());
    product.replaceAllUsesWith(
        body.addArgument(product.getType(), op.getLoc()));
    product.erase();
  }
  for (auto [argument, input] : llvm::zip(body.getArguments(), inputs)) {
    if (!argument.use_empty()) canonical.buffers.push_back(input);
  }
  body.eraseArguments([](Value argument) { return argument.use_empty(); });
  llvm::append_range(canonical.buffers, outputs);

  Size count = op.getRows() * op.getWidths().front();
  if (!canonical.is_epilogue && IsFlat(op)) Flatten(op);
  llvm::StringMap<Size> renamed;
  ir::SubstituteSymbols(op, [&](llvm::StringRef name) {
    auto [entry, is_new] = renamed.try_emplace(name);
    if (is_new) {
      entry->second = Size::Symbol(SizeName(canonical.sizes.size()));
      canonical.sizes.push_back(name == kCount ? count : Size::Symbol(name));
    }
    return std::optional(entry->second);
  });
  canonical.key = KeyOf(op, canonical.is_epilogue);
  return canonical;
}

}  // namespace lithe::codegen
