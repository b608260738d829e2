// A table whose rows are combined in bags.

#ifndef LITHE_EMBEDDING_BAG_H_
#define LITHE_EMBEDDING_BAG_H_

#include <cstdint>
#include <optional>

#include "lithe/layers.h"
#include "lithe/table_ops.h"

namespace lithe::nn {

struct EmbeddingBagLayerOptions {
  AnyInt rows = 0;
  AnyInt width = 0;
  BagMode mode = BagMode::kMean;
  // An id that bags leave out.
  std::optional<int64_t> padding_id = std::nullopt;
  DType dtype = kFloat32;
  init::Initializer initializer = init::Uniform();
};

// Combines the rows of `embeddings` over the last axis of integer ids, which
// may be ragged: `[bags..., ids]` gives `[bags..., width]`.
class EmbeddingBag : public LayerWith<EmbeddingBagLayerOptions> {
 public:
  using LayerWith::LayerWith;
  using LayerWith::operator();

  // With a factor for each id's row. A mean divides by their sum.
  Expr operator()(const Expr& ids, const Expr& weights,
                  Location loc = Location::current());

 protected:
  Expr Forward(const Expr& ids) override;

 private:
  Expr Combine(const Expr& ids, const Expr& weights);
};

}  // namespace lithe::nn

#endif  // LITHE_EMBEDDING_BAG_H_
