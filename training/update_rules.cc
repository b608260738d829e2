// The supplied optimisers and schedules. Scalars are worked out once, in
// float64, so that each weight's update is one elementwise pass.

#include <numbers>

#include "lithe/ops.h"
#include "lithe/optimizers.h"
#include "training/inputs.h"
#include "training/optimizer_record.h"
#include "training/weight_part.h"

namespace lithe {

using internal::OptimizerRecord;
using internal::RequireFraction;
using internal::RequirePositive;
using internal::RowUpdates;
using internal::WeightPart;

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
    : Optimizer(kind, adam.learning_rate, std::move(options), weight_decay),
      adam_(adam) {
  OptimizerRecord::Of(*this).row_updates =
      adam.row_wise ? RowUpdates::kAll : RowUpdates::kMarked;
}

AdamW::AdamW(const AdamWOptions& adam, OptimizerOptions options)
    : Adam("adamw",
           {adam.learning_rate, adam.beta_1, adam.beta_2, adam.epsilon,
            adam.epsilon_after_correction, adam.row_wise},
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
  for (size_t i = 0; i < step.weights.size(); ++i) {
    const Variable& weight = step.weights[i];
    const Expr& g = step.gradients[i];
    const DType dtype = weight.dtype();
    const Variable m_slot = Slot(weight, "m"), v_slot = Slot(weight, "v");
    if (i >= step.rows.size() || step.rows[i].empty()) {
      const Expr m = m_slot * adam_.beta_1 + g * (1 - adam_.beta_1);
      const Expr v = v_slot * adam_.beta_2 + Square(g) * (1 - adam_.beta_2);
      Assign(m_slot, m);
      Assign(v_slot, v);
      AssignSub(weight,
                m * Cast(rate, dtype) / (Sqrt(v) + Cast(epsilon, dtype)));
      continue;
    }
    // SparseAdam adds epsilon to the root of the raw moment.
    const WeightPart part = {step.rows[i]};
    const Expr m = part.Read(m_slot), v = part.Read(v_slot);
    const Expr m_change = (g - m) * (1 - adam_.beta_1);
    const Expr v_change = (Square(g) - v) * (1 - adam_.beta_2);
    part.Add(m_slot, m_change);
    part.Add(v_slot, v_change);
    part.Add(weight, (m + m_change) * Cast(-rate, dtype) /
                         (Sqrt(v + v_change) + adam_.epsilon));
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
      adagrad_(adagrad) {
  OptimizerRecord::Of(*this).row_updates = RowUpdates::kMarkedOrFree;
}

void Adagrad::Update(const Step& step) {
  RequirePositive("epsilon", adagrad_.epsilon);
  internal::Require(adagrad_.initial_accumulator_value >= 0,
                    "the option `initial_accumulator_value` is negative");
  for (size_t i = 0; i < step.weights.size(); ++i) {
    const Variable& weight = step.weights[i];
    const Expr& g = step.gradients[i];
    const Variable slot =
        Slot(weight, "accumulator", adagrad_.initial_accumulator_value);
    const WeightPart part = {i < step.rows.size() ? step.rows[i] : Expr()};
    const Expr squares = part.Read(slot) + Square(g);
    part.Add(slot, Square(g));
    part.Add(weight, g * Cast(-step.learning_rate, weight.dtype()) /
                         Sqrt(squares + adagrad_.epsilon));
  }
}

Lion::Lion(const LionOptions& lion, OptimizerOptions options)
    : Optimizer("lion", lion.learning_rate, std::move(options),
                lion.weight_decay),
      lion_(lion) {}

void Lion::Update(const Step& step) {
  RequireFraction("beta_1", lion_.beta_1);
  RequireFraction("beta_2", lion_.beta_2);
  for (size_t i = 0; i < step.weights.size(); ++i) {
    const Variable& weight = step.weights[i];
    const Expr& g = step.gradients[i];
    const Variable m = Slot(weight, "momentum");
    AssignSub(weight, Sign(m * lion_.beta_1 + g * (1 - lion_.beta_1)) *
                          Cast(step.learning_rate, weight.dtype()));
    Assign(m, m * lion_.beta_2 + g * (1 - lion_.beta_2));
  }
}

Adafactor::Adafactor(const AdafactorOptions& adafactor,
                     OptimizerOptions options)
    : Optimizer("adafactor", adafactor.learning_rate, std::move(options),
                adafactor.weight_decay),
      adafactor_(adafactor) {}

void Adafactor::Update(const Step& step) {
  RequirePositive("epsilon_1", adafactor_.epsilon_1);
  internal::RequireNotNegative("epsilon_2", adafactor_.epsilon_2);
  RequirePositive("clip_threshold", adafactor_.clip_threshold);
  internal::Require(adafactor_.beta_2_decay <= 0,
                    "the option `beta_2_decay` must not be above 0");
  const Expr share = Pow(step.number, adafactor_.beta_2_decay);
  const Expr rate = Minimum(step.learning_rate, Rsqrt(step.number));
  const auto root_mean_square = [](const Expr& x) {
    return Sqrt(ReduceMean(Square(x)));
  };
  for (size_t i = 0; i < step.weights.size(); ++i) {
    const Variable& weight = step.weights[i];
    if (weight.size() == 0) continue;
    const Expr& g = step.gradients[i];
    const DType dtype = weight.dtype();
    const Expr squares = Square(g) + adafactor_.epsilon_1;
    const auto track = [&](const Variable& slot, const Expr& sample) {
      Assign(slot, slot * Cast(1 - share, dtype) + sample * Cast(share, dtype));
      return Expr(slot);
    };
    // The running mean of the squares along `axis`, which stays as a 1.
    const auto factor = [&](std::string_view name, int axis) {
      std::vector<int64_t> shape(weight.shape().begin(), weight.shape().end());
      shape.erase(shape.end() + axis);
      return ExpandDims(
          track(SlotOfShape(weight, name, shape), ReduceMean(squares, axis)),
          axis);
    };
    Expr update;
    if (weight.rank() < 2) {
      update = g * Rsqrt(track(Slot(weight, "v"), squares));
    } else {
      // Roots come first, as the product of two small factors may underflow.
      const Expr rows = factor("r", -1);
      update = g * Rsqrt(factor("c", -2)) *
               (Sqrt(ReduceMean(rows, -2, {.keepdims = true})) * Rsqrt(rows));
    }
    const Expr size = Maximum(root_mean_square(weight), adafactor_.epsilon_2);
    const Expr excess =
        Maximum(root_mean_square(update) / adafactor_.clip_threshold, 1);
    AssignSub(weight, update * (size * Cast(rate, dtype) / excess));
  }
}

}  // namespace lithe
