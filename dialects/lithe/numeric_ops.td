// Numeric ops that no kernel computes by position.

include "dialects/lithe/base.td"

def Lithe_PolygammaOp : Lithe_Op<"polygamma", [Pure, SameOperandsAndResultType,
    Lithe_Costly, Lithe_Movable, Lithe_KeepsApart,
    Lithe_Routine<"polygamma", "getOrder()">,
    Lithe_Verify<[{
      rules.Result(getInput().getType()) &&
      rules.Require(getType().IsFloat(), "takes floats") &&
      rules.Require(getOrder() >= -1, "order must be at least -1")
    }]>]> {
  let summary = "Derivative `order + 1` of log |gamma(x)|, for each element";
  let arguments = (ins Lithe_Tensor:$input, SI64Attr:$order);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat =
      "$input `order` $order attr-dict `:` qualified(type($result))";
}

// An op that runs along each *line* of `input`: the elements that differ only
// on `axis` or, with `splits`, within one row of axis 0.
class Lithe_LineOp<string mnemonic, code parameters, code holds>
    : Lithe_Op<mnemonic, [Pure, Lithe_Costly, Lithe_MovableIf<"!getSplits()">,
        Lithe_KeepsApartIf<
            "!getSplits() && axis != static_cast<int>(getAxis())">,
        Lithe_Routine<mnemonic, "getAxis(), " # parameters>,
        Lithe_Verify<[{
          rules.Axis(getAxis(), getInput()) &&
          (!getSplits() ||
           (rules.Splits(getSplits()) &&
            rules.Require(getAxis() == 0, "splits divide axis 0"))) &&
        }] # holds>]> {
  let results = (outs Lithe_Tensor:$result);
}

// Compiled libraries hold these numbers.
def Lithe_RunningKind : Lithe_Enum<"RunningKind", [
    ["Prod", "prod"], ["LogSumExp", "log_sum_exp"], ["ArgMax", "arg_max"],
    ["ArgMin", "arg_min"]]>;

def Lithe_RunningOp : Lithe_LineOp<"running", "static_cast<int>(getKind())", [{
    rules.Result(getKind() >= RunningKind::kArgMax
        ? getInput().getType().WithElement(
              ::mlir::IntegerType::get(getContext(), 64))
        : getInput().getType()) &&
    rules.Require(getKind() != RunningKind::kLogSumExp || getType().IsFloat(),
                  "log_sum_exp takes floats")
  }]> {
  let summary = "Each element reduces its line up to and including itself";
  let description = [{
    `arg_max` and `arg_min` give the i64 position in the line of the last
    extreme so far, or of the last NaN.
  }];
  let arguments = (ins Lithe_RunningKind:$kind, Lithe_Tensor:$input,
                       Optional<Lithe_Tensor>:$splits, I64Attr:$axis);
  let assemblyFormat =
      Typed<"$kind $input (`within` $splits^)? `axis` $axis">.format;
}

def Lithe_DiscountedSumOp : Lithe_LineOp<"discounted_sum", "getReverse()", [{
    rules.Result(getInput().getType()) && rules.Result(getLinks().getType()) &&
    rules.Require(getType().IsFloat(), "takes floats")
  }]> {
  let summary = "result[i] = input[i] + links[i] * result[i - 1] along a line";
  let description = [{
    With `reverse` it is the transpose of that:
    `result[i] = input[i] + links[i + 1] * result[i + 1]`. The first link of a
    line is never read.
  }];
  let arguments = (ins Lithe_Tensor:$input, Lithe_Tensor:$links,
                       Optional<Lithe_Tensor>:$splits, I64Attr:$axis,
                       UnitAttr:$reverse);
  let assemblyFormat =
      Typed<"$input `by` $links (`within` $splits^)? `axis` $axis">.format;
}

def Lithe_SearchSortedOp : Lithe_Op<"search_sorted", [Pure, Lithe_Costly,
    Lithe_NoGradient, Lithe_Routine<"search_sorted", "getRight()">,
    Lithe_Verify<[{
      rules.Rank("sorted", getSorted(), 1) &&
      rules.Rank("values", getValues(), 1) &&
      rules.SameElement(getSorted(), getValues()) &&
      rules.Splits(getSortedSplits()) && rules.Splits(getValueSplits()) &&
      rules.MayEqual("the number of splits", ShapeOf(getValueSplits())[0],
                     ShapeOf(getSortedSplits())[0]) &&
      rules.Result(getValues().getType().WithElement(
          ::mlir::IntegerType::get(getContext(), 64)))
    }]>]> {
  let summary = "For each value, how many of its row of `sorted` are less";
  let description = [{
    With `right`, how many are not greater. NaN is the largest value. If a row
    is not in order, the result is still between 0 and its length.
  }];
  let arguments = (ins Lithe_Tensor:$sorted, Lithe_Tensor:$sorted_splits,
                       Lithe_Tensor:$values, Lithe_Tensor:$value_splits,
                       UnitAttr:$right);
  let results = (outs Lithe_Tensor:$result);
  let assemblyFormat = Typed<"operands">.format;
}
