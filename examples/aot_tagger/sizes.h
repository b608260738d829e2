// A library is compiled before any data is seen, so its tables are as large as
// they may need to be.

#ifndef LITHE_EXAMPLES_AOT_TAGGER_SIZES_H_
#define LITHE_EXAMPLES_AOT_TAGGER_SIZES_H_

#include <cstdint>

namespace lithe::example {

// Of a larger vocabulary, the commonest words are kept.
inline constexpr int64_t kMaxWords = 8192;
inline constexpr int64_t kMaxTags = 64;

}  // namespace lithe::example

#endif  // LITHE_EXAMPLES_AOT_TAGGER_SIZES_H_
