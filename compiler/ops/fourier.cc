// Fourier transforms of whole signals and of their frames.

#include <cmath>

#include "compiler/formulas/matrices.h"
#include "compiler/masks/batches.h"
#include "compiler/masks/steps.h"
#include "compiler/masks/windows.h"
#include "compiler/ops/operands.h"
#include "compiler/ops/rows.h"
#include "lithe/control_flow.h"
#include "lithe/signals.h"
#include "runtime/routines/optional.h"

namespace lithe {
namespace {

using namespace internal;  // NOLINT: the parts of ops.
using ir::Size;
using mlir::Value;

// `x`, cut or padded with zeros to `length` on an axis.
Term Resized(const Term& x, int axis, const Size& length) {
  const Size kept = Size::Min(x.shape()[axis], length);
  if (x.shape()[axis] == length) return x;
  ir::Emitter& emit = x.emit();
  return {emit,
          emit.Unslice(SliceAxis(emit, x, axis, 0, kept), axis, 0, length)};
}

// `x` divided by what the norm asks of one direction.
Term Scaled(const Term& x, const Size& length, FftNorm norm, bool inverse) {
  if (norm == (inverse ? FftNorm::kForward : FftNorm::kBackward)) return x;
  const Term n = Term(x.emit(), x.emit().SizeValue(Size::Max(length, 1)))
                     .Cast(x.type().getElement());
  return x * (n.Like(1) /
              (norm == FftNorm::kOrtho ? n.Apply(ir::UnaryKind::kSqrt) : n));
}

Term Forward(const Term& x, const std::optional<Size>& n, FftNorm norm) {
  const Size length = n.value_or(ColumnCount(x));
  return Scaled(Spectrum(Resized(x, x.type().Rank() - 1, length)), length, norm,
                false);
}

// All bins but the two that are their own mirror images count twice.
Term Backward(const Term& x, const std::optional<Size>& n, FftNorm norm) {
  const Size length = n.value_or(Size::Max(RowCount(x) * 2 - 2, 0));
  const Term bins = Resized(x, x.type().Rank() - 2, BinCount(length));
  const Term twice = Iota(x.emit(), {BinCount(length), 2}) * 2;
  const Term counts =
      ((twice > 0) & (twice < length)).Cast(x.type().getElement()) + 1;
  return SpectrumAdjoint(bins * Scaled(counts, length, norm, true), length);
}

// `pairs` is whether `x` ends in an axis of pairs; the result does if not.
Expr Transform(const char* name, const Operand& x, const FftOptions& options,
               bool pairs) {
  OpContext op(name, x.location());
  core::routines::LinkSignals();
  const Named bare =
      GetOperand(op, Bare(x), pairs ? "spectrum" : "x", Elements::kFloats);
  if (!RequireRank(op, bare, 1 + pairs)) return {};
  const int rank = bare.value.rank() - pairs;
  const int axis = op.GetAxis(options.axis, rank);
  if (!op.ok()) return {};
  if (bare.value.is_ragged() && axis <= bare.value.flat_axis()) {
    if (axis != 1 || bare.value.flat_axis() != 1 || IsPadded(x)) {
      return op.Fail("cannot transform axis " + std::to_string(axis) + ": " +
                     Describe(bare) + "; " + kMapOrPad);
    }
    return Map(*x.expr(), [&](const Expr& row) {
      return Transform(name, row, {options.n, 0, options.norm}, pairs);
    });
  }
  masked::BatchMask mask;
  Named input = bare;
  input.value =
      op.GetWide(mask.Take(x, rank - axis + pairs), bare.value.dtype());
  if (pairs && RequireUniformTail(op, input, 1, kMapOrPad)) {
    input.value.values = op.MatchDim(
        input.value.values, ir::TypeOf(input.value.values).Rank() - 1, 2,
        "the last axis must hold a real and an imaginary part, but " +
            Describe(input) + ": {s0} against {s1}");
  }
  std::optional<Size> n;
  if (options.n) n = GetDim(op, *options.n, "n");
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  const int from = axis - input.value.flat_axis();
  const int last = rank - 1 - input.value.flat_axis();
  const Term moved(emit, MoveAxes(emit, input.value.values, from, 1, last));
  const Term result = (pairs ? Backward : Forward)(moved, n, options.norm);
  return mask.Give(
      op.Result(input.value.WithValues(MoveAxes(emit, result, last, 1, from))),
      rank - axis + !pairs);
}

struct Framing {
  // For a size, or for the lengths of rows.
  template <typename Length>
  Length Count(const Length& length) const {
    return Quotient(AtLeast(length + (2 * padding - width + hop), 0), hop) *
           AtMost(length, 1);
  }

