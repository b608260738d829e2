// The supplied optimisers and schedules. Scalars are worked out once, in
// float64, so that each weight's update is one elementwise pass.

#include <numbers>

#include "lithe/ops.h"
#include "lithe/optimizers.h"
#include "training/inputs.h"

namespace lithe {

using internal::RequireFraction;
using internal::RequirePositive;

namespace schedule {

Schedule WarmUp(AnyInt steps, Schedule then) {
  return [steps, then = std::move(then)](const Expr& step) {
    RequirePositive("steps", steps);
    const Expr ramp = Minimum((step + 1) / steps, 1);
    if (!then) return ramp;
    return ramp * Cast(then(Maximum(step - steps, 0)), kFloat64);
  };
}

Schedule InverseSqrt(AnyInt warm_up_steps) {
  return [=](const Expr& step) {
    RequirePositive("warm_up_steps", warm_up_steps);
    const Expr progress = (step + 1) / warm_up_steps;
    return Minimum(progress, Rsqrt(progress));
  };
}

Schedule Cosine(AnyInt steps, double floor) {
  return [=](const Expr& step) {
    RequirePositive("steps", steps);
    const Expr angle = Minimum(step / steps, 1) * std::numbers::pi;
    return floor + (1 - floor) / 2 * (1 + Cos(angle));
  };
}

Schedule Step(AnyInt steps, double factor) {
  return [=](const Expr& step) {
    RequirePositive("steps", steps);
    return Pow(factor, Floor(step / steps));
  };
}

}  // namespace schedule

Sgd::Sgd(const SgdOptions& sgd, OptimizerOptions options)
    : Optimizer("sgd", sgd.learning_rate, std::move(options)), sgd_(sgd) {}

void Sgd::Update(const Step& step) {
  RequireFraction("momentum", sgd_.momentum);
  for (size_t i = 0; i < step.weights.size(); ++i) {
    const Variable& weight = step.weights[i];
    const Expr descent =
        step.gradients[i] * Cast(step.learning_rate, weight.dtype());
    if (sgd_.momentum == 0) {
      AssignSub(weight, descent);
      continue;
    }
    const Variable slot = Slot(weight, "momentum");
    const Expr velocity = slot * sgd_.momentum - descent;
    Assign(slot, velocity);
    AssignAdd(weight,
              sgd_.nesterov ? velocity * sgd_.momentum - descent : velocity);
  }
}

Adam::Adam(const AdamOptions& adam, OptimizerOptions options)
    : Adam("adam", adam, 0, std::move(options)) {}

Adam::Adam(std::string_view kind, const AdamOptions& adam, double weight_decay,
           OptimizerOptions options)
    : Optimizer(kind, adam.learning_rate, std::move(options)),
      adam_(adam),
      weight_decay_(weight_decay) {}

AdamW::AdamW(const AdamWOptions& adam, OptimizerOptions options)
    : Adam("adamw",
           {adam.learning_rate, adam.beta_1, adam.beta_2, adam.epsilon,
            adam.epsilon_after_correction},
           adam.weight_decay, std::move(options)) {}

void Adam::Update(const Step& step) {
  RequireFraction("beta_1", adam_.beta_1);
  RequireFraction("beta_2", adam_.beta_2);
  RequirePositive("epsilon", adam_.epsilon);
  const Expr correction = Sqrt(1 - Pow(adam_.beta_2, step.number));
  const Expr rate =
      step.learning_rate * correction / (1 - Pow(adam_.beta_1, step.number));
  const Expr epsilon = adam_.epsilon_after_correction
                           ? correction * adam_.epsilon
                           : Constant(adam_.epsilon, kFloat64);
  const Expr kept = 1 - step.learning_rate * weight_decay_;
  for (size_t i = 0; i < step.weights.size(); ++i) {
    const Variable& weight = step.weights[i];
    const Expr& g = step.gradients[i];
    const DType dtype = weight.dtype();
    const Variable m_slot = Slot(weight, "m"), v_slot = Slot(weight, "v");
    const Expr m = m_slot * adam_.beta_1 + g * (1 - adam_.beta_1);
    const Expr v = v_slot * adam_.beta_2 + Square(g) * (1 - adam_.beta_2);
    const Expr decayed =
        weight_decay_ == 0 ? Expr(weight) : weight * Cast(kept, dtype);
    Assign(m_slot, m);
    Assign(v_slot, v);
    Assign(weight,
           decayed - m * Cast(rate, dtype) / (Sqrt(v) + Cast(epsilon, dtype)));
  }
}

RmsProp::RmsProp(const RmsPropOptions& rms_prop, OptimizerOptions options)
    : Optimizer("rmsprop", rms_prop.learning_rate, std::move(options)),
      rms_prop_(rms_prop) {}

void RmsProp::Update(const Step& step) {
  RequireFraction("rho", rms_prop_.rho);
  RequireFraction("momentum", rms_prop_.momentum);
  RequirePositive("epsilon", rms_prop_.epsilon);
  for (size_t i = 0; i < step.weights.size(); ++i) {
    const Variable& weight = step.weights[i];
    const Expr& g = step.gradients[i];
    const Variable v_slot = Slot(weight, "v");
    const Expr v = v_slot * rms_prop_.rho + Square(g) * (1 - rms_prop_.rho);
    Assign(v_slot, v);
    Expr descent = g * Cast(step.learning_rate, weight.dtype()) /
                   Sqrt(v + rms_prop_.epsilon);
    if (rms_prop_.momentum > 0) {
      const Variable momentum = Slot(weight, "momentum");
      descent += momentum * rms_prop_.momentum;
      Assign(momentum, descent);
    }
    AssignSub(weight, descent);
  }
}

Adagrad::Adagrad(const AdagradOptions& adagrad, OptimizerOptions options)
    : Optimizer("adagrad", adagrad.learning_rate, std::move(options)),
      adagrad_(adagrad) {}

void Adagrad::Update(const Step& step) {
  RequirePositive("epsilon", adagrad_.epsilon);
  internal::Require(adagrad_.initial_accumulator_value >= 0,
                    "the option `initial_accumulator_value` is negative");
  for (size_t i = 0; i < step.weights.size(); ++i) {
    const Variable& weight = step.weights[i];
    const Expr& g = step.gradients[i];
    const Variable slot =
        Slot(weight, "accumulator", adagrad_.initial_accumulator_value);
    const Expr squares = slot + Square(g);
    Assign(slot, squares);
    AssignSub(weight, g * Cast(step.learning_rate, weight.dtype()) /
                          Sqrt(squares + adagrad_.epsilon));
  }
}

}  // namespace lithe
