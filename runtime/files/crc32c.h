#ifndef LITHE_RUNTIME_FILES_CRC32C_H_
#define LITHE_RUNTIME_FILES_CRC32C_H_

#include <cstdint>
#include <string_view>

namespace lithe::internal {

// The CRC-32C (Castagnoli) of `bytes`, continuing from that of earlier ones.
// It is here, not in a library, so that shipped programs need no shared one.
uint32_t Crc32c(std::string_view bytes, uint32_t earlier = 0);

}  // namespace lithe::internal

#endif  // LITHE_RUNTIME_FILES_CRC32C_H_
