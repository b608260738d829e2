// Keeps a large table that is mostly zero, such as the gradient of a lookup, as
// its few other rows.
//
// Expects: gradients expanded.
// Ensures: a reduction of all of such a table, and its sum with a value that is
// in memory, visit only those rows, also after the table is scaled or clipped.
// If the rest of its readers are elementwise, they read a gather from those
// rows and one of zeros, so that it is never written out. The updates of each
// row are still added up first, and in order.

#include "compiler/lowering/scatter_chains.h"
#include "compiler/lowering/sparse_table.h"
#include "compiler/passes.h"
#include "dialects/kernel/scatters.h"
#include "dialects/lithe/queries.h"

namespace lithe::lowering {
namespace {

using ir::BinaryKind;
using ir::Reduction;
using ir::ShapeOf;
using ir::TypeOf;
using mlir::Operation;
using mlir::Value;

// A smaller table stays in L2, where writing it out costs little.
constexpr int64_t kMinElementsToGather = 256 << 10;
// With narrower rows, the index would be nearly as large as the table.
constexpr int64_t kMinWidthToGather = 16;

bool ReducesAll(Operation* op) {
  auto reduce = mlir::dyn_cast<ir::ReduceOp>(op);
  return reduce && reduce.getKind() != Reduction::kProd &&
         reduce.getType().Count() == 1;
}

// Whether the use is added to, or taken from, a value that no kernel is about
// to compute element by element anyway.
bool UpdatesStoredValue(mlir::OpOperand& use, const SparseTable& table) {
  Operation* op = use.getOwner();
  const unsigned side = use.getOperandNumber();
  if (!ir::IsBinary(op, BinaryKind::kAdd) &&
      !(ir::IsBinary(op, BinaryKind::kSub) && side == 1)) {
    return false;
  }
  Value other = op->getOperand(1 - side);
  Operation* producer = other.getDefiningOp();
  return !table.Contains(other) &&
         (producer == nullptr || !(producer->hasTrait<ir::Elementwise>() ||
                                   producer->hasTrait<ir::Indexing>()));
}

Value ReduceAll(ir::ReduceOp reduce, const SparseTable& table) {
  ir::Emitter emit(reduce);
  const Reduction kind = reduce.getKind();
  Value named = table.Named(emit, reduce.getInput());
  const ir::Size others = table.type().Count() - TypeOf(named).Count();
  named = emit.Reshape(
      emit.Reduce(kind, named,
                  llvm::to_vector(llvm::seq<int64_t>(table.type().Rank()))),
      {});
  const ir::TensorType scalar = TypeOf(named);
  Value rest = table.Elsewhere(emit, reduce.getInput());
  BinaryKind combine =
      kind == Reduction::kMax ? BinaryKind::kMax : BinaryKind::kMin;
  if (kind == Reduction::kSum) {
    combine = BinaryKind::kAdd;
    rest =
        emit.Mul(rest, emit.Cast(emit.SizeValue(others), scalar.getElement()));
  } else if (scalar.getElement().isInteger(1)) {
    combine = kind == Reduction::kMax ? BinaryKind::kOr : BinaryKind::kAnd;
  }
  Value has_others = emit.Compare(ir::Predicate::kGt, emit.SizeValue(others),
                                  emit.SizeValue(0));
  return emit.Reshape(
      emit.Select(has_others, emit.Binary(combine, named, rest), named),
      ShapeOf(reduce));
}

Value UpdateRows(mlir::OpOperand& use, const SparseTable& table,
                 ir::SymbolNamer& namer) {
  auto op = mlir::cast<ir::BinaryOp>(use.getOwner());
  Value stored = op->getOperand(1 - use.getOperandNumber());
  ir::Emitter emit(op);
  auto [rows, terms] = table.NonzeroRows(emit, use.get(), namer);
  if (op.getKind() == BinaryKind::kSub) {
    terms = emit.Unary(ir::UnaryKind::kNeg, terms);
  }
  Value updated =
      emit.Scatter(Reduction::kSum,
                   emit.Reshape(stored, table.type().getShape()), rows, terms);
  return emit.Reshape(kernel::Marked(updated, kernel::kDistinctAttribute),
                      ShapeOf(stored));
}

bool IsWorthGathering(Value table) {
  const ir::TensorType type = TypeOf(table);
  return type.Rank() == 2 && type.Count().constant() >= kMinElementsToGather &&
         type.getShape().back().constant() >= kMinWidthToGather &&
         llvm::all_of(table.getUsers(), [&](Operation* user) {
           return user->getBlock() == table.getParentBlock() &&
                  (user->hasTrait<ir::Elementwise>() || ReducesAll(user));
         });
}

void Compact(llvm::ArrayRef<ir::ScatterOp> chain, ir::SymbolNamer& namer) {
  SparseTable table(chain);
  llvm::SmallVector<mlir::OpOperand*> sparse_uses;
  bool updates = false;
  bool needed_whole = false;
  for (Value member : table.members()) {
    for (mlir::OpOperand& use : member.getUses()) {
      Operation* user = use.getOwner();
      if (user->getNumResults() == 1 && table.Contains(user->getResult(0))) {
        continue;
      }
      const bool is_update = UpdatesStoredValue(use, table);
      updates |= is_update;
      if (is_update || ReducesAll(user)) {
        sparse_uses.push_back(&use);
      } else {
        needed_whole = true;
      }
    }
  }
  Value whole = table.members().front();
  const bool gathers = needed_whole && IsWorthGathering(whole);
  // Reductions alone do not repay adding up the updates a second time.
  if (needed_whole && !gathers && !updates) return;

  table.Compact(namer);
  for (mlir::OpOperand* use : sparse_uses) {
    Operation* user = use->getOwner();
    auto reduce = mlir::dyn_cast<ir::ReduceOp>(user);
    user->getResult(0).replaceAllUsesWith(
        reduce ? ReduceAll(reduce, table) : UpdateRows(*use, table, namer));
    user->erase();
  }
  if (gathers) {
    ir::Emitter emit(chain.back());
    whole.replaceAllUsesWith(table.Whole(emit, whole));
  }
  table.EraseUnused();
}

struct CompactScattersPass : NamedPass<CompactScattersPass> {
  static constexpr char kName[] = "lithe-compact-scatters";
  static constexpr char kSummary[] =
      "Keeps mostly zero tables as their other rows";

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<kernel::KernelDialect>();
  }

  void runOnOperation() override {
    JoinChains(getOperation());
    llvm::SmallVector<ScatterChain> chains;
    getOperation().walk([&](ir::ScatterOp scatter) {
      auto chain = ChainFrom(scatter);
      if (!chain.empty()) chains.push_back(std::move(chain));
    });
    if (chains.empty()) return;
    ir::SymbolNamer namer(getOperation());
    for (const auto& chain : chains) Compact(chain, namer);
  }
};

}  // namespace
}  // namespace lithe::lowering

std::unique_ptr<mlir::Pass> lithe::CreateCompactScattersPass() {
  return std::make_unique<lowering::CompactScattersPass>();
}
