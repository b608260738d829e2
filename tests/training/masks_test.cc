// A padded, masked batch against the ragged one, through plain ops and layers.

#include <cmath>
#include <random>

#include "tests/training/support.h"

namespace lithe {
namespace {

constexpr int64_t kFeatures = 2;

// Takes [batch, steps, 2], ragged or masked, and weights [2, 2].
using Model = std::function<Expr(const Expr& x, const Expr& w)>;

struct Case {
  std::string name;
  Model masked;
  // For an op that takes no ragged value, or takes it in another way.
  Model ragged = nullptr;
  int64_t least_steps = 0;
};

void PrintTo(const Case& test, std::ostream* out) { *out << test.name; }

// Ragged rows, the same rows scattered among padding, their mask, and weights.
Values RandomBatch(uint64_t seed, int64_t least_steps) {
  std::mt19937_64 random(seed);
  const int64_t rows = 1 + random() % 4;
  const int64_t steps = seed == 0 ? least_steps : 3 + random() % 6;
  const double fills[] = {NAN, INFINITY, -INFINITY, 0, -9};
  Tensor padded = Noise({rows, steps, kFeatures}, seed, kFloat64);
  Tensor mask = Ok(Tensor::Zeros(kBool, {rows, steps}));
  std::vector<double> flat;
  std::vector<int64_t> lengths;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t length = least_steps + random() % (steps - least_steps + 1);
    lengths.push_back(length);
    bool* real = mask.mutable_data<bool>() + row * steps;
    std::fill_n(real, length, true);
    if (seed % 3 == 1) std::reverse(real, real + steps);
    for (int64_t i = 1; seed % 3 == 2 && i < steps; ++i) {
      std::swap(real[i], real[random() % (i + 1)]);
    }
    double* values = padded.mutable_data<double>() + row * steps * kFeatures;
    for (int64_t i = 0; i < steps * kFeatures; ++i) {
      if (real[i / kFeatures]) {
        flat.push_back(values[i]);
      } else {
        values[i] = fills[random() % std::size(fills)];
      }
    }
  }
  const Tensor values = Ok(
      Tensor::Vector(flat).Reshape({std::ssize(flat) / kFeatures, kFeatures}));
  return {Ok(RaggedTensor::FromLengths(values, Tensor::Vector(lengths))),
          padded, mask, Noise({kFeatures, kFeatures}, seed + 1, kFloat64)};
}

Expr RealElements(const Expr& y) {
  const Expr flat = Reshape(y.flat_values(), {-1});
  return BooleanMask(flat, OnesLike(flat, kBool));
}

// The real results, their gradients, and if `deep` a second derivative.
Exprs Observe(const Model& model, const Expr& x, const Expr& w, bool deep) {
  const Expr y = Cast(model(x * w[0] + w[1], w), kFloat64);
  const Exprs gradients = Gradients(Sin(y), {x, w});
  return {RealElements(y), RealElements(gradients[0]), gradients[1],
          deep ? Gradient(Square(gradients[1]), w) : w};
}

class PaddedAndRagged : public ::testing::TestWithParam<Case> {};

TEST_P(PaddedAndRagged, Agree) {
  const Case& test = GetParam();
  for (Backend backend : {Backend::kInterpreter, Backend::kJit}) {
    const Function both =
        Ok(Trace({RaggedTensorSpec("rows", kFloat64, {"n", Ragged, kFeatures}),
                  TensorSpec("padded", kFloat64, {"n", "t", kFeatures}),
                  TensorSpec("mask", kBool, {"n", None}),
                  TensorSpec("w", kFloat64, {kFeatures, kFeatures})},
                 [&](Expr rows, Expr padded, Expr mask, Expr w) {
                   // Second derivatives take long to compile.
                   const bool deep = backend == Backend::kInterpreter;
                   Exprs all = Observe(test.ragged ? test.ragged : test.masked,
                                       rows, w, deep);
                   for (const Expr& each :
                        Observe(test.masked, padded.WithMask(mask), w, deep)) {
                     all.push_back(each);
                   }
                   return all;
                 },
                 {.backend = backend}));
    ASSERT_FALSE(HasFailure());
    for (uint64_t seed = 0; seed < 13; ++seed) {
      const Values results =
          Ok(both.Call<Values>(RandomBatch(seed, test.least_steps)));
      ASSERT_EQ(results.size(), 8) << "seed " << seed;
      for (size_t i = 0; i < 4; ++i) {
        ASSERT_THAT(Elements(results[i + 4]), Near(Elements(results[i]), 1e-8))
            << "seed " << seed << ", result " << i;
      }
    }
  }
}

Expr Steps(const Expr& x, Slice slice) { return x[{Slice(), slice}]; }
Expr TimeMajor(const Expr& x) { return Transpose(x, {1, 0, 2}); }
Expr Kernel(const Expr& w) { return Stack({w, w * w, Sin(w)}); }
Expr Attend(const Expr& x, const Expr& w) {
  return Matmul(Softmax(Matmul(Matmul(x, w), x, {.transpose_b = true})), x);
}
Expr Root(const Expr& x) { return Select(x > 0, Sqrt(x), 0); }
// Ragged rows that still hold the padding, under its mask.
Expr InRows(const Expr& x) {
  const Expr all = OnesLike(x.mask());
  return RaggedFromMask(x.WithMask({}), all)
      .WithMask(RaggedFromMask(x.mask(), all));
}
// A model of one sequence, on each row.
Model EachRow(Model model) {
  return [=](const Expr& x, const Expr& w) {
    return Map(x, [&](Expr row) { return model(row, w); });
  };
}
auto Recur(const Expr& w) {
  return [w](Expr h, Expr x) {
    h = Tanh(Matmul(h, w) + Log(x * x + 0.5));
    return std::pair(h, h);
  };
}

#define MODEL(...) \
  [](const Expr& x, [[maybe_unused]] const Expr& w) { return __VA_ARGS__; }

const Case kCases[] = {
    {"Elementwise",
     MODEL(Select(x > 0, Sqrt(Abs(x)), Relu(x)) / (x * x + w[0] * w[0]) +
           Clip(x, -0.5, 0.5) + Cast(Cast(x * 9, kInt32) % 3, kFloat64) +
           StopGradient(x))},
    {"Sums", MODEL(ReduceSum(x, 1) + ReduceSum(x) + ReduceSum(x, {0, 1}))},
    {"Moments",
     MODEL((x - ReduceMean(x, 1, {.keepdims = true})) *
               ReduceVariance(x, {1, 2}, {.keepdims = true}) +
           ReduceMean(x)),
     nullptr, 1},
    {"Extremes",
     MODEL(ReduceMax(x, 1) + ReduceMin(x, 1) * ReduceLogSumExp(x, 1) +
           Cast(ArgMax(x, 1) * 9 + ArgMin(x, 1), kFloat64)),
     nullptr, 1},
    {"Bools", MODEL(ReduceAny(x > 0, 1) != ReduceAll(x > -0.5, 1))},
    {"SoftmaxAndCumsum",
     MODEL(Softmax(x, 1) + LogSoftmax(x, 1) * Softmax(x) +
           Cumsum(x, 1, {.exclusive = true, .reverse = true}))},
    {"Layout",
     MODEL(ReduceSum(Squeeze(Transpose(ExpandDims(x, 1), {3, 1, 0, 2}), 1),
                     {0, 2})),
     MODEL(ReduceSum(x, {1, 2}))},
    {"Reshape",
     MODEL(Cumsum(Reshape(Matmul(Reshape(x, {-1, 2}), w), x.shape()), 1)),
     MODEL(Cumsum(Matmul(x, w), 1))},
    {"Features",
     MODEL(Stack(SplitEvenly(Concat({x, Tile(x, {1, 1, 2})}, 2), 3, 2),
                 3)[{Slice(), Slice(), 1}])},
    {"Shifted", MODEL(Steps(x, {1, {}}) * Steps(x, {{}, -1}))},
    {"Slices", MODEL(Concat({Steps(x, {{}, 2}), Steps(x, {-3, {}, 2}),
                             Steps(x, {-2, {}, -2})},
                            1))},
    {"FirstAndLast", MODEL(x[{Slice(), 0}] * x[{Slice(), -1}]), nullptr, 1},
    {"Reverse",
     MODEL(Concat({Reverse(x, 1) * x, Cumsum(Reverse(x, 1), 1)}, 2))},
    {"Joined", MODEL(Concat({x, ReduceSum(x, 1, {.keepdims = true})}, 1) *
                     Concat({ReduceSum(x * x, 1, {.keepdims = true}), x}, 1))},
    {"Batches", MODEL(ReduceSum(Concat({x, Steps(x, {{}, {}, -1})}, 0), 1))},
    {"Gather", MODEL(Gather(x, ArgMax(x, 1), {.axis = 1, .batch_dims = 1})),
     nullptr, 1},
    {"Lookup", MODEL(Gather(w, Cast(x > 0, kInt32)) +
                     OneHot(Cast(x > 0, kInt32), 2, kFloat64))},
    {"Segments",
     MODEL(SegmentMean(x, ArgMax(x), 2) + ScatterAdd(w, ArgMin(x), x))},
    {"TopK", MODEL(TopK(ReduceSum(x, 2), 2).values),
     EachRow(MODEL(TopK(ReduceSum(x, 1), 2).values)), 2},
    {"Attention", Attend, EachRow(Attend)},
    {"Einsum", MODEL(Einsum("bti,btj,jk->bik", {x, Sin(x), w})),
     EachRow(MODEL(Einsum("ti,tj,jk->ik", {x, Sin(x), w})))},
    {"EinsumOutOfLine", MODEL(Einsum("bti,btj->bij", {x, Reverse(Sin(x), 1)})),
     EachRow(MODEL(Einsum("ti,tj->ij", {x, Reverse(Sin(x), 0)})))},
    {"CrossEntropies", MODEL(SparseSoftmaxCrossEntropy(ArgMin(x), x) +
                             SoftmaxCrossEntropy(Sigmoid(x), x) +
                             ReduceSum(SigmoidCrossEntropy(Sigmoid(x), x), 2))},
    {"Losses",
     MODEL(MeanSquaredError(Sin(x), x) + MeanAbsoluteError(x * x, x) +
           SparseCrossEntropy(ArgMin(x), x, {.label_smoothing = 0.1}) +
           CrossEntropy(Sigmoid(x), Softmax(x), {.from_logits = false}) +
           BinaryCrossEntropy(x > 0, Softmax(x), {.from_logits = false}))},
    {"ConvInPlace",
     MODEL(x +
           Conv(x, Kernel(w), {.dilations = {2}, .padding = Padding::kSame}) +
           Conv(x, Kernel(w), {.padding = Padding::kCausal}))},
    {"ConvStrided",
     MODEL(Conv(x, Kernel(w), {.strides = {2}, .padding = Padding::kSame}))},
    {"ConvValid", MODEL(Conv(x, Kernel(w)) * Steps(x, {2, {}}))},
    {"Pools",
     MODEL(MaxPool(x, {.window = {3}, .padding = Padding::kSame}) *
           AveragePool(x, {.window = {3}, .padding = Padding::kSame}))},
    {"ConvPadded",
     MODEL(Conv(x, Kernel(w), {.strides = {2}, .explicit_padding = {{3, 1}}}))},
    {"PoolsPadded",
     MODEL(MaxPool(x, {.window = {2}, .explicit_padding = {{1, 1}}}) *
           AveragePool(x, {.window = {2}, .explicit_padding = {{1, 1}}}))},
    {"PoolsRoundedUp",
     MODEL(MaxPool(x, {.window = 3, .strides = 2, .ceil_mode = true}) *
               AveragePool(x, {3, 2, Padding::kValid, {}, {}, true, true}) +
           AveragePool(x, {3, 2, Padding::kValid, {}, {}, true, false, 5}))},
    {"PoolsCounted",
     MODEL(AveragePool(x, {3, 2, Padding::kValid, {{1, 1}}, {}, true, true}))},
    {"ConvCircular", MODEL(x * Conv(x, Kernel(w),
                                    {.padding = Padding::kSame,
                                     .padding_mode = PadMode::kCircular}))},
    {"ConvTranspose",
     MODEL(x * ConvTranspose(x, Kernel(w), {.padding = Padding::kSame}))},
    {"PadRows", MODEL(Pad(x, {{0, 0}, {2, 1}, {0, 0}}, PadMode::kReflect) +
                      Pad(x, {{0, 0}, {1, 2}, {0, 0}}, 3))},
    {"Resize", MODEL(ResizeBy(InRows(x), {1.5})), MODEL(ResizeBy(x, {1.5}))},
    {"AdaptivePools",
     MODEL(AdaptiveMaxPool(x, {2}) * AdaptiveAveragePool(x, {2}))},
    {"PixelShuffle", MODEL(PixelUnshuffle(Sin(PixelShuffle(x, 2)), 2))},
    {"NormsOfRows",
     MODEL(GroupNormalize(x, 1, {0.1, w[0]}) * InstanceNormalize(x, {0.1}) +
           RmsNormalize(x, {1, 0.1}) * L2Normalize(x, {1}))},
    {"Norms",
     MODEL(Normalize(x, {0, 1}, {.epsilon = 0.1, .scale = w[0]}) *
               Normalize(x, -1, {.epsilon = 0.1, .offset = w[1]}) +
           Moments(x, {0, 1}).variance + ExpandDims(Moments(x, -1).mean, -1))},
    {"CausalAttention", MODEL(Squeeze(ScaledDotProductAttention(
                                          ExpandDims(Steps(x, {1, {}}), 2),
                                          ExpandDims(Matmul(x, w), 2),
                                          ExpandDims(x, 2), {.causal = true}),
                                      2))},
    {"Map", EachRow(MODEL(x * ReduceSum(Exp(x), 0)))},
    {"Scan",
     MODEL(TimeMajor(
         Scan(Zeros({x.dim(0), 2}, kFloat64), TimeMajor(x), Recur(w)).second)),
     MODEL(RaggedScan(Zeros({x.dim(0), 2}, kFloat64), x, Recur(w)).second)},
    {"ScanOfOneRow", EachRow(MODEL(Scan(w[0], x, Recur(w)).first))},
    {"RaggedScan",
     MODEL(RaggedScan(Zeros({x.dim(0), 2}, kFloat64), InRows(x), Recur(w))
               .second),
     MODEL(RaggedScan(Zeros({x.dim(0), 2}, kFloat64), x, Recur(w)).second)},
    {"RaggedOutOfLine", MODEL(Reverse(InRows(x), 1) * InRows(x)),
     MODEL(Reverse(x, 1) * x)},
    {"RaggedSubscripts",
     MODEL(Steps(InRows(x), {1, {}}) * ExpandDims(InRows(x)[{Slice(), -1}], 1)),
     MODEL(Steps(x, {1, {}}) * ExpandDims(x[{Slice(), -1}], 1)), 1},
    {"RaggedChoice", MODEL(Root(InRows(x))), MODEL(Root(x))},
    {"ElementCount", MODEL(x * ElementCount(x))},
    {"Cond",
     MODEL(Cond(
         w[{0, 0}] > 0, [&] { return Exp(x); }, [&] { return x * x; }))},
    {"While", MODEL(While(
                        std::pair(0, x), [](Expr i, Expr) { return i < 2; },
                        [&](Expr i, Expr y) {
                          return std::pair(i + 1, Cumsum(Sin(y), 1) * x);
                        })
                        .second)},
    {"Recompute", MODEL(Recompute([&] { return Exp(x); }))},
    {"CustomGradient",
     MODEL(CustomGradient(
         {x}, x* x, [&](const Expr& g) { return Exprs{Cumsum(g * x, 1)}; }))},
};

INSTANTIATE_TEST_SUITE_P(Ops, PaddedAndRagged, ::testing::ValuesIn(kCases),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace lithe
