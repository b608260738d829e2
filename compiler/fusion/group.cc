#include "compiler/fusion/group.h"

#include "compiler/target/costs.h"
#include "dialects/kernel/fusable.h"
#include "dialects/kernel/route.h"
#include "dialects/kernel/scatters.h"

namespace lithe::fusion {
namespace {

using ir::Size;
using kernel::Route;
using mlir::Operation;
using mlir::Value;

// Keeps the time to compile a kernel, and the depth of its graph, bounded.
constexpr size_t kMaxMembers = 200;
// Each buffer needs a pointer. With far more of them than registers, LLVM's
// allocator takes quadratic time.
constexpr size_t kMaxBuffers = 48;
// An op this cheap may be computed for this many different positions.
constexpr int kCheapCost = 2;
constexpr size_t kMaxCheapAccesses = 4;

// Whether `op` is a small elementwise formula whose broadcasts, of which it has
// some, all give whole rows of `width`.
bool TakesWholeRows(Operation* op, const Size& width) {
  constexpr size_t kMaxOps = 32;
  llvm::SetVector<Operation*> formula;
  formula.insert(op);
  bool broadcasts = false;
  for (size_t i = 0; i < formula.size(); ++i) {
    Operation* next = formula[i];
    if (i == kMaxOps) return broadcasts;
    if (next->hasTrait<ir::Elementwise>()) {
      for (Value operand : next->getOperands()) {
        if (Operation* it = operand.getDefiningOp()) formula.insert(it);
      }
    } else if (kernel::IsFree(next) && !kernel::KeepsPosition(next) &&
               ir::TypeOf(next->getResult(0)).Count() != 1) {
      if (!mlir::isa<ir::BroadcastOp>(next)) return false;
      const Route route = kernel::RouteOf(next, width);
      if (route != Route::kWholeRow && route != Route::kOneElement)
        return false;
      broadcasts |= route == Route::kWholeRow;
    }
  }
  return broadcasts;
}

// The first axis of a row of a map. A last one too short to fill a vector, as
// the channels of one group may be, takes the one before with it if it can.
size_t FirstAxisOfRow(Operation* op) {
  llvm::ArrayRef<Size> shape = ir::ShapeOf(op->getResult(0));
  const Size width = kernel::NaturalWidth(shape);
  const size_t axis = *kernel::FirstColumnAxis(shape, width);
  const bool widens = axis > 1 && width.IsStatic() && width.constant() < 16 &&
                      shape[axis - 1].IsStatic() && shape[axis - 1] != 1 &&
                      op->hasTrait<ir::Elementwise>() &&
                      TakesWholeRows(op, width * shape[axis - 1]);
  return widens ? axis - 1 : axis;
}

// The rows and the width of a kernel that has `op` as its root.
std::pair<Size, Size> DomainOf(Operation* op) {
  llvm::ArrayRef<Size> shape = ir::ShapeOf(op->getResult(0));
  size_t axis = 1;
  if (auto concat = mlir::dyn_cast<ir::ConcatOp>(op)) {
    axis = concat.getAxis();
  } else if (mlir::isa<ir::ReduceOp>(op)) {
    axis = shape.size();
  } else if (!kernel::CombinesRows(op)) {
    axis = FirstAxisOfRow(op);
  }
  return {ir::Product(shape.take_front(axis)),
          ir::Product(shape.drop_front(axis))};
}

bool UpdatesVariable(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation* user) {
    return mlir::isa<ir::AssignVariableOp>(user) ||
           (mlir::isa<kernel::ViewOp>(user) &&
            UpdatesVariable(user->getResult(0)));
  });
}

// An unslice computes its operand for its zeros too, which matters unless they
// are only a margin.
bool Spreads(Operation* op) {
  auto unslice = mlir::dyn_cast<ir::UnsliceOp>(op);
  if (!unslice) return false;
  Size length = ir::ShapeOf(unslice.getInput())[unslice.getAxis()];
  Size margin = ir::ShapeOf(unslice)[unslice.getAxis()] - length;
  return !margin.IsStatic() ||
         ir::ProveAtMost(2 * margin, length) == ir::Truth::kFalse;
}

