// Einsum, as transposes and reshapes around one product for each pair.

#include <map>

#include "compiler/masks/rules.h"
#include "compiler/ops/operands.h"
#include "compiler/ops/rows.h"
#include "compiler/tracer/precision.h"
#include "lithe/ops.h"
#include "llvm/ADT/StringExtras.h"

namespace lithe {
namespace {

using internal::Describe;
using internal::Elements;
using internal::Iota;
using internal::Join;
using internal::kMapOrPad;
using internal::Levels;
using internal::MultiplyMatrices;
using internal::Named;
using internal::OpContext;
using internal::Term;
using internal::Traced;
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using mlir::Value;

// A letter for each axis. The axes of "..." get labels below ' ', counted from
// the last, and the leading axes of ragged operands become kFlatLabel.
using Labels = std::string;
constexpr char kFlatLabel = '#';
constexpr int kMostUnnamedAxes = ' ' - 1;

struct Equation {
  llvm::SmallVector<Labels> inputs;
  Labels output;
};

bool Has(const Labels& labels, char label) {
  return labels.find(label) != Labels::npos;
}

// Those of `labels` that are, or are not, among `others`.
Labels Filter(const Labels& labels, const Labels& others, bool among) {
  Labels result;
  for (char label : labels) {
    if (Has(others, label) == among) result += label;
  }
  return result;
}

// Null unless `text` is letters around at most one "...".
std::optional<Labels> Expand(llvm::StringRef text, int unnamed) {
  auto [before, after] = text.split("...");
  if (!llvm::all_of(before.str() + after.str(), llvm::isAlpha)) return {};
  Labels labels = before.str();
  for (int axis = unnamed; axis > 0; --axis) labels += static_cast<char>(axis);
  return labels + after.str();
}

Equation Parse(OpContext& op, std::string text,
               llvm::ArrayRef<Named> operands) {
  std::string quoted = "the equation \"" + text + "\"";
  std::string malformed = quoted + " must look like \"ij,jk->ik\"";
  std::erase(text, ' ');
  auto [left, right] = llvm::StringRef(text).split("->");
  llvm::SmallVector<llvm::StringRef> terms;
  left.split(terms, ',');
  if (terms.size() != operands.size()) {
    return op.Fail(quoted + " has " + std::to_string(terms.size()) +
                   " operands, but " + std::to_string(operands.size()) +
                   " are given");
  }

  Equation equation;
  Labels all;
  int most_unnamed = 0;
  for (auto [term, operand] : llvm::zip(terms, operands)) {
    int spare = operand.value.rank() - (std::ssize(term) - 3);
    int unnamed =
        term.contains("...") ? std::clamp(spare, 0, kMostUnnamedAxes) : 0;
    std::optional<Labels> labels = Expand(term, unnamed);
    if (!labels) return op.Fail(malformed);
    if (std::ssize(*labels) != operand.value.rank()) {
      return op.Fail("\"" + term.str() +
                     "\" needs a letter for each axis, but " +
                     Describe(operand));
    }
    most_unnamed = std::max(most_unnamed, unnamed);
    equation.inputs.push_back(*labels);
    all += *labels;
  }

  std::string result = right.str();
  if (!llvm::StringRef(text).contains("->")) {
    for (char label : all) {
      if (llvm::isAlpha(label) && llvm::count(all, label) == 1) result += label;
    }
    llvm::sort(result);
    result.insert(0, "...");
  }
  std::optional<Labels> output = Expand(
      result, llvm::StringRef(result).contains("...") ? most_unnamed : 0);
  if (!output) return op.Fail(malformed);
  for (char label : *output) {
    if (Has(all, label) && llvm::count(*output, label) == 1) continue;
    return op.Fail("in " + quoted + ", '" + label +
                   "' must be in an operand, and once in the result");
  }
  equation.output = *output;
  return equation;
}

// Gives the leading axes of the ragged operands one label, and returns their
// rows.
Levels FlattenRagged(OpContext& op, Equation& equation,
                     llvm::MutableArrayRef<Named> operands) {
  Named* first = llvm::find_if(
      operands, [](const Named& each) { return each.value.is_ragged(); });
  if (!op.ok() || first == operands.end()) return {};
  Labels leading = equation.inputs[first - operands.begin()].substr(
      0, first->value.flat_axis() + 1);
  auto flatten = [&](Labels& labels, bool ragged) {
    if (ragged && !labels.starts_with(leading)) return false;
    if (ragged) labels.replace(0, leading.size(), 1, kFlatLabel);
    return Filter(labels, leading, true).empty();
  };
  bool fits = flatten(equation.output, true);
  for (auto [labels, operand] : llvm::zip(equation.inputs, operands)) {
    Traced& value = operand.value;
    fits = fits && flatten(labels, value.is_ragged());
    if (!fits || !value.is_ragged()) continue;
    fits = SameRaggedAxes(value.ragged, first->value.ragged);
    if (!fits) continue;
    value = op.MatchRows(value, first->value.ragged,
                         first->role + " and " + operand.role);
    if (!op.ok()) return {};
  }
  if (fits) return first->value.ragged;
  return op.Fail(
      "the axes up to the last ragged one must lead every ragged operand and "
      "the result, and be nowhere else: " +
      Describe(*first) + "; " + kMapOrPad);
}

// A dense value with distinct labels.
struct Factor {
  Value value;
  Labels labels;

