#include "compiler/formulas/windows.h"

namespace lithe::formulas {

using internal::PadAxis;
using internal::SliceAxis;
using ir::Size;
using ir::TypeOf;
using mlir::Value;

int64_t Taps::count() const {
  int64_t taps = 1;
  for (const Window& window : axes_) taps *= window.size;
  return taps;
}

bool Taps::HasPadding() const {
  return llvm::any_of(axes_, [](const Window& window) {
    return window.shortest() != window.span();
  });
}

Size Taps::PaddedLength(size_t axis) const {
  return input_[axis + 1] + axes_[axis].TotalPadding(input_[axis + 1]);
}

bool Taps::TakesEachRowOnce() const {
  return axes_[0].size == 1 && axes_[0].stride == 1 && !HasPadding() &&
         input_ == output_;
}

llvm::SmallVector<Taps::Source> Taps::Sources() const {
  const Window& window = axes_[0];
  const Size rows = ir::ShapeOf(splits_[0])[0] - 1;
  const Term starts(emit_, emit_.Slice(splits_[0], 0, 0, rows));
  const Term ends(emit_, emit_.Slice(splits_[0], 0, 1, rows));
  const Term row(emit_, emit_.RowIds(splits_[1], output_[0]));
  const Term number =
      internal::Iota(emit_, output_) - Term(emit_, splits_[1]).At(row);
  const Term origin = (starts - window.PaddingBefore(ends - starts)).At(row);
  const Term first = number * window.stride + origin;
  llvm::SmallVector<Source> sources;
  for (int64_t offset : llvm::seq(window.size)) {
    const Term position = first + offset * window.dilation;
    if (!HasPadding()) {
      sources.push_back({position, nullptr});
      continue;
    }
    const Term started = position >= starts.At(row);
    sources.push_back(
        {AtMost(AtLeast(position, 0), input_[0] + (SpareRows() - 1)),
         started & (position < ends.At(row))});
  }
  return sources;
}

Term Taps::WhereReal(const Source& source, Value tap, double padding) const {
  if (!source.is_real) return {emit_, tap};
  ir::Shape column(TypeOf(tap).Rank(), 1);
  column[0] = output_[0];
  return Where(Term(emit_, source.is_real).Reshape(column), {emit_, tap},
               padding);
}

ValueList Taps::Take(Value x, double padding) const {
  if (!splits_.empty()) {
    if (TakesEachRowOnce()) return {x};
    x = PadAxis(emit_, x, 0, 0, SpareRows(), nullptr);
    ValueList taps;
    for (const Source& source : Sources()) {
      taps.push_back(WhereReal(source, emit_.Gather(x, source.index), padding));
    }
    return taps;
  }
  Value fill;
  if (padding != 0) fill = emit_.Fill(TypeOf(x).WithShape({}), padding);
  for (auto [i, window] : llvm::enumerate(axes_)) {
    const Size before = window.PaddingBefore(input_[i + 1]);
    x = PadAxis(emit_, x, i + 1, before,
                PaddedLength(i) - input_[i + 1] - before, fill);
  }
  ValueList taps = {x};
  for (auto [i, window] : llvm::enumerate(axes_)) {
    for (Value coarse : std::exchange(taps, {})) {
      for (int64_t offset : llvm::seq(window.size)) {
        taps.push_back(SliceAxis(emit_, coarse, i + 1, offset * window.dilation,
                                 output_[i + 1], window.stride));
      }
    }
  }
  return taps;
}

// Gives a value that is padded on `axis` and on those after it.
Value Taps::PutBackDense(llvm::ArrayRef<Value> taps, size_t axis) const {
  if (axis == axes_.size()) return taps.front();
  const Window& window = axes_[axis];
  const size_t each = taps.size() / window.size;
  Value sum;
  for (int64_t offset : llvm::reverse(llvm::seq(window.size))) {
    Value part = PutBackDense(taps.slice(offset * each, each), axis + 1);
    part =
        output_[axis + 1] == 0
            ? emit_.Fill(TypeOf(part).WithDim(axis + 1, PaddedLength(axis)), 0)
            : emit_.Unslice(part, axis + 1, offset * window.dilation,
                            PaddedLength(axis), window.stride);
    sum = sum ? emit_.Add(sum, part) : part;
  }
  return sum;
}

Value Taps::PutBack(llvm::ArrayRef<Value> taps) const {
  if (splits_.empty()) {
    Value sum = PutBackDense(taps, 0);
    for (size_t i = axes_.size(); i-- > 0;) {
      sum = SliceAxis(emit_, sum, i + 1, axes_[i].PaddingBefore(input_[i + 1]),
                      input_[i + 1]);
    }
    return sum;
  }
  if (TakesEachRowOnce()) return taps.front();
  const llvm::SmallVector<Source> sources = Sources();
  Value sum =
      emit_.Fill(TypeOf(taps[0]).WithDim(0, input_[0] + SpareRows()), 0);
  for (auto [source, tap] : llvm::zip_equal(sources, taps)) {
    sum = emit_.Scatter(ir::Reduction::kSum, sum, source.index,
                        WhereReal(source, tap, 0));
  }
  return emit_.Slice(sum, 0, 0, input_[0]);
}

}  // namespace lithe::formulas