bool AllOwn(llvm::ArrayRef<Access> accesses) {
  return accesses.size() == 1 && accesses.front().kind == Access::kOwn;
}

bool CanRoute(Operation* op, const Access& access) {
  if (kernel::KeepsPosition(op)) return true;
  if (access.kind == Access::kScattered) return false;
  return mlir::isa<ir::RandomBitsOp>(op) ||
         kernel::RouteOf(op, access.width) != Route::kMisaligned;
}

}  // namespace

Group::Group(Operation* root, int position)
    : root_(root),
      position_(position),
      rows_(DomainOf(root).first),
      is_map_(!kernel::CombinesRows(root)) {
  AddRoot(root);
}

bool Group::IsFull() const {
  // Each member is read once, as an operand or as an output.
  size_t inputs = accesses_.size() - members_.size();
  return members_.size() >= kMaxMembers ||
         inputs + output_widths_.size() >= kMaxBuffers;
}

bool Group::CanAddRoot(Operation* op) const {
  if (!is_map_ || product_ || kernel::CombinesRows(op) ||
      mlir::isa<kernel::ProductOp>(op) || IsFull()) {
    return false;
  }
  auto [rows, width] = DomainOf(op);
  if (rows != rows_) return false;
  // One row is shared among threads by columns, which needs one width.
  if (rows == 1 && (!HasOneWidth(width) || has_concat_)) return false;
  // An update that stands alone can run in place, in the commit.
  return rows * width == 1 ||
         updates_variable_ == UpdatesVariable(op->getResult(0));
}

void Group::AddRoot(Operation* op) {
  Read(op->getResult(0), {Access::kOwn, DomainOf(op).second});
  Absorb(op, /*stored=*/true);
}

bool Group::HasOneWidth(const Size& width) const {
  return llvm::all_of(output_widths_,
                      [&](auto& output) { return output.second == width; });
}

bool Group::CanAbsorbReduce(llvm::ArrayRef<Access> accesses) const {
  if (product_ || !AllOwn(accesses)) return false;
  const Size& width = accesses.front().width;
  return width == 1 || (HasOneWidth(width) && !has_reduce_ && !has_concat_);
}

bool Group::CanAbsorbProduct(kernel::ProductOp product,
                             llvm::ArrayRef<Access> accesses) const {
  // A product can fail, so it must not draw an update out of the commit.
  if (product_ || has_reduce_ || has_concat_ || updates_variable_) return false;
  llvm::ArrayRef<Size> dims = product.getDims();
  return dims.size() == 3 && dims[1] != 1 && AllOwn(accesses) &&
         accesses.front().width == dims[1] && HasOneWidth(dims[1]);
}

bool Group::CanAbsorb(Operation* op, bool stored, bool free) const {
  Value result = op->getResult(0);
  llvm::ArrayRef<Access> accesses = accesses_.at(result);
  if (stored && !AllOwn(accesses)) return false;
  if (free ? members_.size() >= 2 * kMaxMembers : IsFull()) return false;
  if (kernel::CombinesRows(op) || mlir::isa<ir::ConcatOp>(op)) return false;
  if (mlir::isa<ir::ReduceOp>(op)) return CanAbsorbReduce(accesses);
  if (auto product = mlir::dyn_cast<kernel::ProductOp>(op)) {
    return CanAbsorbProduct(product, accesses);
  }
  if (!llvm::all_of(accesses, [&](auto& it) { return CanRoute(op, it); })) {
    return false;
  }
  // Results of another width would keep a product from running the kernel.
  if (stored && product_ && !HasOneWidth(accesses.front().width)) return false;
  if (free || ir::TypeOf(result).Count() == 1) return true;

  bool cheap = op->hasTrait<ir::Elementwise>() &&
               target::ElementwiseCost(op) <= kCheapCost;
  if (accesses.size() > (cheap ? kMaxCheapAccesses : 1)) return false;
  return llvm::all_of(accesses, [&](const Access& access) {
    // If the rows did not line up, the op's own broadcasts could not follow.
    return access.kind <= Access::kMoved &&
           kernel::FirstColumnAxis(ir::ShapeOf(result), access.width);
  });
}

