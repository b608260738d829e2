// Verifiers of the ops in linalg_ops.td, signal_ops.td and custom_ops.td.

#include "dialects/lithe/verify_rules.h"

namespace lithe::ir {
namespace {

using mlir::LogicalResult;
using mlir::success;
using mlir::Value;

bool IsFloats(const Rules& rules, const char* what, Value x, int min_rank) {
  return rules.Require(TypeOf(x).IsFloat(),
                       llvm::Twine(what) + " must be floats") &&
         rules.MinRank(what, x, min_rank);
}

// The type of `x`, with `dims` in place of its last `count`.
TensorType WithTail(Value x, size_t count, llvm::ArrayRef<Size> dims) {
  Shape shape(ShapeOf(x).drop_back(count));
  llvm::append_range(shape, dims);
  return TypeOf(x).WithShape(shape);
}

Size Rows(Value x) { return ShapeOf(x).take_back(2).front(); }
Size Columns(Value x) { return ShapeOf(x).back(); }

mlir::Type Integer(Value like, unsigned width) {
  return mlir::IntegerType::get(like.getContext(), width);
}

// Whether `x` is a stack like `matrices`, of things with these dims.
bool HasTail(const Rules& rules, const char* what, Value x, Value matrices,
             llvm::ArrayRef<Size> dims, mlir::Type element = {}) {
  const TensorType type = WithTail(matrices, 2, dims);
  return rules.Type(what, x.getType(),
                    element ? type.WithElement(element) : type);
}

bool IsSquare(const Rules& rules, const char* what, Value x) {
  return IsFloats(rules, what, x, 2) &&
         HasTail(rules, what, x, x, {Rows(x), Rows(x)});
}

bool IsSystem(const Rules& rules, Value matrix, Value rhs) {
  return IsSquare(rules, "matrix", matrix) && IsFloats(rules, "rhs", rhs, 2) &&
         HasTail(rules, "rhs", rhs, matrix, {Rows(matrix), Columns(rhs)}) &&
         rules.Result(rhs.getType());
}

// Whether `basis` has `rows`, and columns for a full or a reduced
// factorisation of `input`.
bool IsBasis(const Rules& rules, const char* what, Value basis, Value input,
             const Size& rows) {
  return rules.MinRank(what, basis, 2) &&
         HasTail(rules, what, basis, input,
                 {rows, Columns(basis) == rows
                            ? rows
                            : Size::Min(Rows(input), Columns(input))});
}

Size Bins(const Size& length) { return Size::FloorDiv(length, 2) + 1; }

bool IsSpectrum(const Rules& rules, Value spectrum, Value signal) {
  return IsFloats(rules, "the signal", signal, 1) &&
         rules.Type("the spectrum", spectrum.getType(),
                    WithTail(signal, 1, {Bins(Columns(signal)), 2}));
}

bool IsFraming(const Rules& rules, Value signal, Value starts, Value window) {
  return IsFloats(rules, "window", window, 1) &&
         rules.Rank("window", window, 1) &&
         rules.Rank("the signal", signal, 1) &&
         rules.SameElement(signal, window) &&
         rules.Integers("starts", starts, 64, 1);
}

}  // namespace

LogicalResult CholeskyOp::verify() {
  const Rules rules(*this);
  return success(
      IsSquare(rules, "input", getInput()) &&
      rules.Type("factor", getFactor().getType(), getInput().getType()) &&
      HasTail(rules, "failure", getFailure(), getInput(), {},
              Integer(getInput(), 64)));
}

LogicalResult CholeskyGradOp::verify() {
  const Rules rules(*this);
  return success(IsSystem(rules, getFactor(), getCotangent()) &&
                 rules.Result(getFactor().getType()));
}

LogicalResult TriangularSolveOp::verify() {
  return success(IsSystem(Rules(*this), getMatrix(), getRhs()));
}

LogicalResult LuOp::verify() {
  const Rules rules(*this);
  const Value input = getInput();
  return success(
      IsSquare(rules, "input", input) &&
      rules.Type("factors", getFactors().getType(), input.getType()) &&
      HasTail(rules, "swaps", getSwaps(), input, {Rows(input)},
              Integer(input, 64)) &&
      HasTail(rules, "sign", getSign(), input, {}) &&
      HasTail(rules, "singular", getSingular(), input, {}, Integer(input, 1)));
}

LogicalResult LuSolveOp::verify() {
  const Rules rules(*this);
  const Value matrix = getMatrix();
  return success(
      IsSystem(rules, matrix, getRhs()) &&
      rules.Type("factors", getFactors().getType(), matrix.getType()) &&
      HasTail(rules, "swaps", getSwaps(), matrix, {Rows(matrix)},
              Integer(matrix, 64)));
}

LogicalResult QrOp::verify() {
  const Rules rules(*this);
  const Value input = getInput();
  return success(
      IsFloats(rules, "input", input, 2) &&
      IsBasis(rules, "q", getQ(), input, Rows(input)) &&
      HasTail(rules, "r", getR(), input, {Columns(getQ()), Columns(input)}));
}

LogicalResult EighOp::verify() {
  const Rules rules(*this);
  const Value input = getInput();
  return success(IsSquare(rules, "input", input) &&
                 HasTail(rules, "values", getValues(), input, {Rows(input)}) &&
                 (!getVectors() || rules.Type("vectors", getVectors().getType(),
                                              input.getType())));
}

LogicalResult SvdOp::verify() {
  const Rules rules(*this);
  const Value input = getInput();
  const mlir::ValueRange vectors = getVectors();
  return success(IsFloats(rules, "input", input, 2) &&
                 HasTail(rules, "values", getValues(), input,
                         {Size::Min(Rows(input), Columns(input))}) &&
                 (vectors.empty() ||
                  (rules.Count("vectors", vectors.size(), 2) &&
                   IsBasis(rules, "u", vectors[0], input, Rows(input)) &&
                   IsBasis(rules, "v", vectors[1], input, Columns(input)))));
}

LogicalResult RfftOp::verify() {
  return success(IsSpectrum(Rules(*this), getResult(), getInput()));
}

LogicalResult RfftAdjointOp::verify() {
  return success(IsSpectrum(Rules(*this), getInput(), getResult()));
}

LogicalResult FrameSpectraOp::verify() {
  const Rules rules(*this);
  return success(IsFraming(rules, getSignal(), getStarts(), getWindow()) &&
                 rules.Result(WithTail(
                     getWindow(), 1,
                     {Columns(getStarts()), Bins(Columns(getWindow())), 2})));
}

LogicalResult OverlapAddOp::verify() {
  const Rules rules(*this);
  return success(
      IsFraming(rules, getResult(), getStarts(), getWindow()) &&
      rules.Type("frames", getFrames().getType(),
                 WithTail(getWindow(), 1,
                          {Columns(getStarts()), Columns(getWindow())})));
}

}  // namespace lithe::ir
