// The target is set here, not by a flag, and after all standard headers. Their
// inline functions, of which a program keeps one copy, so stay baseline code.
//
// AVX-512 runs this too: with its vectors, usual frames would not fit in L1.

#if defined(__x86_64__)

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2"))), \
                             apply_to = function)
#else
#pragma GCC target("avx2")
#endif

#define pocketfft lithe_pocketfft_avx2  // NOLINT: the name is theirs.
#include "runtime/signals/levels/lanes.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif

namespace lithe::core::signals {

constinit const Transforms kAvx2Transforms = {Lanes<float, 8>::kTransform,
                                              Lanes<double, 4>::kTransform};

}  // namespace lithe::core::signals

#endif
