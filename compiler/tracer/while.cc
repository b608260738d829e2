// While: a loop whose trip count, and perhaps whose shapes, the data decides.

#include "absl/strings/str_cat.h"
#include "compiler/tracer/any_traced.h"
#include "compiler/tracer/masked_flow.h"
#include "compiler/tracer/tracer.h"

namespace lithe::internal {
namespace {

// One value of the state. With no changing axis only its (flat) values go round
// the loop, so it keeps its rows. Otherwise all of its leaves do.
class Carried {
 public:
  Carried(OpContext& op, int index, const AnyTraced& first,
          const WhileOptions& options)
      : op_(op), index_(index), first_(first) {
    for (const ChangingAxis& changing : options.changing) {
      if (changing.value != index) continue;
      if (first.is_array()) {
        op.Fail(
            "an array has no changing axis; declare the dims of its "
            "elements kVarying");
        return;
      }
      changing_.push_back(op.GetAxis(changing.axis, first.rank()));
    }
    first_leaves_ = LeavesOf(first);
  }

  const Leaves& first_leaves() const { return first_leaves_; }

  // The types of the leaves, with new symbols for what changes.
  llvm::SmallVector<mlir::Type> FreshTypes() {
    llvm::SmallVector<mlir::Type> types(
        mlir::ValueRange(first_leaves_).getTypes());
    ForEachLeafDim([&](size_t leaf, int dim, int, bool changes) {
      if (!changes) return;
      types[leaf] =
          mlir::cast<ir::TensorType>(types[leaf])
              .WithDim(dim,
                       op_.FreshSymbol(
                           "changing",
                           absl::StrCat("a changing dim of state ", index_)));
    });
    return types;
  }

  // Takes this value's leaves off the front of `leaves`.
  AnyTraced Take(mlir::ValueRange& leaves) const {
    const mlir::ValueRange own = leaves.take_front(first_leaves_.size());
    leaves = leaves.drop_front(own.size());
    if (!changing_.empty()) return FromLeaves(op_.emit(), own);
    return {first_.WithValues(own[0]), first_.fixed_size};
  }

  // The leaves for the next trip.
  Leaves Next(const AnyTraced& next) {
    const std::string what = absl::StrCat("next state ", index_);
    auto hint = [&](int axis) {
      return absl::StrCat("; if it may change, pass {.changing = {{", index_,
                          ", ", axis, "}}}");
    };
    if (changing_.empty() || !SameStructure(next, first_)) {
      return {Conform(op_, next, first_, what, hint).values};
    }
    Leaves leaves = LeavesOf(next);
    ForEachLeafDim([&](size_t leaf, int dim, int axis, bool changes) {
      if (changes) return;
      leaves[leaf] = op_.MatchDim(
          leaves[leaf], dim, ir::ShapeOf(first_leaves_[leaf])[dim],
          absl::StrCat("axis ", axis, " of ", what,
                       " must be {s1}, but is {s0}", EscapeBraces(hint(axis))));
    });
    return leaves;
  }

 private:
  Leaves LeavesOf(const AnyTraced& value) const {
    return changing_.empty() ? Leaves{value.values}
                             : ToLeaves(op_.emit(), value);
  }

  // Visits each dim of each leaf, with the value's axis that it stands for.
  // Totals and splits always change.
  void ForEachLeafDim(
      llvm::function_ref<void(size_t leaf, int dim, int axis, bool changes)>
          visit) const {
    if (changing_.empty()) return;
    int axis = 0;
    for (auto [leaf, value] : llvm::enumerate(first_leaves_)) {
      if (IsSplitsLeaf(leaf)) {
        visit(leaf, 0, axis, true);
        continue;
      }
      const bool is_carrier = leaf + 1 < first_leaves_.size();
      for (int dim = 0; dim < ir::TypeOf(value).Rank() - is_carrier; ++dim) {
        visit(leaf, dim, axis,
              (leaf > 0 && dim == 0) || llvm::is_contained(changing_, axis));
        ++axis;
      }
    }
  }

  OpContext& op_;
  int index_;
  AnyTraced first_;
  llvm::SmallVector<int> changing_;
  Leaves first_leaves_;
};

using State = llvm::SmallVector<Carried, 2>;

llvm::SmallVector<mlir::Type> FreshTypes(State& state) {
  llvm::SmallVector<mlir::Type> types;
  for (Carried& value : state) types.append(value.FreshTypes());
  return types;
}

Flat Handles(OpContext& op, const State& state, mlir::ValueRange leaves) {
  Flat values;
  for (const Carried& value : state) {
    values.push_back(AnyResult(op, value.Take(leaves)));
  }
  return values;
}

mlir::Value OnlyCondition(OpContext& op, const Flat& returned) {
  if (returned.size() != 1 || !std::holds_alternative<Expr>(returned[0])) {
    return op.Fail("the condition must return one bool scalar");
  }
  return GetCondition(op, std::get<Expr>(returned[0]));
}

}  // namespace

Flat TraceBareWhile(const Flat& first, const FlatBody& condition,
                    const FlatBody& body, const WhileOptions& options,
                    Location loc) {
  const Flat first_condition = condition(first);
  OpContext op("While", loc);
  const AnyTracedList values = GetAll(op, first);
  mlir::Value enter = OnlyCondition(op, first_condition);
  for (const ChangingAxis& changing : options.changing) {
    if (changing.value >= 0 && changing.value < std::ssize(first)) continue;
    op.Fail(absl::StrCat("`changing` names value ", changing.value,
                         ", but the state has ", first.size()));
  }
  if (!op.ok()) return {};
  State state;
  Leaves inits;
  for (auto [i, value] : llvm::enumerate(values)) {
    inits.append(state.emplace_back(op, i, value, options).first_leaves());
  }
  if (!op.ok()) return {};

  Tracer::Region region(op);
  for (mlir::Type type : FreshTypes(state)) {
    region.block()->addArgument(type, op.emit().getLoc());
  }
  const AnyTracedList next =
      GetAll(op, body(Handles(op, state, region.block()->getArguments())));
  if (!CheckStateCount(op, next.size(), state.size())) return {};
  Leaves yielded;
  for (auto [carried, value] : llvm::zip_equal(state, next)) {
    yielded.append(carried.Next(value));
    if (!op.ok()) return {};
  }
  mlir::Value again = OnlyCondition(op, condition(Handles(op, state, yielded)));
  if (!op.ok()) return {};
  yielded.insert(yielded.begin(), again);
  region.Close();

  auto loop = ir::WhileOp::create(op.emit(), FreshTypes(state), enter, inits);
  region.MoveTo(loop.getBody(), yielded);
  return Handles(op, state, loop.getResults());
}

}  // namespace lithe::internal
