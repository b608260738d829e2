// Recognises a softmax over the keys, however it is spelled.

#ifndef LITHE_COMPILER_ATTENTION_SOFTMAX_PATTERN_H_
#define LITHE_COMPILER_ATTENTION_SOFTMAX_PATTERN_H_

#include "compiler/attention/frame.h"

namespace lithe::attention {

struct Softmax {
  Seen logits;
  // What logits that are all -inf give: NaN, or else zeros.
  bool nan_if_blind;
};

// If `weights`, which are traced, are a softmax over the frame's last axis in
// both value and gradient.
std::optional<Softmax> MatchSoftmax(Frame& frame, const Seen& weights);

// The number that fills `value`, if it is of floats.
std::optional<double> FillOf(mlir::Value value);

}  // namespace lithe::attention

#endif  // LITHE_COMPILER_ATTENTION_SOFTMAX_PATTERN_H_
