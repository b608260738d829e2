#include <cmath>
#include <functional>

#include "runtime/routines/routines.h"
#include "runtime/routines/strips.h"

namespace lithe::core::routines {
namespace {

// The numbers of ir::RunningKind.
enum Kind { kProd, kLogSumExp, kArgMax, kArgMin };

double LogAddExp(double a, double b) {
  if (std::isinf(a) && a == b) return a;
  return std::max(a, b) + std::log1p(std::exp(-std::fabs(a - b)));
}

// Floats are carried as float64, in which a long line stays accurate, and
// integers as unsigned numbers, which wrap.
template <typename T, typename Combine>
void Accumulate(const T* in, T* out, const Strip& strip, Combine combine) {
  using Total =
      std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
  strip.WithLines([&](auto lines) {
    Total totals[Strip::kMostLines];
    for (int64_t j = 0; j < lines; ++j) totals[j] = out[j] = in[j];
    for (int64_t i = 1; i < strip.length; ++i) {
      for (int64_t j = 0; j < lines; ++j) {
        totals[j] =
            combine(totals[j], static_cast<Total>(in[i * strip.step + j]));
        out[i * strip.step + j] = static_cast<T>(totals[j]);
      }
    }
  });
}

template <typename T, typename Reaches>
void FindExtremes(const T* in, int64_t* out, const Strip& strip,
                  Reaches reaches) {
  strip.WithLines([&](auto lines) {
    T best[Strip::kMostLines];
    int64_t found[Strip::kMostLines];
    for (int64_t j = 0; j < lines; ++j) {
      best[j] = in[j];
      out[j] = found[j] = 0;
    }
    for (int64_t i = 1; i < strip.length; ++i) {
      for (int64_t j = 0; j < lines; ++j) {
        const int64_t at = i * strip.step + j;
        const bool wins = reaches(in[at], best[j]) || std::isnan(in[at]);
        best[j] = wins ? in[at] : best[j];
        out[at] = found[j] = wins ? i : found[j];
      }
    }
  });
}

}  // namespace

void Running(Context* context, const RoutineCall& call) {
  const int64_t kind = call.parameters[1];
  const int64_t cost = kind == kLogSumExp ? 60 : 3;
  VisitComputed(call.operands[0].element, [&]<typename T>(T) {
    ForEachStrip(context, call, 1, cost, [&](const Strip& strip) {
      const T* in = static_cast<const T*>(call.operands[0].data) + strip.first;
      if (kind >= kArgMax) {
        int64_t* out =
            static_cast<int64_t*>(call.results[0].data) + strip.first;
        return kind == kArgMax
                   ? FindExtremes(in, out, strip, std::greater_equal<T>())
                   : FindExtremes(in, out, strip, std::less_equal<T>());
      }
      T* out = static_cast<T*>(call.results[0].data) + strip.first;
      if constexpr (std::is_floating_point_v<T>) {
        if (kind == kLogSumExp) return Accumulate(in, out, strip, LogAddExp);
      }
      Accumulate(in, out, strip, std::multiplies<>());
    });
  });
}

}  // namespace lithe::core::routines