  Shape Dims(const Labels& some) const {
    Shape dims;
    for (char label : some) dims.push_back(ShapeOf(value)[labels.find(label)]);
    return dims;
  }
  Value InOrder(ir::Emitter& emit, const Labels& order) const {
    llvm::SmallVector<int64_t> permutation;
    for (char label : order) permutation.push_back(labels.find(label));
    return emit.Transpose(value, permutation);
  }
  Factor SumAllBut(ir::Emitter& emit, const Labels& needed) const {
    llvm::SmallVector<int64_t> axes;
    for (char label : Filter(labels, needed, false)) {
      axes.push_back(labels.find(label));
    }
    Labels kept = Filter(labels, needed, true);
    return {
        emit.Reshape(emit.Reduce(ir::Reduction::kSum, value, axes), Dims(kept)),
        kept};
  }
};

// Checks the dims of an operand, drops those that broadcast, and takes the
// diagonal of each repeated label.
Factor MakeFactor(OpContext& op, const Named& operand, const Labels& labels,
                  const std::map<char, Size>& dims) {
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  Factor factor{operand.value.values, ""};
  Shape shape;
  for (auto [axis, label] : llvm::enumerate(labels)) {
    const Size& dim = dims.at(label);
    if (ShapeOf(factor.value)[axis] == 1 && dim != 1) continue;
    std::string name = llvm::isAlpha(label) ? std::string(1, label) : "...";
    factor.value =
        op.MatchDim(factor.value, axis, dim,
                    "'" + name + "' is {s1} elsewhere, but {s0} where " +
                        Describe(operand));
    if (!op.ok()) return {};
    if (Has(factor.labels, label)) {
      Term all(emit, factor.value);
      Term diagonal = Iota(emit, all.shape(), axis)
                          .Equals(Iota(emit, all.shape(), labels.find(label)));
      factor.value = emit.Reduce(ir::Reduction::kSum, Where(diagonal, all, 0),
                                 {static_cast<int64_t>(axis)});
      continue;
    }
    factor.labels += label;
    shape.push_back(dim);
  }
  factor.value = emit.Reshape(factor.value, shape);
  return factor;
}

Factor Contract(ir::Emitter& emit, Factor lhs, Factor rhs,
                const Labels& needed) {
  lhs = lhs.SumAllBut(emit, needed + rhs.labels);
  rhs = rhs.SumAllBut(emit, needed + lhs.labels);
  Labels shared = Filter(lhs.labels, rhs.labels, true);
  Labels batch = Filter(shared, needed, true);
  Labels inner = Filter(shared, needed, false);
  Labels rows = Filter(lhs.labels, shared, false);
  Labels columns = Filter(rhs.labels, shared, false);
  Shape batch_dims = lhs.Dims(batch);
  Shape result = Join(lhs.Dims(batch + rows), rhs.Dims(columns));

  // Outer and inner products are loops that fuse with their neighbours.
  if (rows.empty() && columns.empty()) {
    Factor products{emit.Mul(lhs.value, rhs.InOrder(emit, lhs.labels)),
                    lhs.labels};
    return products.SumAllBut(emit, needed);
  }
  Value left = lhs.InOrder(emit, batch + rows + inner);
  Value right = rhs.InOrder(emit, batch + inner + columns);
  if (inner.empty()) {
    left = emit.Reshape(left, Join(ShapeOf(left), Shape(columns.size(), 1)));
    right = emit.Reshape(right, Join(Join(batch_dims, Shape(rows.size(), 1)),
                                     rhs.Dims(columns)));
    return {Term(emit, emit.Broadcast(left, result)) * right,
            batch + rows + columns};
  }
  Size k = ir::Product(lhs.Dims(inner));
  left = emit.Reshape(left, Join(batch_dims, {ir::Product(lhs.Dims(rows)), k}));
  right = emit.Reshape(right,
                       Join(batch_dims, {k, ir::Product(rhs.Dims(columns))}));
  return {emit.Reshape(MultiplyMatrices(emit, left, right), result),
          batch + rows + columns};
}

}  // namespace

Expr Einsum(std::string_view equation, const std::vector<Expr>& operands,
            Location loc) {
  OpContext op("Einsum", loc);
  auto inputs = GetOperandList(op, operands, "operand", Elements::kNumbers);
  if (!op.ok()) return {};
  Equation parsed = Parse(op, std::string(equation), inputs);
  if (op.ok() && masked::AnyHasMask(operands))
    return masked::Einsum(equation, operands,
                          {parsed.inputs.begin(), parsed.inputs.end()},
                          parsed.output);
  Levels levels = FlattenRagged(op, parsed, inputs);
  if (!op.ok()) return {};

  std::map<char, Size> dims;
  for (auto [labels, input] : llvm::zip(parsed.inputs, inputs)) {
    for (auto [label, dim] : llvm::zip(labels, ShapeOf(input.value.values))) {
      Size& known = dims.try_emplace(label, dim).first->second;
      if (dim != 1 && (known == 1 || (dim.IsStatic() && !known.IsStatic()))) {
        known = dim;
      }
    }
  }

  ir::Emitter& emit = op.emit();
  const internal::UserProducts products(op);
  Factor product = MakeFactor(op, inputs[0], parsed.inputs[0], dims);
  for (size_t next = 1; next < inputs.size(); ++next) {
    Factor factor = MakeFactor(op, inputs[next], parsed.inputs[next], dims);
    if (!op.ok()) return {};
    Labels needed =
        parsed.output +
        llvm::join(llvm::ArrayRef(parsed.inputs).drop_front(next + 1), "");
    product = Contract(emit, product, factor, needed);
  }
  if (!op.ok()) return {};
  return op.Result(
      {product.SumAllBut(emit, parsed.output).InOrder(emit, parsed.output),
       levels});
}

}  // namespace lithe
