// Norms and weighted sums of the gradients of rows, which are not stored.

#include "tests/batching/support.h"

namespace lithe::harness {
namespace {

using Loss = std::function<Expr(Expr x, Expr w)>;
using OfRow = const std::function<Expr(Expr)>&;
// Gives the norms and the clipped sum, from the rows and one row's gradient.
using Clipper = std::vector<Expr> (*)(const Expr& rows, OfRow gradient);

#define LOSS(...) [](Expr x, Expr w) { return ReduceSum(Sin(__VA_ARGS__)); }

std::vector<Expr> ClipInside(const Expr& rows, OfRow gradient) {
  const auto [norms, clipped] = Map(rows, [&](Expr x) {
    const Expr g = gradient(x);
    const Expr norm = Sqrt(ReduceSum(Square(g)));
    return std::pair(norm, Select(norm > 3, g * 3 / norm, g));
  });
  return {norms, ReduceSum(clipped, 0)};
}

std::vector<Expr> ClipOutside(const Expr& rows, OfRow gradient) {
  const Expr all = Map(rows, gradient);
  const Expr norms = Sqrt(ReduceSum(all * all, {1, 2}, {.keepdims = true}));
  return {norms, ReduceSum(Minimum(3 / norms, 1) * all, 0)};
}

std::vector<Expr> ClipByProducts(const Expr& rows, OfRow gradient) {
  const Expr all = Map(rows, gradient);
  const Expr norms = Sqrt(Einsum("bij,bij->b", {all, all}));
  return {Einsum("bij,b->ij", {all, norms}),
          Einsum("b,bij->ij", {1 / (norms + 1), all})};
}

std::vector<Expr> ClipInABranch(const Expr& rows, OfRow gradient) {
  const auto clip = [&](Expr x) {
    const Expr g = gradient(x);
    const Expr norm = Sqrt(ReduceSum(Square(g)));
    return Cond(norm > 3, [&] { return g * 3 / norm; }, [&] { return g; });
  };
  return {ReduceSum(Map(rows, clip), 0)};
}

std::vector<Expr> ClipInASecondMap(const Expr& rows, OfRow gradient) {
  return ClipInside(Map(rows, gradient), [](Expr g) { return g; });
}

// Rows are `[n, width]`, and the weight is `[width, width]`. The last call
// would take twice its limit if the gradients of its rows were stored.
void ExpectUnstored(const Loss& loss, Clipper clip = ClipInside,
                    Location loc = Location::current()) {
  const testing::ScopedTrace trace(loc.file_name(), loc.line(), "");
  constexpr int64_t kWidth = 96, kRows = 600;
  const Tensor w = Numbers({kWidth, kWidth}, 1);
  const auto body = [&](Expr rows, Expr large) {
    const Expr weight = large / 8;
    return clip(rows,
                [&](Expr x) { return Gradient(loss(x, weight), weight); });
  };
  for (bool ragged : {true, false}) {
    SCOPED_TRACE(ragged ? "ragged" : "dense");
    const Signature signature = {
        ragged ? RaggedTensorSpec(kFloat64, {"rows", Ragged, kWidth})
               : Spec(TensorSpec(kFloat64, {"rows", "n", kWidth})),
        TensorSpec(kFloat64, {kWidth, kWidth})};
    const auto call = [&](const std::vector<int64_t>& lengths) {
      const int64_t n = lengths.empty() ? 2 : lengths[0];
      return std::vector<Value>{
          ragged ? Value(NumberRows(lengths, {kWidth}))
                 : Value(Numbers({std::ssize(lengths), n, kWidth})),
          w};
    };
    const Function loop =
        Must(Trace(signature, body, {.backend = Backend::kInterpreter}));
    const Function folded =
        Must(Trace(signature, body, {.backend = Backend::kJit}));
    for (const auto& in :
         {call({3, 0, 1}), call({50, 2}), call({0}), call({})}) {
      EXPECT_TRUE(Gives(folded, in, Must(loop.Call<std::vector<Value>>(in))));
    }
    ASSERT_TRUE(SetMemoryLimit(kRows * w.byte_size() / 2).ok());
    EXPECT_EQ(folded.Call(call(std::vector<int64_t>(kRows, 2))),
              absl::OkStatus());
    ASSERT_TRUE(SetMemoryLimit(0).ok());
  }
}

Expr Ids(const Expr& x) { return Cast(Abs(x[{Slice(), 0}]) * 9, kInt64); }

TEST(RowGradients, HoweverTheClippingIsWritten) {
  for (Clipper clip : {ClipInside, ClipOutside, ClipByProducts, ClipInABranch,
                       ClipInASecondMap}) {
    ExpectUnstored(LOSS(Matmul(x, w)), clip);
  }
}

TEST(RowGradients, OfOuterProducts) {
  ExpectUnstored(LOSS(Matmul(ReduceSum(x, 0, {.keepdims = true}), w)));
  ExpectUnstored(LOSS(Matmul(x[Slice(1, {})], w, {.transpose_b = true})));
}

// All steps have one cotangent, which is infinite for the mean of none.
TEST(RowGradients, BelowAMeanOverTheSteps) {
  ExpectUnstored(LOSS(ReduceSum(Matmul(x, w), 0)));
  ExpectUnstored([](Expr x, Expr w) {
    const Expr y = Matmul(Tanh(Matmul(x, w)), w, {.transpose_b = true});
    return ReduceSum(ReduceMean(y, 0) * Cast(Range(96), kFloat64));
  });
}

TEST(RowGradients, OfPartsOfAWeight) {
  ExpectUnstored(LOSS(Matmul(x, w[{Slice(), Slice(0, 48)}]) *
                      Matmul(Cos(x), w[{Slice(), Slice(48, {})}])));
  ExpectUnstored(LOSS(x * w[Slice(0, x.dim(0))]));
}

TEST(RowGradients, OfLookups) { ExpectUnstored(LOSS(x * Gather(w, Ids(x)))); }

TEST(RowGradients, OfTiedWeights) {
  ExpectUnstored(LOSS(Matmul(Tanh(Matmul(x, w)), w)));
  ExpectUnstored(LOSS(Matmul(Gather(w, Ids(x)), w, {.transpose_b = true})));
}

TEST(RowGradients, OfAConvolution) {
  ExpectUnstored(LOSS(Conv(ExpandDims(x, 0), Reshape(w, {3, 96, 32}),
                           {.strides = 2, .padding = Padding::kSame})));
}

TEST(RowGradients, OfARecurrence) {
  ExpectUnstored([](Expr x, Expr w) {
    const auto step = [&](Expr h, Expr input) {
      return std::pair(Tanh(Matmul(h, w) + input), std::tuple());
    };
    return ReduceSum(Scan(Ones({1, 96}, kFloat64), x, step).first);
  });
}

// The two steps of a row all but cancel, which Gram matrices cannot show.
TEST(RowGradients, ANormKeepsItsDigitsWhereTermsCancel) {
  const auto norms = [](Expr gaps, Expr w) {
    return Map(gaps, [&](Expr gap) {
      const Expr steps = Stack({gap * 0 + 1, gap + 1});
      const Expr y = Matmul(Ones({2, 32}) * ExpandDims(steps, 1), w) / gap;
      return Sqrt(ReduceSum(Square(Gradient(y[1] - y[0], w))));
    });
  };
  const Function function = Must(Trace(
      {TensorSpec(kFloat32, {"rows"}), TensorSpec(kFloat32, {32, 32})}, norms));
  EXPECT_TRUE(Gives(function, {F32({0x1p-14, 0.5}), HostZeros({32, 32})},
                    {F32({32, 32})}));
}

TEST(RowGradients, ARowThatIsLeftOutMayHaveNansInBothFactors) {
  const auto sum = [](Expr rows, Expr w) {
    const Expr kept = Map(rows, [&](Expr x) {
      const Expr g = Gradient(ReduceSum(Sin(Matmul(x, w))), w);
      const Expr norm = Sqrt(ReduceSum(Square(g)));
      return Select(IsFinite(norm), g / norm, 0);
    });
    return ReduceSum(kept, 0);
  };
  const Function function = Must(Trace(
      {TensorSpec(kFloat64, {"rows", 3, 20}), TensorSpec(kFloat64, {20, 20})},
      sum));
  Tensor rows = Numbers({4, 3, 20});
  rows.mutable_data<double>()[0] = NAN;
  const Tensor w = Numbers({20, 20}, 1);
  EXPECT_TRUE(Gives(function, {rows, w},
                    {Must(function.Call<Tensor>(Must(rows.Slice(1, 4)), w))}));
}

TEST(RowGradients, ANanReachesWhatItWouldIfTheyWereStored) {
  const Function nans = Must(
      Trace({TensorSpec(kFloat32, {"rows", 20}), TensorSpec(kFloat32, {"rows"}),
             TensorSpec(kFloat32, {20, 20})},
            [](Expr rows, Expr scales, Expr w) {
              const Expr all = Map(rows, [&](Expr x) {
                return Gradient(x * w[Cast(IsNan(x[0]), kInt64)], w);
              });
              const Expr scale = Reshape(scales, {scales.dim(0), 1, 1});
              const Expr sum = ReduceSum(Select(scale != 0, all * scale, 0), 0);
              return ReduceSum(Cast(IsNan(sum), kFloat32));
            }));
  Tensor rows = HostZeros({2, 20});
  rows.mutable_data<float>()[0] = NAN;
  const Tensor w = HostZeros({20, 20});
  EXPECT_TRUE(Gives(nans, {rows, F32({0, 1}), w}, {Tensor::Scalar(0.0F)}));
  EXPECT_TRUE(Gives(nans, {rows, F32({1, 1}), w}, {Tensor::Scalar(1.0F)}));
  EXPECT_TRUE(Gives(nans, {rows, F32({0, NAN}), w}, {Tensor::Scalar(400.0F)}));
}

}  // namespace
}  // namespace lithe::harness
