// Verifies the ops of ops.td, each by itself.

#include "dialects/kernel/fusable.h"
#include "dialects/lithe/verify_rules.h"

namespace lithe::kernel {
namespace {

using ir::Rules;
using ir::ShapeOf;
using ir::TypeOf;
using mlir::Operation;
using mlir::success;
using mlir::Value;

// Whether `buffer` has room for exactly the elements of `tensor`.
bool Fits(const Rules& rules, Value tensor, Value buffer) {
  const ir::TensorType held = TensorOf(buffer);
  return rules.Require(held.getElement() == TypeOf(tensor).getElement(),
                       "needs a buffer of the same element type") &&
         rules.MayEqual("size of the buffer", held.Count(),
                        TypeOf(tensor).Count());
}

bool VerifyMembers(const Rules& rules, FusedOp op) {
  int anchors = 0;
  bool reduces = false;
  for (Operation& member : op.getBody().front().without_terminator()) {
    const bool is_product = mlir::isa<ProductOp>(member);
    if (!rules.Require(IsFusable(&member) || is_product,
                       "cannot hold " + member.getName().getStringRef())) {
      return false;
    }
    anchors += is_product || CombinesRows(&member);
    reduces |= mlir::isa<ir::ReduceOp>(member);
  }
  auto product = op.Find<ProductOp>();
  return rules.Require(anchors + reduces <= 1,
                       "has more than one op that decides its loops") &&
         rules.Require(!product || op.Yielded().back() == product.getResult(),
                       "must have its product as the last result");
}

}  // namespace

mlir::LogicalResult FusedOp::verify() {
  const Rules rules(*this);
  mlir::Block& body = getBody().front();
  const size_t results = getNumResults();
  if (!rules.Require(!body.empty() && mlir::isa<ir::YieldOp>(body.back()),
                     "region must end in lithe.yield") ||
      !rules.Require(results > 0, "needs a result") ||
      !rules.Types("block argument", body.getArgumentTypes(),
                   getInputs().getTypes()) ||
      !rules.Types("yielded value", Yielded().getTypes(), getResultTypes()) ||
      !rules.Count("widths", getWidths().size(), results) ||
      !rules.Count("overwritable flags", getOverwritable().size(),
                   getInputs().size()) ||
      !(getBuffers().empty() ||
        rules.Count("buffers", getBuffers().size(), results))) {
    return mlir::failure();
  }
  for (auto [index, result] : llvm::enumerate(getResults())) {
    if (!rules.MayEqual("size of a result", TypeOf(result).Count(),
                        getRows() * getWidths()[index]) ||
        !(getBuffers().empty() || Fits(rules, result, getBuffers()[index]))) {
      return mlir::failure();
    }
  }
  return success(VerifyMembers(rules, *this));
}

mlir::LogicalResult BlockReduceOp::verify() {
  const Rules rules(*this);
  if (!rules.Require(
          !getInputs().empty() && llvm::all_equal(getInputs().getTypes()),
          "needs inputs of one type") ||
      !rules.Rank("input", getInput(), 2) ||
      !rules.Require(ShapeOf(getInput())[1] != 1 ||
                         (getInputs().size() == 1 && !getSpan()),
                     "takes a single column alone, and with no span")) {
    return mlir::failure();
  }
  const ir::Size width = ShapeOf(getInput())[1] * std::ssize(getInputs());
  return success(rules.SameRows("result", getType(),
                                TypeOf(getInput()).WithDim(1, width)));
}

mlir::LogicalResult ChannelWindowsOp::verify() {
  const Rules rules(*this);
  return success(
      rules.Require(!getInputs().empty() && getNumResults() > 0,
                    "needs an input and a result") &&
      rules.Require(TypeOf(getResult(0)).IsFloat(), "needs floats") &&
      rules.SameElement(getInputs().front(), getResult(0)) &&
      rules.Require(getGeometry().size() > 1 && getGeometry().size() % 4 == 1,
                    "needs one number, and four for each space axis"));
}

mlir::LogicalResult ProductOp::verify() {
  const Rules rules(*this);
  const size_t dims = getDims().size();
  // An offset stands in for the one of m, n and k that an operand lacks.
  auto has_matrices = [&] {
    return rules.Count("sizes in the layout of lhs", getLhsLayout().size(),
                       dims) &&
           rules.Count("sizes in the layout of rhs", getRhsLayout().size(),
                       dims) &&
           rules.Count("sizes in the layout of the result",
                       getResultLayout().size(), dims) &&
           rules.Require(getOthers().empty() && !getParameters(),
                         "needs a routine for other operands and parameters");
  };
  auto is_implicit = [&] {
    return rules.Require(
        dims == 3 && getParameters() && !getPacked(),
        "with a routine needs parameters, and has no batch axes or packing");
  };
  auto is_factor = [&](mlir::Value operand, bool is_rounded) {
    return (getRounds() && is_rounded &&
            TypeOf(operand).getElement().isBF16()) ||
           rules.SameElement(operand, getResult());
  };
  return success(rules.Require(getType().IsFloat(), "needs floats") &&
                 rules.Require(!getRounds() || getType().getElement().isF32(),
                               "rounds only f32") &&
                 is_factor(getLhs(), getLhsIsRounded()) &&
                 is_factor(getRhs(), getRhsIsRounded()) &&
                 rules.Require(dims >= 3, "needs the dims m, n and k") &&
                 (getRoutine() ? is_implicit() : has_matrices()) &&
                 rules.MayEqual("size of the result", getType().Count(),
                                ir::Product(getDims().drop_back())) &&
                 rules.Require(!getPacked() || dims == 3,
                               "cannot have batch axes if it is packed"));
}

mlir::LogicalResult PackOp::verify() {
  const Rules rules(*this);
  return success(rules.SameElement(getInput(), getResult()) &&
                 rules.Rank("result", getResult(), 2) &&
                 rules.Count("sizes in the layout", getLayout().size(), 3));
}

mlir::LogicalResult ViewOp::verify() {
  const Rules rules(*this);
  // Whether a view stays inside its input is up to the checks before it.
  return success(rules.SameElement(getInput(), getResult()));
}

mlir::LogicalResult DistinctRowsOp::verify() {
  const Rules rules(*this);
  return success(
      rules.Indices(getIndices()) && rules.Integers("rows", getRows(), 64, 1) &&
      rules.Require(ShapeOf(getRows()) == ShapeOf(getIndices()),
                    "rows must be as long as the indices") &&
      rules.Type("places", getPlaces().getType(), getRows().getType()) &&
      rules.Integers("count", getCount(), 64, 0));
}

mlir::LogicalResult ReuseOp::verify() {
  return success(Rules(*this).Result(BufferType::get(getInput().getType())));
}

mlir::LogicalResult WritableOp::verify() {
  const Rules rules(*this);
  const size_t rank = ShapeOf(getInput()).size();
  if (!rules.Result(BufferType::get(getInput().getType())) ||
      !rules.Require(getStarts().has_value() == getDims().has_value() &&
                         !(getRows() && getStarts()),
                     "takes rows, or the dims and starts of a slice")) {
    return mlir::failure();
  }
  if (getRows()) {
    return success(rules.Indices(getRows()) &&
                   rules.MinRank("input", getInput(), 1));
  }
  return success(!getStarts() ||
                 (rules.Count("starts", getStarts()->size(), rank) &&
                  rules.Count("dims", getDims()->size(), rank)));
}

mlir::LogicalResult ContentsOp::verify() {
  return success(Rules(*this).Result(TensorOf(getBuffer())));
}

mlir::LogicalResult CopyOp::verify() {
  return success(Fits(Rules(*this), getFrom(), getTo()));
}

mlir::LogicalResult CopyToSliceOp::verify() {
  const Rules rules(*this);
  const ir::TensorType whole = TensorOf(getTo());
  return success(
      rules.Require(whole.getElement() == getFrom().getType().getElement(),
                    "needs a buffer of the same element type") &&
      rules.Rank("the slice", getFrom(), whole.Rank()) &&
      rules.Count("starts", getStarts().size(), whole.Rank()));
}

}  // namespace lithe::kernel
