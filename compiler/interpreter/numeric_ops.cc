// Interprets the ops of numeric_ops.td.

#include <algorithm>
#include <cmath>

#include "compiler/interpreter/lines.h"
#include "compiler/interpreter/rules.h"
#include "compiler/interpreter/scalar.h"
#include "runtime/routines/polygamma.h"

namespace lithe::interpreter {
namespace {

using ir::RunningKind;

double LogAddExp(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  const double high = std::max(a, b);
  if (std::isinf(high)) return high;
  return high + std::log1p(std::exp(std::min(a, b) - high));
}

void RunLine(RunningKind kind, const Tensor& input, const Tensor& result,
             llvm::ArrayRef<int64_t> places) {
  const Element element = input.element;
  const ir::Predicate reaches =
      kind == RunningKind::kArgMax ? ir::Predicate::kGe : ir::Predicate::kLe;
  Cell so_far = {};
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    const Cell x = input.cells()[places[i]];
    if (kind == RunningKind::kProd) {
      so_far = i == 0 ? x : Apply(ir::BinaryKind::kMul, element, so_far, x);
    } else if (kind == RunningKind::kLogSumExp) {
      so_far.real = i == 0 ? x.real : LogAddExp(so_far.real, x.real);
    } else if (Compare(ir::Predicate::kNe, element, x, x) ||
               Compare(reaches, element, x,
                       input.cells()[places[so_far.integer]])) {
      so_far.integer = i;
    }
    result.cells()[places[i]] = Narrow(result.element, so_far);
  }
}

const char* Running(ir::RunningOp op, const Step& step) {
  return ForEachLine(step.result().dims, op.getAxis(),
                     op.getSplits() ? &step.operands[1] : nullptr,
                     [&](llvm::ArrayRef<int64_t> places) {
                       RunLine(op.getKind(), step.operands[0], step.result(),
                               places);
                     });
}

const char* DiscountedSum(ir::DiscountedSumOp op, const Step& step) {
  auto sum_line = [&](llvm::ArrayRef<int64_t> places) {
    double sum = 0;
    for (size_t done = 0; done < places.size(); ++done) {
      const size_t i = op.getReverse() ? places.size() - 1 - done : done;
      if (done > 0) {
        sum *= step.operands[1].cells()[places[i + op.getReverse()]].real;
      }
      sum += step.operands[0].cells()[places[i]].real;
      step.result().cells()[places[i]] =
          Narrow(step.result().element, {.real = sum});
    }
  };
  return ForEachLine(step.result().dims, op.getAxis(),
                     op.getSplits() ? &step.operands[2] : nullptr, sum_line);
}

const char* SearchSorted(ir::SearchSortedOp op, const Step& step) {
  const Tensor& sorted = step.operands[0];
  const Tensor& starts = step.operands[1];
  const Tensor& values = step.operands[2];
  const Tensor& splits = step.operands[3];
  if (!Divides(starts, sorted.count()) || !Divides(splits, values.count())) {
    return "the splits do not divide their axis";
  }
  for (int64_t row = 0; row + 1 < splits.count(); ++row) {
    const Cell* begin = sorted.cells() + starts.cells()[row].integer;
    const Cell* end = sorted.cells() + starts.cells()[row + 1].integer;
    for (int64_t i = splits.cells()[row].integer;
         i < splits.cells()[row + 1].integer; ++i) {
      const Cell value = values.cells()[i];
      auto goes_before = [&](Cell x) {
        return op.getRight() ? !SortsBefore(sorted.element, value, x)
                             : SortsBefore(sorted.element, x, value);
      };
      step.result().cells()[i].integer =
          std::partition_point(begin, end, goes_before) - begin;
    }
  }
  return nullptr;
}

void Polygamma(ir::PolygammaOp op, const Step& step) {
  const int order = static_cast<int>(op.getOrder());
  Generate(step.result(), [&](int64_t i) -> Cell {
    return {.real = core::PolygammaOf(order, step.operands[0].cells()[i].real)};
  });
}

}  // namespace

void AddNumericOps(RuleTable& rules) {
  rules.Add(Polygamma);
  rules.Add(Running);
  rules.Add(DiscountedSum);
  rules.Add(SearchSorted);
}

}  // namespace lithe::interpreter
