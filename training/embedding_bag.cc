#include "lithe/embedding_bag.h"

#include "training/inputs.h"

namespace lithe::nn {

Expr EmbeddingBag::operator()(const Expr& ids, const Expr& weights,
                              Location loc) {
  Call call(*this, loc);
  return call.Return(Combine(ids, weights));
}

Expr EmbeddingBag::Forward(const Expr& ids) { return Combine(ids, {}); }

Expr EmbeddingBag::Combine(const Expr& ids, const Expr& weights) {
  if (!internal::RequirePositive("rows", options().rows) ||
      !internal::RequirePositive("width", options().width)) {
    return {};
  }
  const Expr table = Weight("embeddings", {options().rows, options().width},
                            {options().initializer, options().dtype});
  return lithe::EmbeddingBag(table, ids,
                             {options().mode, weights, options().padding_id});
}

}  // namespace lithe::nn
