// Interprets the ops of tensor_ops.td, as plain loops.

#include "compiler/interpreter/tensor_ops.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/interpreter/evaluator.h"
#include "compiler/interpreter/factors.h"
#include "compiler/interpreter/random_bits.h"
#include "compiler/interpreter/scalar.h"
#include "lithe/status_macros.h"

namespace lithe::interpreter {
namespace {

constexpr char kOutOfRange[] = "an index is out of range";
constexpr char kBadSplits[] = "the splits do not divide their axis";

// Row-major strides, with 0 for a dim of 1 so that it can be stretched.
Dims StridesOf(const Dims& dims) {
  Dims strides(dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    strides[axis] = dims[axis] == 1 ? 0 : AroundAxis(dims, axis).inner;
  }
  return strides;
}

// Calls `visit(position, offset)` for each index of `dims` in row-major order,
// with the offset that `strides` give it.
template <typename Visit>
void ForEachIndex(const Dims& dims, const Dims& strides, Visit visit) {
  const int64_t count = Count(dims);
  const int64_t width = dims.empty() ? 1 : dims.back();
  const int64_t step = dims.empty() ? 0 : strides.back();
  for (int64_t first = 0; first < count; first += width) {
    int64_t offset = 0;
    int64_t rest = first;
    for (size_t axis = dims.size(); axis-- > 0; rest /= dims[axis]) {
      offset += rest % dims[axis] * strides[axis];
    }
    for (int64_t i = 0; i < width; ++i) visit(first + i, offset + i * step);
  }
}

void CopyStrided(const Tensor& input, const Dims& strides,
                 const Tensor& result) {
  const Cell* from = input.cells();
  Cell* to = result.cells();
  ForEachIndex(result.dims, strides, [&](int64_t position, int64_t offset) {
    to[position] = from[offset];
  });
}

void Fill(const Tensor& result, Cell value) {
  std::fill_n(result.cells(), result.count(), value);
}

void NarrowAll(const Tensor& result) {
  const Cell* cells = result.cells();
  Generate(result, [&](int64_t i) { return cells[i]; });
}

void Constant(ir::ConstantOp op, const Tensor& result) {
  auto value = mlir::cast<mlir::DenseElementsAttr>(op.getValue());
  if (IsFloat(result.element)) {
    auto next = value.value_begin<llvm::APFloat>();
    Generate(result, [&](int64_t i) {
      return Cell{.real = (*(next + i)).convertToDouble()};
    });
    return;
  }
  auto next = value.value_begin<llvm::APInt>();
  Generate(result, [&](int64_t i) { return CellOf(*(next + i)); });
}

enum class Direction { kToPart, kToWhole };

// Copies between `part` and indices start, start + step... of `whole`.
const char* CopyPart(Direction direction, const Tensor& part,
                     const Tensor& whole, size_t axis, int64_t start,
                     int64_t step) {
  const AroundAxis small(part.dims, axis);
  const AroundAxis large(whole.dims, axis);
  if (part.count() == 0) return nullptr;
  for (int64_t i = 0, index = start; i < small.length; ++i, index += step) {
    if (index < 0 || index >= large.length) return kOutOfRange;
    for (int64_t before = 0; before < small.outer; ++before) {
      Cell* to = part.cells() + small.Offset(before, i);
      Cell* from = whole.cells() + large.Offset(before, index);
      if (direction == Direction::kToWhole) std::swap(to, from);
      std::copy_n(from, small.inner, to);
    }
  }
  return nullptr;
}

const char* Gather(const Tensor& input, const Tensor& indices,
                   const Tensor& result) {
  const int64_t width = input.row_size();
  for (int64_t i = 0; i < indices.dims[0]; ++i) {
    const int64_t row = indices.cells()[i].integer;
    if (row < 0 || row >= input.dims[0]) return kOutOfRange;
    std::copy_n(input.cells() + row * width, width, result.cells() + i * width);
  }
  return nullptr;
}

void CombineRow(ir::Reduction kind, const Tensor& input, int64_t input_row,
                const Tensor& result, int64_t result_row) {
  const int64_t width = input.row_size();
  const Cell* from = input.cells() + input_row * width;
  Cell* to = result.cells() + result_row * width;
  for (int64_t i = 0; i < width; ++i) {
    to[i] = Apply(kind, input.element, to[i], from[i]);
  }
}

const char* Scatter(ir::Reduction kind, const Tensor& base,
                    const Tensor& indices, const Tensor& updates,
                    const Tensor& result) {
  std::copy_n(base.cells(), base.count(), result.cells());
  for (int64_t i = 0; i < indices.dims[0]; ++i) {
    const int64_t row = indices.cells()[i].integer;
    if (row < 0 || row >= base.dims[0]) return kOutOfRange;
    CombineRow(kind, updates, i, result, row);
  }
  NarrowAll(result);
  return nullptr;
}

void Reduce(ir::Reduction kind, const Tensor& input, const Tensor& result) {
  Fill(result, Identity(kind, input.element));
  const Cell* from = input.cells();
  Cell* to = result.cells();
  ForEachIndex(input.dims, StridesOf(result.dims),
               [&](int64_t position, int64_t offset) {
                 to[offset] =
                     Apply(kind, input.element, to[offset], from[position]);
               });
  NarrowAll(result);
}

// Calls `visit(row, position)` for each flat position.
const char* ForEachToken(const Tensor& splits, int64_t total,
                         llvm::function_ref<void(int64_t, int64_t)> visit) {
  if (!Divides(splits, total)) return kBadSplits;
  for (int64_t row = 0, position = 0; position < total; ++position) {
    while (splits.cells()[row + 1].integer <= position) ++row;
    visit(row, position);
  }
  return nullptr;
}

const char* SegmentReduce(ir::Reduction kind, const Tensor& input,
                          const Tensor& splits, const Tensor& result) {
  Fill(result, Identity(kind, input.element));
  const char* flaw =
      ForEachToken(splits, input.dims[0], [&](int64_t row, int64_t position) {
        CombineRow(kind, input, position, result, row);
      });
  NarrowAll(result);
  return flaw;
}

void Matmul(const Tensor& lhs, const Tensor& rhs, bool rounds,
            const Tensor& result) {
  const int64_t m = lhs.dims[lhs.dims.size() - 2];
  const int64_t k = lhs.dims.back();
  const int64_t n = rhs.dims.back();
  const int64_t count = result.count();
  for (int64_t row = 0; row * n < count; ++row) {
    const Cell* a = lhs.cells() + row * k;
    const Cell* b = rhs.cells() + row / m * k * n;
    Cell* c = result.cells() + row * n;
    for (int64_t p = 0; p < k; ++p, b += n) {
      const double factor = Factor(a[p].real, rounds);
      for (int64_t j = 0; j < n; ++j)
        c[j].real += factor * Factor(b[j].real, rounds);
    }
  }
  NarrowAll(result);
}

void Cumsum(ir::CumsumOp op, const Tensor& input, const Tensor& result) {
  if (input.count() == 0) return;
  const AroundAxis shape(input.dims, op.getAxis());
  const bool reverse = op.getReverse();
  const bool exclusive = op.getExclusive();
  for (int64_t line = 0; line < shape.outer * shape.inner; ++line) {
    Cell sum{};
    for (int64_t i = 0; i < shape.length; ++i) {
      const int64_t at =
          shape.Offset(line / shape.inner, reverse ? shape.length - 1 - i : i) +
          line % shape.inner;
      const Cell before = sum;
      sum = Apply(ir::Reduction::kSum, input.element, sum, input.cells()[at]);
      result.cells()[at] = Narrow(input.element, exclusive ? before : sum);
    }
  }
}

void Argsort(const Tensor& input, const Tensor& result) {
  auto larger = [&](Cell a, Cell b) {
    if (!IsFloat(input.element)) return a.integer > b.integer;
    return a.real > b.real || (std::isnan(a.real) && !std::isnan(b.real));
  };
  const int64_t width = input.dims.back();
  for (int64_t first = 0; first < input.count(); first += width) {
    const Cell* keys = input.cells() + first;
    Cell* order = result.cells() + first;
    for (int64_t i = 0; i < width; ++i) order[i].integer = i;
    std::sort(order, order + width, [&](Cell lhs, Cell rhs) {
      const Cell a = keys[lhs.integer];
      const Cell b = keys[rhs.integer];
      return larger(a, b) || (!larger(b, a) && lhs.integer < rhs.integer);
    });
  }
}

std::vector<int64_t> Inverse(const std::vector<int64_t>& order) {
  std::vector<int64_t> place(order.size());
  for (size_t i = 0; i < order.size(); ++i) place[order[i]] = i;
  return place;
}

llvm::SmallVector<std::vector<int64_t>, 5> PackRows(const Tensor& splits) {
  auto start = [&](int64_t row) { return splits.cells()[row].integer; };
  auto length = [&](int64_t row) { return start(row + 1) - start(row); };
  std::vector<int64_t> rows(splits.count() - 1);
  std::iota(rows.begin(), rows.end(), 0);
  llvm::sort(rows, [&](int64_t a, int64_t b) {
    return std::pair(-length(a), a) < std::pair(-length(b), b);
  });
  std::vector<int64_t> steps = {0};
  std::vector<int64_t> tokens;
  for (int64_t step = 0; !rows.empty() && step < length(rows[0]); ++step) {
    for (int64_t row : rows) {
      if (length(row) <= step) break;
      tokens.push_back(start(row) + step);
    }
    steps.push_back(tokens.size());
  }
  return {steps, rows, Inverse(rows), tokens, Inverse(tokens)};
}

void AddSources(RuleTable& rules) {
  rules.Add([](ir::ConstantOp op, const Step& s) { Constant(op, s.result()); });
  rules.Add([](ir::FillOp op, const Step& s) {
    Fill(s.result(), CellOf(op.getValue()));
  });
  rules.Add([](ir::IotaOp op, const Step& s) {
    const AroundAxis shape(s.result().dims, op.getAxis());
    Generate(s.result(),
             [&](int64_t i) { return Cell{i / shape.inner % shape.length}; });
  });
  rules.Add([](ir::SizeOp op, const Step& s) {
    Fill(s.result(), {s.value_of(op.getValue())});
  });
  rules.Add([](ir::RandomBitsOp, const Step& s) {
    Generate(s.result(), [key = s.operands[0].scalar()](int64_t i) {
      return Cell{RandomBitsAt(key, i)};
    });
  });
  rules.AddGeneral([](ir::BindSizeOp, Values& in, Evaluator& e) {
    return Only(
        e.call().memory.Zeros(Element::kBool, {TensorAt(in, 0).scalar(), 0}));
  });
}

void AddMoves(RuleTable& rules) {
  rules.AddGeneral([](ir::ReshapeOp op, Values& in, Evaluator& e) {
    return e.Reshape(op, TensorAt(in, 0));
  });
  rules.Add([](ir::BroadcastOp, const Step& s) {
    CopyStrided(s.operands[0], StridesOf(s.operands[0].dims), s.result());
  });
  rules.Add([](ir::TransposeOp op, const Step& s) {
    const Dims original = StridesOf(s.operands[0].dims);
    Dims strides;
    for (int64_t axis : op.getPermutation()) strides.push_back(original[axis]);
    CopyStrided(s.operands[0], strides, s.result());
  });
  rules.Add([](ir::SliceOp op, const Step& s) {
    return CopyPart(Direction::kToPart, s.result(), s.operands[0], op.getAxis(),
                    s.value_of(op.getStart()), op.getStep());
  });
  rules.Add([](ir::UnsliceOp op, const Step& s) {
    return CopyPart(Direction::kToWhole, s.operands[0], s.result(),
                    op.getAxis(), s.value_of(op.getStart()), op.getStep());
  });
  rules.Add([](ir::ConcatOp op, const Step& s) {
    int64_t start = 0;
    for (const Tensor& part : s.operands) {
      CopyPart(Direction::kToWhole, part, s.result(), op.getAxis(), start, 1);
      start += part.dims[op.getAxis()];
    }
  });
  rules.Add([](ir::GatherOp, const Step& s) {
    return Gather(s.operands[0], s.operands[1], s.result());
  });
}

void AddCombinations(RuleTable& rules) {
  rules.Add([](ir::ScatterOp op, const Step& s) {
    return Scatter(op.getKind(), s.operands[0], s.operands[1], s.operands[2],
                   s.result());
  });
  rules.Add([](ir::ReduceOp op, const Step& s) {
    Reduce(op.getKind(), s.operands[0], s.result());
  });
  rules.Add([](ir::SegmentReduceOp op, const Step& s) {
    return SegmentReduce(op.getKind(), s.operands[0], s.operands[1],
                         s.result());
  });
  rules.Add([](ir::MatmulOp op, const Step& s) {
    Matmul(s.operands[0], s.operands[1], op.getRounds(), s.result());
  });
  rules.Add([](ir::CumsumOp op, const Step& s) {
    Cumsum(op, s.operands[0], s.result());
  });
  rules.Add(
      [](ir::ArgsortOp, const Step& s) { Argsort(s.operands[0], s.result()); });
}

absl::StatusOr<Values> RunPackRows(ir::PackRowsOp op, Values& in,
                                   Evaluator& e) {
  const Tensor& splits = TensorAt(in, 0);
  if (splits.count() == 0 ||
      !Divides(splits, splits.cells()[splits.count() - 1].integer)) {
    return Broken(op, "the splits do not rise from 0");
  }
  Values results;
  for (const std::vector<int64_t>& numbers : PackRows(splits)) {
    LITHE_ASSIGN_OR_RETURN(results.emplace_back(),
                           e.call().memory.Integers(numbers));
  }
  return results;
}

void AddRowOps(RuleTable& rules) {
  rules.Add([](ir::RowIdsOp, const Step& s) {
    return ForEachToken(s.operands[0], s.result().dims[0],
                        [&](int64_t row, int64_t position) {
                          s.result().cells()[position].integer = row;
                        });
  });
  rules.AddGeneral(RunPackRows);
}

}  // namespace

bool Divides(const Tensor& splits, int64_t total) {
  const llvm::ArrayRef<Cell> cells(splits.cells(), splits.count());
  return !cells.empty() && cells.front().integer == 0 &&
         cells.back().integer == total &&
         llvm::is_sorted(cells,
                         [](Cell a, Cell b) { return a.integer < b.integer; });
}

void AddTensorOps(RuleTable& rules) {
  AddSources(rules);
  AddMoves(rules);
  AddCombinations(rules);
  AddRowOps(rules);
}

}  // namespace lithe::interpreter
