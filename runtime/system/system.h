// Pages, futexes and the floating-point mode.

#ifndef LITHE_RUNTIME_SYSTEM_SYSTEM_H_
#define LITHE_RUNTIME_SYSTEM_SYSTEM_H_

#include <atomic>
#include <cstdint>

namespace lithe::core {

inline constexpr int64_t kHugePageBytes = int64_t{2} << 20;

constexpr int64_t RoundUp(int64_t value, int64_t step) {
  return (value + step - 1) / step * step;
}

int64_t PageBytes();
// Pages that cost nothing until they are touched, or null.
char* MapPages(int64_t bytes);
void UnmapPages(void* start, int64_t bytes);
// Gives the memory back, and leaves the pages as if they were new.
void DiscardPages(void* start, int64_t bytes);
// Makes any access to the pages a fault. Returns whether that worked.
bool ForbidPages(void* start, int64_t bytes);
// Asks for huge pages wherever one fits in the range.
void AdviseHugePages(void* start, int64_t bytes);

// Sleeps while `word` is `value`, or less long.
void WaitWhile(const std::atomic<uint32_t>& word, uint32_t value);
void WakeOne(const std::atomic<uint32_t>& word);
void WakeAll(const std::atomic<uint32_t>& word);

// One turn of a spin loop.
inline void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

// While it lives, this thread has the floating-point mode of compiled code:
// round to nearest, no traps, and subnormals flushed to zero.
class ScopedFloatMode {
 public:
  ScopedFloatMode() : saved_(Get()) { Set(kMode); }
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;
  ~ScopedFloatMode() { Set(saved_); }

 private:
#if defined(__x86_64__)
  using Word = uint32_t;
  static constexpr Word kMode = 0x9fc0;  // MXCSR: FTZ, DAZ and all masks.
  static Word Get() { return __builtin_ia32_stmxcsr(); }
  static void Set(Word mode) { __builtin_ia32_ldmxcsr(mode); }
#else
  using Word = uint64_t;
  static constexpr Word kMode = Word{1} << 24;  // FPCR: FZ.
  static Word Get() {
    Word mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void Set(Word mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

  Word saved_;
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SYSTEM_SYSTEM_H_
