// Regions that run at most once: Cond and Recompute.

#include <memory>

#include "absl/strings/str_cat.h"
#include "compiler/tracer/any_traced.h"
#include "compiler/tracer/masked_flow.h"
#include "compiler/tracer/tracer.h"
#include "lithe/gradients.h"

namespace lithe::internal {
namespace {

// A region that has been traced and closed.
struct Branch {
  Branch(OpContext& op, const std::function<Flat()>& body) : region(op) {
    results = GetAll(op, body());
    for (const AnyTraced& result : results) {
      if (op.ok()) leaves.push_back(ToLeaves(op.emit(), result));
    }
    region.Close();
  }

  Tracer::Region region;
  AnyTracedList results;
  llvm::SmallVector<Leaves, 2> leaves;
  llvm::SmallVector<mlir::Value> yielded;
};

// Finds result types that fit whichever of two branches runs. The two may be
// the same one.
class Join {
 public:
  Join(OpContext& op, Branch& first, Branch& second)
      : op_(op), first_(first), second_(second) {
    for (size_t i = 0; i < first.results.size(); ++i) {
      for (size_t leaf = 0; leaf < first.leaves[i].size(); ++leaf) {
        AddLeaf(i, leaf);
      }
    }
  }

  llvm::ArrayRef<mlir::Type> types() const { return types_; }

  Flat Results(mlir::ValueRange results) {
    Flat values;
    const Source* source = sources_.begin();
    for (auto [like, inner] : llvm::zip_equal(first_.results, first_.leaves)) {
      Leaves leaves;
      while (leaves.size() < inner.size()) {
        leaves.push_back(Leaf(*source++, results));
      }
      AnyTraced value = FromLeaves(op_.emit(), leaves);
      if (like.fixed_size && op_.tracer().InScope(*like.fixed_size)) {
        value.fixed_size = like.fixed_size;
      }
      values.push_back(AnyResult(op_, value));
    }
    return values;
  }

 private:
  // A value from before the branches, or else a result of the op.
  struct Source {
    mlir::Value outside;
    size_t result = 0;
    // Where both branches make two dims equal, they share a symbol.
    std::optional<ir::Shape> shape;
  };

  struct JoinedDim {
    ir::Size first;
    ir::Size second;
    ir::Size joined;
  };

  mlir::Value Leaf(const Source& source, mlir::ValueRange results) {
    if (source.outside) return source.outside;
    mlir::Value result = results[source.result];
    return source.shape ? op_.emit().Reshape(result, *source.shape) : result;
  }

  bool IsKnown(const ir::Size& a, const ir::Size& b) {
    return a == b && op_.tracer().InScope(a);
  }

  void AddLeaf(size_t index, size_t leaf) {
    mlir::Value a = first_.leaves[index][leaf];
    mlir::Value b = second_.leaves[index][leaf];
    if (IsSplitsLeaf(leaf) && a == b &&
        a.getParentBlock() != first_.region.block()) {
      sources_.push_back({.outside = a});
      return;
    }
    sources_.push_back({.result = types_.size()});
    if (first_.results[index].is_array()) {
      types_.push_back(JoinArrays(first_.results[index].tensor_type(),
                                  second_.results[index].tensor_type()));
    } else {
      types_.push_back(JoinTensors(ir::TypeOf(a), ir::TypeOf(b), index,
                                   sources_.back().shape.emplace()));
    }
    Yield(first_, a);
    if (&second_ != &first_) Yield(second_, b);
  }

  mlir::Type JoinArrays(ir::TensorType a, ir::TensorType b) {
    for (auto [axis, dim] : llvm::enumerate(b.getShape())) {
      if (!IsKnown(a.getShape()[axis], dim)) {
        a = a.WithDim(axis, ir::Size::Varying());
      }
    }
    return ir::ArrayType::get(a);
  }

  mlir::Type JoinTensors(ir::TensorType a, ir::TensorType b, size_t index,
                         ir::Shape& shared) {
    ir::Shape bound;
    for (auto [lhs, rhs] : llvm::zip_equal(a.getShape(), b.getShape())) {
      bound.push_back(
          IsKnown(lhs, rhs)
              ? lhs
              : op_.FreshSymbol("joined",
                                absl::StrCat("a dim of result ", index)));
      dims_.push_back({lhs, rhs, bound.back()});
      shared.push_back(llvm::find_if(dims_, [&](const JoinedDim& dim) {
                         return dim.first == lhs && dim.second == rhs;
                       })->joined);
    }
    return a.WithShape(bound);
  }

  void Yield(Branch& branch, mlir::Value leaf) {
    if (mlir::isa<ir::ArrayType>(leaf.getType()) &&
        leaf.getType() != types_.back()) {
      ir::Emitter& emit = op_.emit();
      const mlir::OpBuilder::InsertionGuard guard(emit);
      emit.setInsertionPointToEnd(branch.region.block());
      leaf = Identity(emit, leaf, types_.back());
    }
    branch.yielded.push_back(leaf);
  }

  OpContext& op_;
  Branch& first_;
  Branch& second_;
  llvm::SmallVector<mlir::Type> types_;
  llvm::SmallVector<Source, 4> sources_;
  llvm::SmallVector<JoinedDim, 4> dims_;
};

}  // namespace

Flat TraceBareCond(const Operand& condition,
                   const std::function<Flat()>& on_true,
                   const std::function<Flat()>& on_false) {
  OpContext op("Cond", condition.location());
  mlir::Value flag = GetCondition(op, condition);
  if (!op.ok()) return SkipBody(on_true);
  Branch first(op, on_true);
  Branch second(op, on_false);
  if (!op.ok()) return {};
  for (auto [i, a, b] : llvm::enumerate(first.results, second.results)) {
    if (SameStructure(a, b)) continue;
    return op.Fail(absl::StrCat("result ", i, " is ", Describe(a),
                                " in the true branch, but ", Describe(b),
                                " in the false branch"));
  }
  Join join(op, first, second);
  auto cond = ir::CondOp::create(op.emit(), join.types(), flag);
  first.region.MoveTo(cond.getThenRegion(), first.yielded);
  second.region.MoveTo(cond.getElseRegion(), second.yielded);
  return join.Results(cond.getResults());
}

Flat TraceBareRecompute(const std::function<Flat()>& body, Location loc) {
  OpContext op("Recompute", loc);
  if (!op.ok()) return SkipBody(body);
  Branch only(op, body);
  if (!op.ok()) return {};
  Join join(op, only, only);
  auto recompute = ir::RecomputeOp::create(op.emit(), join.types());
  only.region.MoveTo(recompute.getBody(), only.yielded);
  return join.Results(recompute.getResults());
}

}  // namespace lithe::internal
