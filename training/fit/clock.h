#ifndef LITHE_TRAINING_FIT_CLOCK_H_
#define LITHE_TRAINING_FIT_CLOCK_H_

#include <chrono>

namespace lithe::internal {

// Since some fixed moment.
inline double Seconds() {
  using Clock = std::chrono::steady_clock;
  return std::chrono::duration<double>(Clock::now().time_since_epoch()).count();
}

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_CLOCK_H_
