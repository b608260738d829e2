// The routines that are linked only by the programs that use them, because they
// are large or come from another library.
//
// The runtime refers to each one weakly, so a linker leaves it out unless
// something else names its symbol: a compiled library that calls it, or a call
// of a Link function below.

#ifndef LITHE_RUNTIME_ROUTINES_OPTIONAL_H_
#define LITHE_RUNTIME_ROUTINES_OPTIONAL_H_

#include <string_view>

#include "runtime/contract/context.h"

// Each family has a folder of its own in runtime/.
#define LITHE_LINALG_ROUTINES(X) \
  X(cholesky)                    \
  X(cholesky_grad) X(triangular_solve) X(lu) X(lu_solve) X(qr) X(eigh) X(svd)
#define LITHE_SIGNAL_ROUTINES(X) \
  X(rfft) X(rfft_adjoint) X(frame_spectra) X(overlap_add)
#define LITHE_CHANNEL_ROUTINES(X) \
  X(depthwise_conv)               \
  X(depthwise_input_grad)         \
  X(depthwise_kernel_grad)        \
  X(window_sum)                   \
  X(window_sum_grad) X(max_pool) X(max_pool_choices) X(max_pool_grad)
#define LITHE_CONVOLUTION_ROUTINES(X) \
  X(conv) X(conv_input_grad) X(conv_kernel_grad)
#define LITHE_OPTIONAL_ROUTINES(X) \
  LITHE_CONVOLUTION_ROUTINES(X)    \
  X(attention)                     \
  X(rounded_attention)             \
  LITHE_CHANNEL_ROUTINES(X) LITHE_LINALG_ROUTINES(X) LITHE_SIGNAL_ROUTINES(X)

// The head of the definition of one, with the parameters `context` and `call`.
#define LITHE_OPTIONAL_ROUTINE(name)                                  \
  extern "C" [[gnu::visibility("hidden")]] void lithe_routine_##name( \
      ::lithe::core::Context* context, const ::lithe::core::RoutineCall& call)

namespace lithe::core::routines {

// The symbol of a routine is this and its name.
inline constexpr char kOptionalSymbolPrefix[] = "lithe_routine_";

constexpr bool IsOptional(std::string_view wanted) {
#define LITHE_MATCH(name) wanted == #name ||
  return LITHE_OPTIONAL_ROUTINES(LITHE_MATCH) false;
#undef LITHE_MATCH
}

// These do nothing. A program that calls one has those routines.
void LinkChannels();
void LinkConvolutions();
void LinkAttention();
void LinkLinalg();
void LinkSignals();

}  // namespace lithe::core::routines

#endif  // LITHE_RUNTIME_ROUTINES_OPTIONAL_H_
