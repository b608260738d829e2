// AES-256 in counter mode, on a processor with vector instructions for it.

#ifndef LITHE_RUNTIME_SYSTEM_AES_H_
#define LITHE_RUNTIME_SYSTEM_AES_H_

#include <array>
#include <cstdint>
#include <optional>

namespace lithe::core {

class AesStream {
 public:
  static constexpr int kBlockBytes = 16;
  static constexpr int kBlocksAtOnce = 16;

  // Null if this processor lacks the instructions.
  static std::optional<AesStream> Make(const std::array<uint32_t, 8>& key);

  // Writes kBlocksAtOnce blocks, from number `first` on. Each is its number,
  // as 16 little-endian bytes, encrypted.
  void Write(uint64_t first, void* blocks) const;

 private:
  AesStream() = default;

  std::array<uint32_t, 60> round_keys_;
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SYSTEM_AES_H_
