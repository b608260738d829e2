// Cuts products into blocks for threads.

#ifndef LITHE_RUNTIME_PRODUCTS_SHARES_H_
#define LITHE_RUNTIME_PRODUCTS_SHARES_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runtime/contract/context.h"
#include "runtime/products/block.h"

namespace lithe::core::products {

// `next` and `handover` are as for MultiplyBlock.
using BlockWork =
    absl::FunctionRef<void(int64_t index, Block block, Block next,
                           Workspace& workspace, Handover* handover)>;

// Covers `count` results that have the shape of `problem` with calls of `work`,
// on as many threads as pay. Each worker has kScratchBytes reserved.
void ForEachBlock(Context* context, const Problem& problem, int64_t count,
                  BlockWork work);

}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_SHARES_H_
