// Connectionist temporal classification: labels for frames that are not aligned
// with them. See docs/reference/sequence-labelling.md.
//
// Logits are `[batch, frames, classes]` and labels `[batch, steps]`. Each may
// be ragged, or padded with a mask or with lengths. Padding may hold anything.

#ifndef LITHE_CTC_H_
#define LITHE_CTC_H_

#include "lithe/any_int.h"
#include "lithe/expr.h"

namespace lithe {

struct CtcLossOptions {
  // The class that stands for no label. A negative one counts from the end.
  AnyInt blank = 0;
  // Whether a row that has no alignment costs 0, and not infinity.
  bool zero_infinity = false;
  // If false, the logits are taken as log probabilities, and not normalised.
  bool from_logits = true;
  // Integers `[batch]`: how many leading frames and labels count.
  Expr logit_lengths = {};
  Expr label_lengths = {};
};

// `[batch]`: minus the log probability of each row's labels, summed over their
// alignments. A row that has none has a gradient of zero. A label that is the
// blank or is no class fails the call.
Expr CtcLoss(const Expr& labels, const Expr& logits,
             const CtcLossOptions& options = {},
             Location loc = Location::current());

struct CtcDecodeOptions {
  // As in CtcLossOptions.
  AnyInt blank = 0;
  bool from_logits = true;
  Expr logit_lengths = {};
};

// Neither has a gradient.
struct CtcDecodeResult {
  // int64, with a ragged last axis.
  Expr labels;
  // One for each row of labels.
  Expr log_probabilities;
};

// The likeliest class of each frame, with repeats merged and blanks dropped:
// `[batch, ragged]`. The probability is that of this one alignment.
CtcDecodeResult CtcGreedyDecode(const Expr& logits,
                                const CtcDecodeOptions& options = {},
                                Location loc = Location::current());

struct CtcBeamSearchOptions {
  // The prefixes that are kept after each frame.
  AnyInt beam_width = 100;
  // The results for each row, at most `beam_width`.
  AnyInt top_paths = 1;
  // As in CtcLossOptions.
  AnyInt blank = 0;
  bool from_logits = true;
  Expr logit_lengths = {};
};

// A prefix beam search: `[batch, top_paths, ragged]`, likeliest first. Each
// probability sums the alignments that stayed in the beam. Where there are too
// few paths, the rest are empty and have -inf.
CtcDecodeResult CtcBeamSearch(const Expr& logits,
                              const CtcBeamSearchOptions& options = {},
                              Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_CTC_H_
