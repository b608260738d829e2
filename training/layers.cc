#include "lithe/layers.h"

#include <cmath>
#include <string_view>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "lithe/activations.h"
#include "lithe/masks.h"
#include "lithe/ops.h"
#include "training/inputs.h"
#include "training/lora_state.h"
#include "training/weights.h"

namespace lithe::nn {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

constexpr std::string_view kEmbedding = "Embedding";

struct NamedActivation {
  std::string_view name;
  Expr (*apply)(const Operand&);
};

constexpr NamedActivation kActivations[] = {
    {"linear", [](const Operand& x) { return x.ToExpr(); }},
    {"relu", Relu},
    {"relu6", Relu6},
    {"leaky_relu", [](const Operand& x) { return LeakyRelu(x); }},
    {"elu", Elu},
    {"selu", Selu},
    {"gelu", [](const Operand& x) { return Gelu(x); }},
    {"silu", Silu},
    {"swish", Silu},
    {"mish", Mish},
    {"glu", [](const Operand& x) { return Glu(x); }},
    {"softplus", Softplus},
    {"tanh", Tanh},
    {"sigmoid", Sigmoid},
    {"hard_sigmoid", HardSigmoid},
    {"hard_swish", HardSwish},
    {"hard_silu", HardSwish},
    {"softmax", [](const Operand& x) { return Softmax(x); }},
    {"log_softmax", [](const Operand& x) { return LogSoftmax(x); }},
};

}  // namespace

ActivationFunction::ActivationFunction(std::string name)
    : function_([name = std::move(name)](const Expr& x) {
        std::vector<std::string> known;
        for (const NamedActivation& activation : kActivations) {
          if (activation.name == name) return activation.apply(x);
          known.emplace_back(activation.name);
        }
        return FailTrace(
            absl::StrFormat("no activation is named \"%s\"; there are %s", name,
                            absl::StrJoin(known, ", ")));
      }) {}

Expr Dense::Forward(const Expr& x) {
  const int64_t units = options().units;
  if (!RequirePositive("units", units) || !RequireFeatures("Dense", x)) {
    return {};
  }
  const Expr kernel =
      Weights::Kernel(*this, {x.dim(-1), units},
                      {options().kernel_initializer, internal::WeightType(x)},
                      options().weight_norm);
  Expr y = options().weight_norm
               ? Matmul(x.flat_values(), kernel)
               : Project(x.flat_values(), kernel, *this, "kernel");
  if (options().use_bias) {
    y += Weight("bias", {units},
                {options().bias_initializer, internal::WeightType(x)});
  }
  return options().activation(x.WithFlatValues(y));
}

Expr Embedding::Forward(const Expr& ids) {
  if (!RequirePositive("rows", options().rows) ||
      !RequirePositive("width", options().width)) {
    return {};
  }
  if (!IsInteger(ids.dtype())) {
    return FailTrace(absl::StrFormat(
        "Embedding takes integer ids, but its input is %s. For features, use "
        "Dense; for ids held as floats, Cast(ids, kInt32)",
        ids.ToString()));
  }
  const Expr table = Weight("embeddings", {options().rows, options().width},
                            {options().initializer, options().dtype});
  const Expr rows = Gather(table, ids).WithProducer(kEmbedding);
  return options().mask_zero ? AddMask(rows, ids != 0) : rows;
}

Expr Embedding::Attend(const Expr& x, Location loc) {
  const Call call(*this, loc);
  if (!RequirePositive("rows", options().rows) ||
      !RequirePositive("width", options().width) ||
      !RequireFeatures("Attend", x)) {
    return {};
  }
  const Expr table = Weight("embeddings", {options().rows, options().width},
                            {options().initializer, options().dtype});
  return x.WithFlatValues(
      Matmul(x.flat_values(), table, {.transpose_b = true}));
}

Expr Masking::Forward(const Expr& x) {
  if (x.producer() == kEmbedding) {
    return FailTrace(
        "Masking follows an Embedding, whose row for the padding id is learnt "
        "and does not equal mask_value, so no step would be masked. Remove "
        "Masking and set the Embedding's mask_zero");
  }
  if (!RequireFeatures("Masking", x)) return {};
  const double padding = options().mask_value;
  const Expr values = x.WithMask({});
  const Expr masked = AddMask(
      x,
      ReduceAny(std::isnan(padding) ? !IsNan(values) : values != padding, -1));
  return FillPadding(masked).WithMask(masked.mask());
}

Expr Dropout::Forward(const Expr& x) {
  const double keep = 1 - options().rate;
  if (!RequireFraction("rate", options().rate) || keep == 1 ||
      !RequireMode("Dropout") || CurrentMode() == Mode::kInference) {
    return x;
  }
  const Expr y =
      Select(generator_.Bernoulli(DrawShape::Like(x), keep), x * (1 / keep), 0);
  // So that Masking still sees what it follows.
  return x.producer() == kEmbedding ? y.WithProducer(kEmbedding) : y;
}

Expr Flatten::Forward(const Expr& x) {
  if (x.is_ragged() || x.rank() == 0) {
    return FailTrace(absl::StrFormat(
        "Flatten needs rows of one size, but its input is %s. Use global "
        "pooling, or ToPadded",
        x.ToString()));
  }
  SizeExpr rest = 1;
  for (int axis = 1; axis < x.rank(); ++axis) rest = rest * x.dim(axis);
  if (StepMask(x).empty()) return Reshape(x, {x.dim(0), rest});
  return WithPooledMask(Reshape(FillPadding(x), {x.dim(0), rest}), x,
                        AxisRange(1, x.rank()));
}

Expr RepeatVector::Forward(const Expr& x) {
  if (!RequirePositive("count", options().count) ||
      !Require(x.rank() == 2,
               "RepeatVector takes [batch, features], but its input is " +
                   x.ToString())) {
    return {};
  }
  return BroadcastTo(ExpandDims(x, 1), {x.dim(0), options().count, x.dim(1)});
}

}  // namespace lithe::nn
