#include "compiler/codegen/canonical_kernel.h"

#include "dialects/kernel/route.h"
#include "dialects/lithe/symbols.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace lithe::codegen {
namespace {

using ir::Size;
using mlir::Operation;
using mlir::Value;

// No symbol of a program has a space in it.
constexpr char kCount[] = "element count";

void FlattenValues(kernel::FusedOp op) {
  auto flatten = [](Value value) {
    ir::TensorType type = ir::TypeOf(value);
    value.setType(
        type.WithShape({type.Count() == 1 ? 1 : Size::Symbol(kCount)}));
  };
  mlir::Block& body = op.getBody().front();
  llvm::for_each(body.getArguments(), flatten);
  for (Operation& member : body) llvm::for_each(member.getResults(), flatten);
}

// Makes the kernel one row of a run-time length, so that it serves any shape.
void Flatten(kernel::FusedOp op) {
  FlattenValues(op);
  bool single = op.getRows() * op.getWidths().front() == 1;
  op.setRows(1);
  op.setWidths(
      ir::Shape(op.getWidths().size(), single ? 1 : Size::Symbol(kCount)));
}

// If the kernel only reduces all of some values of one static size, element by
// element, that size. Such are the checks and norms of a model's gradients.
std::optional<Size> ReducedCount(kernel::FusedOp op) {
  auto reductions = op.getBody().getOps<ir::Reduces>();
  if (!llvm::hasSingleElement(reductions)) return std::nullopt;
  Operation* reduction = *reductions.begin();
  const Size count = ir::TypeOf(reduction->getOperand(0)).Count();
  auto blocks = mlir::dyn_cast<kernel::BlockReduceOp>(reduction);
  const bool reduces_all =
      blocks ? !blocks.getSpan() && blocks.getBlock().IsStatic()
             : mlir::isa<ir::ReduceOp>(reduction) && op.getRows() == 1;
  auto fits = [&](Operation& member) {
    auto broadcast = mlir::dyn_cast<ir::BroadcastOp>(member);
    return &member == reduction ||
           (kernel::KeepsPosition(&member) &&
            llvm::is_contained({Size(1), count},
                               ir::TypeOf(member.getResult(0)).Count())) ||
           (broadcast && broadcast.getInput().getType().Count() == 1 &&
            !llvm::is_contained(member.getUsers(), reduction));
  };
  return reduces_all && count.IsStatic() && count.constant() > 1 &&
                 llvm::all_of(op.getWidths(),
                              [](auto& it) { return it == 1; }) &&
                 llvm::all_of(op.getBody().front().without_terminator(), fits)
             ? std::optional(count)
             : std::nullopt;
}

// Has such a kernel take that size at run time.
void FlattenReduction(kernel::FusedOp op) {
  auto blocks = op.Find<kernel::BlockReduceOp>();
  const Size count = Size::Symbol(kCount);
  FlattenValues(op);
  if (!blocks) return;
  Value input = blocks.getInput();
  input.setType(ir::TypeOf(input).WithShape({count, 1}));
  // The caller counts the blocks, and the kernel never reads their number.
  op.setRows(count);
}

// For each atom that is a dim with a positive constant added, the least one.
llvm::StringMap<int64_t> MarginsOf(kernel::FusedOp op) {
  llvm::StringMap<int64_t> margins;
  auto note = [&](Value value) {
    for (const Size& dim : ir::ShapeOf(value)) {
      if (const Size::Atom* atom = (dim - dim.constant()).AsAtom()) {
        int64_t& least =
            margins.try_emplace(atom->key(), INT64_MAX).first->second;
        least = std::clamp<int64_t>(dim.constant(), 0, least);
      }
    }
  };
  mlir::Block& body = op.getBody().front();
  llvm::for_each(body.getArguments(), note);
  for (Operation& member : body) llvm::for_each(member.getResults(), note);
  return margins;
}

// Puts a symbol in place of each atom, and returns what the symbols stand for.
// Layers that differ only in how their dims came about then share a kernel.
ir::Shape ExtractSizes(kernel::FusedOp op, const Size& count) {
  const llvm::StringMap<int64_t> margins = MarginsOf(op);
  ir::Shape sizes;
  auto extract = [&](const auto& atom) -> std::optional<Size> {
    // A symbol is never negative.
    if (!atom->lower) return std::nullopt;
    const int64_t shift =
        *atom->lower < 0 ? -*atom->lower : margins.lookup(atom->key());
    sizes.push_back((atom->text == kCount ? count : Size(atom)) + shift);
    return Size::Symbol(SizeName(sizes.size() - 1)) - shift;
  };
  ir::SizeRewriter rewriter;
  ir::RewriteSizes(
      op, [&](const Size& size) { return rewriter.Rewrite(size, extract); });
  return sizes;
}

}  // namespace

std::string SizeName(size_t index) { return "s" + std::to_string(index); }

size_t SizeIndex(llvm::StringRef name) {
  return std::stoul(name.drop_front().str());
}

std::vector<uintptr_t> KeyOf(
    const CanonicalKernel& canonical,
    llvm::function_ref<mlir::Attribute(Operation&)> attributes) {
  kernel::FusedOp op = canonical.op.get();
  std::vector<uintptr_t> key = {canonical.is_epilogue,
                                static_cast<uintptr_t>(canonical.split)};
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
    add(attributes ? attributes(member) : member.getAttrDictionary());
    for (Value operand : member.getOperands()) key.push_back(numbers[operand]);
    llvm::for_each(member.getResults(), define);
  }
  return key;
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
  } else {
    canonical.split = scheduling::ScheduleOf(fused)->split;
  }
  for (auto [argument, input] : llvm::zip(body.getArguments(), inputs)) {
    if (!argument.use_empty()) canonical.buffers.push_back(input);
  }
  body.eraseArguments([](Value argument) { return argument.use_empty(); });
  llvm::append_range(canonical.buffers, outputs);

  Size count = op.getRows() * op.getWidths().front();
  if (canonical.split == scheduling::Split::kElements) {
    Flatten(op);
  } else if (mlir::isa<mlir::func::FuncOp>(fused->getParentOp())) {
    // In a loop, a short static length is worth a kernel of its own.
    if (const std::optional<Size> reduced = ReducedCount(op)) {
      count = *reduced;
      FlattenReduction(op);
    }
  }
  canonical.sizes = ExtractSizes(op, count);
  canonical.key = KeyOf(canonical);
  return canonical;
}

}  // namespace lithe::codegen
