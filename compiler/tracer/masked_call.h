// Masks and probabilities where one function is called in another's trace.

#ifndef LITHE_COMPILER_TRACER_MASKED_CALL_H_
#define LITHE_COMPILER_TRACER_MASKED_CALL_H_

#include <string_view>
#include <vector>

#include "lithe/internal/structure.h"

namespace lithe::internal {

// For a body that is run again: new handles from `copy`, with what `values`
// carry.
Flat PassMasks(const Flat& values, const FlatBody& copy);

// What a result carried when its trace ended.
struct ResultNote {
  bool masked = false;
  std::string_view probabilities;
};
std::vector<ResultNote> NotesOfResults(const Flat& results);

// For a finished trace, which takes and gives no masks. Those of its results
// are lost. A result with no place for the padding of an argument may have
// counted it, which fails the op.
void FollowMasksThroughCall(OpContext& op, const Flat& arguments,
                            const std::vector<ResultNote>& notes,
                            Flat& results);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_MASKED_CALL_H_