  int64_t width;
  int64_t hop;
  int64_t padding;
  PadMode mode;
};

// Signals in one vector, with an element of each other term for each.
struct Signals {
  Term samples;
  Term starts;
  Term lengths;
};

// The spectra of the frames that `rows` and `numbers` give. Only the ends of a
// signal are padded, in copies that hold the frames which reach past them.
Term SpectraOf(OpContext& op, const Signals& signals, const Framing& framing,
               const Term& window, const Term& rows, const Term& numbers) {
  ir::Emitter& emit = window.emit();
  const Size total = signals.samples.shape()[0];
  const Term length = signals.lengths.At(rows);
  const Term first = numbers * framing.hop - framing.padding;
  Term starts = signals.starts.At(rows) + first;
  Term samples = signals.samples;
  if (framing.padding > 0) {
    const int64_t end = framing.width + framing.padding;
    const ir::Shape grid = {signals.starts.shape()[0],
                            Size::Min(total, 1) * (2 * end)};
    const Term column = Iota(emit, grid, 1);
    const Term lengths = column.Like(signals.lengths.Reshape({grid[0], 1}));
    const Term places = Where(column < end, column - framing.padding,
                              column - (end + framing.width) + lengths);
    // Where zeros go, any sample will do.
    const Expr within = masked::PaddingSource(
        op.Result(Value(places)), op.Result(Value(lengths)),
        framing.mode == PadMode::kZeros ? PadMode::kReplicate : framing.mode);
    const Term sources = Term(emit, op.Get(within).values) +
                         signals.starts.Reshape({grid[0], 1});
    Term ends = samples.At(AtMost(sources, total - 1).Flatten());
    if (framing.mode == PadMode::kZeros) {
      ends = Where(((places >= 0) & (places < lengths)).Flatten(), ends, 0);
    }
    samples = {emit, emit.Concat({samples, ends}, 0)};
    const Term copy = rows * (2 * end) + total + first;
    starts = Where(first < 0, copy + framing.padding,
                   Where(first + framing.width > length,
                         copy + (end + framing.width) - length, starts));
  }
  // A frame that a mask hides may lie past its signal.
  starts = Where(numbers < framing.Count(length), starts, 0);
  return {emit, ir::FrameSpectraOp::create(
                    emit,
                    window.type().WithShape(
                        {rows.shape()[0], BinCount(framing.width), 2}),
                    samples, starts, window)};
}

// The window, in the middle of `width` zeros.
Value WindowOf(OpContext& op, const StftOptions& options, int64_t width,
               const Named& x) {
  ir::Emitter& emit = op.emit();
  Value window;
  if (options.window.empty()) {
    window =
        emit.Fill(ir::TypeOf(x.value.values)
                      .WithShape({options.win_length.value_or(width).value()}),
                  1);
  } else {
    const Named given =
        GetOperand(op, options.window, "the window", Elements::kFloats);
    if (!op.ok()) return {};
    if (given.value.rank() != 1 || given.value.dtype() != x.value.dtype()) {
      return op.Fail("the window must be a vector of the type of x, but " +
                     Describe(x, given));
    }
    window = given.value.values;
    if (options.win_length) {
      window =
          op.MatchDim(window, 0, options.win_length->value(),
                      "the window has {s0} elements, but win_length is {s1}");
    }
    if (!op.ok()) return {};
  }
  const Size length = ColumnCount(window);
  window = op.CheckSizes(window, length, ir::Predicate::kLe, width,
                         "the window has {s0} elements, more than n_fft, {s1}");
  if (!op.ok()) return {};
  const Term padded(
      emit, emit.Unslice(window, 0, Size::FloorDiv(width - length, 2), width));
  return options.normalized ? padded * (1 / std::sqrt(width)) : padded;
}

// The bins that a real signal leaves out are conjugates of the others.
Term BothSides(const Term& spectra, int64_t width) {
  ir::Emitter& emit = spectra.emit();
  const int64_t more = (width - 1) / 2;
  if (more == 0) return spectra;
  const Term mirrored(emit, SliceAxis(emit, spectra, 1, more, more, -1));
  const Term is_real = Iota(emit, mirrored.shape(), 2).Equals(0);
  return {emit, emit.Concat({spectra, Where(is_real, mirrored, -mirrored)}, 1)};
}

bool CheckCount(OpContext& op, const char* name, int64_t count) {
  if (count < 1 || count > int64_t{1} << 30) {
    op.Fail(absl::StrCat(name, " must be from 1 to 2^30, but is ", count));
  }
  return op.ok();
}

}  // namespace

Expr Rfft(const Operand& x, const FftOptions& options) {
  return Transform("Rfft", x, options, /*pairs=*/false);
}

Expr Irfft(const Operand& spectrum, const FftOptions& options) {
  return Transform("Irfft", spectrum, options, /*pairs=*/true);
}

Expr Stft(const Operand& x, AnyInt n_fft, const StftOptions& options) {
  OpContext op("Stft", x.location());
  core::routines::LinkSignals();
  const int64_t width = n_fft;
  const Framing framing = {
      width, options.hop_length.value_or(std::max<int64_t>(width / 4, 1)),
      options.center ? width / 2 : 0, options.padding_mode};
  Named input = GetOperand(op, Bare(x), "x", Elements::kFloats);
  if (!RequireRank(op, input, 1) || !CheckCount(op, "n_fft", width) ||
      !CheckCount(op, "hop_length", framing.hop) ||
      !CheckCount(op, "win_length", options.win_length.value_or(width))) {
    return {};
  }
  // Padded samples are taken as the ragged ones that they stand for.
  const int axis = input.value.rank() - 1;
  const bool is_ragged =
      input.value.is_ragged() && axis == input.value.flat_axis();
  masked::BatchMask mask;
  Expr real_lengths;
  if (HasMask(x) && !input.value.is_ragged() &&
      masked::IsPaddedOn(PartsOf(*x.expr()), axis)) {
    const Expr compact = masked::Compact(*x.expr(), axis);
    real_lengths = ReduceSum(
        FillPadding(masked::Like(compact, OnesLike(Bare(compact), kInt64))),
        -1);
    input.value = op.GetWide(FillPadding(compact));
  } else {
    input.value = op.GetWide(mask.Take(x, 1));
  }
  if (!op.ok()) return {};
  const Value window = WindowOf(op, options, width, input);
  if (!op.ok()) return {};

  ir::Emitter& emit = op.emit();
  const Term values(emit, input.value.values);
  const auto spectra = [&](const Signals& signals, const Term& rows,
                           const Term& numbers) {
    const Term half =
        SpectraOf(op, signals, framing, {emit, window}, rows, numbers);
    return options.onesided ? half : BothSides(half, width);
  };
  Traced result = input.value;
  if (is_ragged) {
    RaggedAxis& level = result.ragged.back();
    const Signals signals = {values, RowStarts(emit, level.splits),
                             RowSizes(emit, level.splits)};
    level = MakeRaggedAxis(op, level.outer, framing.Count(signals.lengths));
    const Term rows(emit, emit.RowIds(level.splits, level.total));
    result.values =
        spectra(signals, rows,
                Iota(emit, {level.total}) - Term(emit, level.splits).At(rows));
    return mask.Give(op.Result(result), 3);
  }
  const Size length = ColumnCount(values);
  const ir::Shape grid = {ir::Product(values.shape().drop_back()),
                          framing.Count(length)};
  const Term each = Iota(emit, {grid[0]});
  const Term lengths = real_lengths.empty()
                           ? each.Like(length)
                           : Term(emit, op.Get(real_lengths).values).Flatten();
  const Term flat =
      spectra({values.Flatten(), each * length, lengths},
              Iota(emit, grid, 0).Flatten(), Iota(emit, grid, 1).Flatten());
  const ir::Shape frames = Join(values.shape().drop_back(), {grid[1]});
  result.values = flat.Reshape(Join(frames, flat.shape().drop_front()));
  if (real_lengths.empty()) return mask.Give(op.Result(result), 3);
  const Term is_real =
      Iota(emit, grid, 1) < framing.Count(lengths).Reshape({grid[0], 1});
  return op.Result(result).WithMask(op.Result(Value(is_real.Reshape(frames))));
}

}  // namespace lithe