bool Group::CanFollow(Value value, Operation* op) const {
  return kernel::KeepsPosition(op) ||
         llvm::all_of(accesses_.at(value), [&](const Access& access) {
           return CanRoute(op, access) &&
                  kernel::RouteOf(op, access.width) != Route::kScattered;
         });
}

void Group::MakeEachElementARow() {
  rows_ = rows_ * output_widths_.front().second;
  for (auto& [value, width] : output_widths_) width = 1;
  for (auto& [value, accesses] : accesses_) {
    for (Access& access : accesses) {
      // What was read once for each row is now read for each element.
      if (access.kind == Access::kOwn && access.width == 1) {
        access.kind = Access::kRepeated;
      }
      access.width = 1;
    }
  }
}

void Group::Absorb(Operation* op, bool stored) {
  Value result = op->getResult(0);
  if (mlir::isa<ir::ReduceOp>(op)) {
    if (accesses_.at(result).front().width != 1) MakeEachElementARow();
    has_reduce_ = true;
  }
  has_concat_ |= mlir::isa<ir::ConcatOp>(op);
  members_.push_back(op);
  llvm::SmallVector<Access, 1> accesses = accesses_.at(result);
  if (auto product = mlir::dyn_cast<kernel::ProductOp>(op)) {
    product_ = product;
    stored = true;
  }
  if (stored) {
    output_widths_[result] = accesses.front().width;
    updates_variable_ |= UpdatesVariable(result);
  }
  for (const Access& access : accesses) ReadOperands(op, access);
}

void Group::Read(Value value, const Access& access) {
  llvm::SmallVector<Access, 1>& accesses = accesses_[value];
  if (!llvm::is_contained(accesses, access)) accesses.push_back(access);
}

void Group::ReadOperands(Operation* op, const Access& access) {
  auto other = [&](Access::Kind kind, const Size& width) {
    return Access{std::max(kind, access.kind), width, ++paths_};
  };
  if (kernel::KeepsPosition(op)) {
    for (Value operand : op->getOperands()) Read(operand, access);
    return;
  }
  if (auto concat = mlir::dyn_cast<ir::ConcatOp>(op)) {
    for (Value input : concat.getInputs()) {
      Read(input,
           {Access::kOwn,
            ir::Product(ir::ShapeOf(input).drop_front(concat.getAxis()))});
    }
    return;
  }
  if (op->getNumOperands() == 0) return;
  Value input = op->getOperand(0);
  if (mlir::isa<ir::ReduceOp>(op)) {
    return Read(input, {Access::kOwn, ir::ShapeOf(input).back()});
  }
  if (mlir::isa<kernel::ProductOp>(op)) return;
  if (auto scatter = mlir::dyn_cast<ir::ScatterOp>(op)) {
    Read(input, other(Access::kMoved, access.width));
    Read(scatter.getIndices(), other(Access::kRepeated, 1));
    return Read(scatter.getUpdates(),
                other(Access::kMoved, kernel::PieceWidth(scatter)));
  }
  if (mlir::isa<ir::RandomBitsOp>(op)) {
    return Read(input, other(Access::kRepeated, 1));
  }
  if (mlir::isa<kernel::BlockReduceOp>(op)) {
    // A block of single elements is read as part of one long row.
    const Access rows =
        other(Access::kMoved, ir::ShapeOf(input)[access.width == 1 ? 0 : 1]);
    for (Value operand : op->getOperands()) Read(operand, rows);
    return;
  }
  if (kernel::CombinesRows(op)) {
    const Size& width = access.width;
    for (auto [index, operand] : llvm::enumerate(op->getOperands())) {
      // The second operand is splits or indices.
      Read(operand, index == 1 ? other(Access::kRepeated, 1)
                               : other(Access::kMoved, width));
    }
    return;
  }

  Route route = kernel::RouteOf(op, access.width);
  int first =
      *kernel::FirstColumnAxis(ir::ShapeOf(op->getResult(0)), access.width);
  Size width = ir::Product(ir::ShapeOf(input).drop_front(first));
  if (auto gather = mlir::dyn_cast<ir::GatherOp>(op)) {
    Read(gather.getIndices(), route == Route::kScattered && first == 0
                                  ? access
                                  : other(Access::kRepeated, 1));
  }
  if (route == Route::kScattered) {
    return Read(input, other(Access::kScattered, 1));
  }
  bool same_row = llvm::none_of(
      llvm::seq(first), [&](int axis) { return kernel::MovesAxis(op, axis); });
  if (route == Route::kOneElement && same_row && rows_ != 1 &&
      access.kind == Access::kOwn) {
    return Read(input, {Access::kOwn, 1});
  }
  bool repeats =
      (op->hasTrait<ir::Repeats>() && !kernel::Permutes(op)) || Spreads(op);
  Read(input, other(repeats ? Access::kRepeated : Access::kMoved, width));
}

