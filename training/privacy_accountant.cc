// With the sampling rate q and the noise multiplier s, a step's divergence of
// order a is log E[(1 - q + q exp((2z - 1) / (2 s^2)))^a] / (a - 1), where z is
// normal with the deviation s.

#include "training/privacy_accountant.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/str_format.h"
#include "lithe/privacy.h"
#include "lithe/status_macros.h"

namespace lithe {
namespace {

double LogAdd(double a, double b) {
  const double larger = std::max(a, b);
  if (std::isinf(larger)) return larger;
  return larger + std::log1p(std::exp(std::min(a, b) - larger));
}

// For a whole order, the binomial theorem gives the expectation.
double LogMomentBySum(int order, double rate, double noise) {
  double sum = -HUGE_VAL;
  double log_binomial = 0;
  for (int k = 0; k <= order; ++k) {
    if (k > 0) log_binomial += std::log((order - k + 1.0) / k);
    sum = LogAdd(sum, log_binomial + k * std::log(rate) +
                          (order - k) * std::log1p(-rate) +
                          k * (k - 1) / noise / noise / 2);
  }
  return sum;
}

// The integrand is smooth within pi s^2 of the real line, so equal steps of
// this size leave an error near the last bit.
double LogMomentByIntegral(double order, double rate, double noise) {
  constexpr double kReach = 12;
  const double step = std::min(noise, 1.0) / 2;
  const auto points = static_cast<int>((order / noise + 2 * kReach) / step);
  double sum = -HUGE_VAL;
  for (int i = 0; i <= points; ++i) {
    const double unit = i * step - kReach;
    const double log_ratio = LogAdd(
        std::log1p(-rate), std::log(rate) + (unit - 0.5 / noise) / noise);
    sum = LogAdd(sum, order * log_ratio - unit * unit / 2);
  }
  return sum + std::log(step * std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

double Divergence(double order, double rate, double noise) {
  if (noise == 0) return HUGE_VAL;
  if (rate == 1) return order / noise / noise / 2;
  // With very little noise the integral is long, and a higher order bounds it.
  constexpr double kLeastForIntegral = 0.1;
  if (noise < kLeastForIntegral) order = std::ceil(order);
  const double moment =
      order == std::floor(order)
          ? LogMomentBySum(static_cast<int>(order), rate, noise)
          : LogMomentByIntegral(order, rate, noise);
  return std::max(moment, 0.0) / (order - 1);
}

absl::Status Invalid(const char* need, double found) {
  return absl::InvalidArgumentError(
      absl::StrFormat("%s, but is %g", need, found));
}

}  // namespace

std::vector<double> internal::RenyiOrders() {
  std::vector<double> orders;
  for (int tenths = 11; tenths < 110; ++tenths) orders.push_back(tenths / 10.0);
  for (int order = 11; order < 64; ++order) orders.push_back(order);
  for (int order = 64; order <= 1024; order *= 2) {
    orders.insert(orders.end(), {1.0 * order, 1.5 * order});
  }
  return orders;
}

std::vector<double> internal::StepDivergences(double sampling_rate,
                                              double noise_multiplier) {
  std::vector<double> divergences = RenyiOrders();
  for (double& each : divergences) {
    each = Divergence(each, sampling_rate, noise_multiplier);
  }
  return divergences;
}

absl::StatusOr<double> internal::EpsilonOf(
    const std::vector<double>& divergences, double delta) {
  if (!(delta > 0 && delta < 1)) {
    return Invalid("delta must be above 0 and below 1, such as 1e-5", delta);
  }
  if (std::ranges::max(divergences) == 0) return 0;
  const std::vector<double> orders = RenyiOrders();
  double least = HUGE_VAL;
  for (size_t i = 0; i < orders.size(); ++i) {
    const double order = orders[i];
    least = std::min(least, divergences[i] + std::log1p(-1 / order) -
                                std::log(delta * order) / (order - 1));
  }
  return std::max(least, 0.0);
}

absl::StatusOr<double> EpsilonFor(double noise_multiplier,
                                  const PrivacyPlanOptions& plan) {
  if (!(noise_multiplier >= 0) || std::isinf(noise_multiplier)) {
    return Invalid("noise_multiplier must be finite and not negative",
                   noise_multiplier);
  }
  if (!(plan.sampling_rate > 0 && plan.sampling_rate <= 1)) {
    return Invalid(
        "sampling_rate, which is batch_size / example_count, must be above 0 "
        "and at most 1",
        plan.sampling_rate);
  }
  const auto steps = static_cast<double>(plan.steps.value());
  if (steps < 1) return Invalid("steps must be positive", steps);
  std::vector<double> divergences =
      internal::StepDivergences(plan.sampling_rate, noise_multiplier);
  for (double& each : divergences) each *= steps;
  return internal::EpsilonOf(divergences, plan.delta);
}

absl::StatusOr<double> NoiseMultiplierFor(double epsilon,
                                          const PrivacyPlanOptions& plan) {
  if (!(epsilon > 0) || std::isinf(epsilon)) {
    return Invalid("epsilon must be positive and finite", epsilon);
  }
  double too_little = 1e-3, enough = 1e6;
  LITHE_ASSIGN_OR_RETURN(const double least, EpsilonFor(enough, plan));
  if (least > epsilon) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "no noise brings epsilon down to %g, as the accountant shows no less "
        "than %.2g for this run; allow a larger epsilon or delta",
        epsilon, least));
  }
  while (enough > too_little * 1.001) {
    const double middle = std::sqrt(too_little * enough);
    LITHE_ASSIGN_OR_RETURN(const double spent, EpsilonFor(middle, plan));
    (spent <= epsilon ? enough : too_little) = middle;
  }
  return enough;
}

}  // namespace lithe
