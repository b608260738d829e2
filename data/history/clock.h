#ifndef LITHE_DATA_HISTORY_CLOCK_H_
#define LITHE_DATA_HISTORY_CLOCK_H_

#include <chrono>

namespace lithe::internal {

// Since the start of `Clock`.
template <typename Clock = std::chrono::steady_clock>
double Seconds() {
  return std::chrono::duration<double>(Clock::now().time_since_epoch()).count();
}

}  // namespace lithe::internal

#endif  // LITHE_DATA_HISTORY_CLOCK_H_