llvm::SmallVector<std::pair<Value, Value>> Group::Build() const {
  llvm::SmallPtrSet<Operation*, 16> inside(members_.begin(), members_.end());
  llvm::SetVector<Value> inputs;
  for (Operation* member : llvm::reverse(members_)) {
    for (Value operand : member->getOperands()) {
      if (!inside.contains(operand.getDefiningOp())) inputs.insert(operand);
    }
  }
  llvm::SmallVector<bool> overwritable;
  for (Value input : inputs) {
    overwritable.push_back(!product_ && AllOwn(accesses_.at(input)));
  }
  // A product reads memory, even if the kernel also computes that value.
  if (product_) inputs.insert_range(product_->getOperands());
  overwritable.resize(inputs.size());

  llvm::SmallVector<Value> outputs;
  ir::Shape widths;
  for (auto& [value, width] : output_widths_) {
    if (value.getDefiningOp() == product_) continue;
    outputs.insert(outputs.begin(), value);
    widths.insert(widths.begin(), width);
  }
  if (product_) {
    outputs.push_back(product_->getResult(0));
    widths.push_back(output_widths_.lookup(outputs.back()));
  }

  mlir::ImplicitLocOpBuilder builder((product_ ? product_ : root_)->getLoc(),
                                     root_);
  auto fused = kernel::FusedOp::create(
      builder, mlir::ValueRange(outputs).getTypes(), inputs.getArrayRef(),
      mlir::ValueRange(), rows_, widths, overwritable);
  mlir::Block* body = builder.createBlock(&fused.getBody());
  mlir::IRMapping arguments;
  for (Value input : inputs) {
    arguments.map(input, body->addArgument(input.getType(), input.getLoc()));
  }
  mlir::IRMapping mapping = arguments;
  for (Operation* member : llvm::reverse(members_)) {
    Operation* copy =
        builder.clone(*member, member == product_ ? arguments : mapping);
    mapping.map(member->getResult(0), copy->getResult(0));
  }
  ir::YieldOp::create(builder, llvm::map_to_vector(outputs, [&](Value output) {
                        return mapping.lookup(output);
                      }));
  return llvm::map_to_vector(
      llvm::zip(outputs, fused.getResults()), [](auto pair) {
        return std::pair<Value, Value>(std::get<0>(pair), std::get<1>(pair));
      });
}

}  // namespace lithe::fusion
