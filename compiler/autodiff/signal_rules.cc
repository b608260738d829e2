// Gradient rules of the Fourier transforms.

#include "compiler/autodiff/rule.h"
#include "compiler/formulas/matrices.h"

namespace lithe::autodiff {
namespace {

using internal::ColumnCount;
using internal::Term;
using mlir::Value;

void PullRfft(ir::RfftOp op, Pullback& p) {
  p.Give(op.getInput(), [&]() -> Value {
    return SpectrumAdjoint(Term(p, p.Of(op)), ColumnCount(op.getInput()));
  });
}

void PullRfftAdjoint(ir::RfftAdjointOp op, Pullback& p) {
  p.Give(op.getInput(), [&]() -> Value { return Spectrum(Term(p, p.Of(op))); });
}

// `[frames, length]` of a vector.
Term FramesOf(const Term& signal, Value starts, Value window) {
  const ir::Shape shape = {ColumnCount(starts), ColumnCount(window)};
  const Term places = internal::Iota(signal.emit(), shape, 1) +
                      signal.emit().Reshape(starts, {shape[0], 1});
  return signal.At(places.Flatten()).Reshape(shape);
}

Value SumOfRows(const Term& x) {
  return x.SumTo({1, ColumnCount(x)}).Flatten();
}

void PullFrameSpectra(ir::FrameSpectraOp op, Pullback& p) {
  const Value signal = op.getSignal();
  const Value window = op.getWindow();
  const Term g = SpectrumAdjoint(Term(p, p.Of(op)), ColumnCount(window));
  p.Give(signal, [&]() -> Value {
    return ir::OverlapAddOp::create(p, signal.getType(), g, op.getStarts(),
                                    window);
  });
  p.Give(window, [&] {
    return SumOfRows(g * FramesOf({p, signal}, op.getStarts(), window));
  });
}

void PullOverlapAdd(ir::OverlapAddOp op, Pullback& p) {
  const Value window = op.getWindow();
  const Term g = FramesOf({p, p.Of(op)}, op.getStarts(), window);
  p.Give(op.getFrames(), [&]() -> Value { return g * window; });
  p.Give(window, [&] { return SumOfRows(g * Value(op.getFrames())); });
}

}  // namespace

void AttachSignalRules(mlir::MLIRContext& context) {
  AttachRule<ir::RfftOp, PullRfft>(context);
  AttachRule<ir::RfftAdjointOp, PullRfftAdjoint>(context);
  AttachRule<ir::FrameSpectraOp, PullFrameSpectra>(context);
  AttachRule<ir::OverlapAddOp, PullOverlapAdd>(context);
}

}  // namespace lithe::autodiff
