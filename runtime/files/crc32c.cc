#include "runtime/files/crc32c.h"

#include <cstring>

namespace lithe::internal {
namespace {

// entries[k][b] is the effect of byte b followed by k zero bytes.
struct Tables {
  uint32_t entries[8][256];
};

constexpr Tables MakeTables() {
  Tables tables = {};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables.entries) {
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82f63b78;
      table[byte] = crc;
    }
  }
  return tables;
}

constexpr Tables kTables = MakeTables();

}  // namespace

uint32_t Crc32c(std::string_view bytes, uint32_t earlier) {
  uint32_t crc = ~earlier;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    uint64_t word;
    std::memcpy(&word, bytes.data(), 8);
    word ^= crc;
    crc = 0;
    for (int k = 0; k < 8; ++k) {
      crc ^= kTables.entries[7 - k][word >> 8 * k & 255];
    }
  }
  for (uint8_t byte : bytes) {
    crc = crc >> 8 ^ kTables.entries[0][(crc ^ byte) & 255];
  }
  return ~crc;
}

}  // namespace lithe::internal
