// Other dims may equal the number of rows by chance, so types cannot say which
// values have rows. This follows them from the state, puts the symbol in a copy
// of the loop, and keeps the copy if IndependentRows accepts it.

#include "compiler/scheduling/static_rows.h"

#include "compiler/scheduling/row_blocks.h"
#include "dialects/lithe/emitter.h"
#include "dialects/lithe/queries.h"

namespace lithe::scheduling {
namespace {

using ir::Size;
using mlir::Operation;
using mlir::Value;

// The runtime makes no two blocks of fewer rows.
constexpr int64_t kMinRows = 16;

// The values that have rows if the state, sequences and outputs do.
class RowValues {
 public:
  explicit RowValues(ir::ScanOp scan) {
    scan.getBody().walk([&](Operation* op) { Connect(op); });
    found_.insert_range(scan.getBody().getArguments());
    found_.insert_range(ir::Yielded(scan.getBody()));
    for (size_t next = 0; next < found_.size(); ++next) {
      found_.insert_range(implied_.lookup(found_[next]));
    }
  }

  const llvm::SetVector<Value>& found() const { return found_; }

 private:
  void Join(Value a, Value b) {
    implied_[a].push_back(b);
    implied_[b].push_back(a);
  }

  void Connect(Operation* op) {
    if (auto fused = mlir::dyn_cast<kernel::FusedOp>(op)) {
      for (auto [input, argument] :
           llvm::zip(fused.getInputs(), fused.getBody().getArguments())) {
        Join(input, argument);
      }
      for (auto [value, result] :
           llvm::zip(fused.Yielded(), fused.getResults())) {
        Join(value, result);
        Join(result, fused.getResult(0));
      }
    } else if (auto product = mlir::dyn_cast<kernel::ProductOp>(op)) {
      Join(product.getLhs(), product);
    } else if (auto broadcast = mlir::dyn_cast<ir::BroadcastOp>(op)) {
      const Value input = broadcast.getInput();
      implied_[input].push_back(broadcast);
      // Unless it repeats one row.
      if (RowAxis(input) == RowAxis(broadcast)) {
        implied_[broadcast].push_back(input);
      }
    } else {
      for (Value result : op->getResults()) {
        for (Value operand : op->getOperands()) Join(operand, result);
      }
    }
  }

  llvm::DenseMap<Value, llvm::SmallVector<Value, 2>> implied_;
  llvm::SetVector<Value> found_;
};

// Puts `rows` for `count` in the body of `scan`, and returns whether it could.
bool NameInBody(ir::ScanOp scan, int64_t count, const Size& rows) {
  const RowValues values(scan);
  for (Value value : values.found()) {
    std::optional<int> axis = RowAxis(value);
    if (!axis || ir::ShapeOf(value)[*axis] != count ||
        !scan.getBody().isAncestor(value.getParentRegion())) {
      return false;
    }
    value.setType(ir::TypeOf(value).WithDim(*axis, rows));
  }
  bool divides = true;
  auto name = [&](const Size& size) {
    std::optional<Size> each = Size::DivideExactly(size, count);
    divides &= each.has_value();
    return each.value_or(1) * rows;
  };
  for (auto fused : scan.getBody().getOps<kernel::FusedOp>()) {
    if (!values.found().contains(fused.getResult(0))) continue;
    if (fused.getRows() == 1) {
      fused.setWidths(llvm::map_to_vector(fused.getWidths(), name));
    } else {
      fused.setRows(name(fused.getRows()));
    }
    auto product = fused.Find<kernel::ProductOp>();
    if (!product) continue;
    ir::Shape dims(product.getDims());
    dims.front() = name(dims.front());
    product.setDims(dims);
  }
  return divides;
}

// Gives the operands and results of `named` the types that its body needs, and
// puts it in the place of `scan`.
void Replace(ir::ScanOp scan, ir::ScanOp named, int64_t count,
             const Size& rows) {
  ir::Emitter emit(named);
  const auto scalar = ir::TensorType::get({}, emit.getI64Type());
  const auto value = mlir::DenseElementsAttr::get(
      mlir::RankedTensorType::get({}, emit.getI64Type()), count);
  emit.BindSize(ir::ConstantOp::create(emit, scalar, value), rows);

  auto whole_of = [&](Value block, size_t index) {
    const ir::TensorType type = ir::TypeOf(block);
    if (index < scan.getInits().size()) return type;
    return type.WithDim(0, scan.getTrips() * type.getShape().front());
  };
  for (mlir::BlockArgument block : named.getBody().getArguments()) {
    mlir::OpOperand& use = named->getOpOperand(block.getArgNumber());
    use.set(kernel::ViewOp::create(emit, whole_of(block, block.getArgNumber()),
                                   use.get(), Size(0)));
  }
  emit.setInsertionPointAfter(named);
  for (auto [index, old, result, block] :
       llvm::enumerate(scan.getResults(), named.getResults(),
                       ir::Yielded(named.getBody()))) {
    result.setType(whole_of(block, index));
    old.replaceAllUsesWith(
        kernel::ViewOp::create(emit, old.getType(), result, Size(0)));
  }
  scan.erase();
}

}  // namespace

ir::ScanOp NameStaticRows(ir::ScanOp scan, ir::SymbolNamer& namer) {
  const std::optional<Size> count = CountOfRows(scan);
  if (!count || !count->IsStatic() || count->constant() < kMinRows) return scan;
  const Size rows = namer.Fresh("rows");
  auto named = mlir::cast<ir::ScanOp>(mlir::OpBuilder(scan).clone(*scan));
  if (!NameInBody(named, count->constant(), rows) || !KeepsRows(named, rows)) {
    named.erase();
    return scan;
  }
  Replace(scan, named, count->constant(), rows);
  return named;
}

}  // namespace lithe::scheduling
