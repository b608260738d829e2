// The ops of neural networks. They take floats, and follow the rules at the top
// of ops.h.

#ifndef LITHE_NN_OPS_H_
#define LITHE_NN_OPS_H_

#include <cstdint>
#include <vector>

#include "lithe/expr.h"
#include "lithe/ops.h"

namespace lithe {

// ---- Activations. Tanh and Sigmoid are in ops.h.

// max(x, 0). The gradient at 0 is 0.
Expr Relu(const Operand& x);
// x where x > 0, else alpha * x.
Expr LeakyRelu(const Operand& x, double alpha = 0.2);
// x where x > 0, else exp(x) - 1.
Expr Elu(const Operand& x);
// log(1 + exp(x)), without overflow.
Expr Softplus(const Operand& x);
// x * sigmoid(x).
Expr Silu(const Operand& x);

struct GeluOptions {
  // Whether to use the form with tanh in place of erf.
  bool approximate = false;
};

// x times the probability that a standard normal draw is below x.
Expr Gelu(const Operand& x, const GeluOptions& options = {});

// exp(x) / sum(exp(x)) along `axis`, which may be ragged, without overflow. A
// logit of -inf has probability 0. Nothing but -inf gives zeros, with a zero
// gradient.
Expr Softmax(const Operand& logits, int axis = -1);
Expr LogSoftmax(const Operand& logits, int axis = -1);

// ---- Cross-entropies, from logits. Labels never broadcast.

// -sum(labels * LogSoftmax(logits)) over the last axis, which it removes. The
// shapes are equal, and the labels need not sum to 1.
Expr SoftmaxCrossEntropy(const Operand& labels, const Operand& logits);
// The same for integer class ids, shaped like `logits` without its last axis.
// An id outside [0, classes) fails the call.
Expr SparseSoftmaxCrossEntropy(const Operand& labels, const Operand& logits);
// softplus(logits) - labels * logits, for each element of two equal shapes.
Expr SigmoidCrossEntropy(const Operand& labels, const Operand& logits);

// ---- Sliding windows, over `[batch, space..., channels]`.
//
// With one space axis, that axis may be ragged. Each row is then a sequence of
// its own, and one that is too short for a window gives an empty row.

enum class Padding {
  // None: a dense axis that is shorter than the window is an error.
  kValid,
  // ceil(size / stride) outputs; an odd element of padding goes at the end.
  kSame,
  // As many outputs, with all padding at the start: none sees a later input.
  kCausal,
};

struct ConvOptions {
  // One for each space axis, or empty for ones.
  std::vector<int64_t> strides = {};
  std::vector<int64_t> dilations = {};
  Padding padding = Padding::kValid;
};

// Slides `kernel`, `[window..., channels, filters]` with a static window, over
// `x` without flipping it. The result is `[batch, space..., filters]`.
Expr Conv(const Operand& x, const Operand& kernel,
          const ConvOptions& options = {});

struct PoolOptions {
  // One for each space axis.
  std::vector<int64_t> window = {};
  // Empty for the same as `window`.
  std::vector<int64_t> strides = {};
  Padding padding = Padding::kValid;
};

// Padding never wins, and the first maximum of a window gets its gradient.
Expr MaxPool(const Operand& x, const PoolOptions& options);
// Padding is not counted.
Expr AveragePool(const Operand& x, const PoolOptions& options);

}  // namespace lithe

#endif  // LITHE_NN_OPS_H_
