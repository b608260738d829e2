// Brings the graph of an older export to the present format, which is the only
// one that the reader knows.

#ifndef LITHE_COMPILER_AOT_UPGRADE_H_
#define LITHE_COMPILER_AOT_UPGRADE_H_

#include <cstdint>

#include "export.pb.h"

namespace lithe::aot {

inline constexpr uint32_t kOldestFormat = 1;
inline constexpr uint32_t kPresentFormat = 2;

// `version` is one of those, or lies between them. Returns whether the graph
// could be of that version.
bool Upgrade(uint32_t version, schema::Export& graph);

}  // namespace lithe::aot

#endif  // LITHE_COMPILER_AOT_UPGRADE_H_
