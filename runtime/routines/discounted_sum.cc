#include "runtime/routines/routines.h"
#include "runtime/routines/strips.h"

namespace lithe::core::routines {
namespace {

// Sums are carried as float64, in which a long line stays accurate.
template <typename T>
void SumStrip(const RoutineCall& call, const Strip& strip) {
  const bool reverse = call.parameters[1] != 0;
  const auto* in = static_cast<const T*>(call.operands[0].data);
  const auto* links = static_cast<const T*>(call.operands[1].data);
  auto* out = static_cast<T*>(call.results[0].data);
  int64_t at = strip.first + (reverse ? (strip.length - 1) * strip.step : 0);
  strip.WithLines([&](auto lines) {
    double sums[Strip::kMostLines];
    for (int64_t j = 0; j < lines; ++j) sums[j] = out[at + j] = in[at + j];
    for (int64_t i = 1; i < strip.length; ++i) {
      const T* link = links + at + (reverse ? 0 : strip.step);
      at += reverse ? -strip.step : strip.step;
      for (int64_t j = 0; j < lines; ++j) {
        sums[j] = in[at + j] + link[j] * sums[j];
        out[at + j] = static_cast<T>(sums[j]);
      }
    }
  });
}

}  // namespace

void DiscountedSum(Context* context, const RoutineCall& call) {
  const auto sum = call.operands[0].element == Element::kF32 ? SumStrip<float>
                                                             : SumStrip<double>;
  ForEachStrip(context, call, /*tensors=*/2, /*cost=*/4,
               [&](const Strip& strip) { sum(call, strip); });
}

}  // namespace lithe::core::routines
