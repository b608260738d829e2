// A linear-chain CRF with its weights, for the end of a tagger.

#ifndef LITHE_CRF_H_
#define LITHE_CRF_H_

#include <vector>

#include "lithe/crf_ops.h"
#include "lithe/initializers.h"
#include "lithe/layers.h"
#include "lithe/module.h"

namespace lithe::nn {

struct CrfLayerOptions {
  // Whether there are weights for the first and the last tag of a row.
  bool use_boundary = true;
  // Empty, or for each tag whether each other may follow it.
  std::vector<std::vector<bool>> allowed_transitions = {};
  // Empty, or for each tag whether a row may start or end with it.
  std::vector<bool> allowed_starts = {};
  std::vector<bool> allowed_ends = {};
  init::Initializer initializer = init::Zeros();
};

// Takes emissions [batch, steps, tags], ragged or masked, as a Dense gives
// them. Its weights are transitions [tags, tags], start_transitions [tags] and
// end_transitions [tags]. A plain call gives the best tags.
class Crf : public LayerWith<CrfLayerOptions> {
 public:
  using LayerWith::LayerWith;

  // As CrfLogLikelihood. Train on minus its mean.
  Expr LogLikelihood(const Expr& tags, const Expr& emissions,
                     Location loc = Location::current());
  // As CrfMarginals.
  Expr Marginals(const Expr& emissions, Location loc = Location::current());
  // As CrfDecode.
  CrfDecodeResult Decode(const Expr& emissions,
                         Location loc = Location::current());

 protected:
  Expr Forward(const Expr& emissions) override;

 private:
  struct Scores {
    Expr transitions;
    CrfOptions boundary;
  };

  Scores ScoresFor(const Expr& emissions);
};

}  // namespace lithe::nn

#endif  // LITHE_CRF_H_
