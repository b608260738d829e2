// bfloat16 as an element type: its rounding, and what carries it.

#include <bit>
#include <cmath>
#include <limits>

#include "lithe/checkpoint.h"
#include "lithe/npy.h"
#include "lithe/safetensors.h"
#include "tests/ops/evaluate.h"

namespace lithe::harness {
namespace {

class BrainFloats : public OpTest {
 protected:
  Tensor Result(const std::vector<Value>& arguments,
                const Formula& formula) const {
    return *Must(Evaluate(arguments, formula)).tensor();
  }
};
LITHE_ON_BOTH_BACKENDS(BrainFloats);

Tensor BF16(const NestedList<BFloat16>& list) {
  return Must(Tensor::FromList(list));
}

// Numbers that all differ from their neighbours.
Tensor Counting(int64_t rows, int64_t columns) {
  std::vector<BFloat16> values;
  for (int64_t i = 0; i < rows * columns; ++i) values.emplace_back(i % 251 + 1);
  return Must(Tensor::Vector(values).Reshape({rows, columns}));
}

// For each two normal neighbours: the tie between them, the numbers on both
// sides of it, and what each must become.
template <typename T>
std::pair<Tensor, Tensor> AroundTies() {
  std::vector<T> given;
  std::vector<BFloat16> wanted;
  for (uint16_t bits = 0x0080; bits <= 0x7f7f; ++bits) {
    const double low = BFloat16::FromBits(bits);
    const double tie = low + std::ldexp(1.0, std::ilogb(low) - 8);
    const auto middle =
        static_cast<T>(std::is_integral_v<T> && tie > 9e18 ? 0 : tie);
    if (middle != tie || (std::is_integral_v<T> && tie < 512)) continue;
    T below = middle - 1, above = middle + 1;
    if constexpr (!std::is_integral_v<T>) {
      below = std::nextafter(middle, T{0});
      above = std::nextafter(middle, std::numeric_limits<T>::infinity());
    }
    for (const int sign : {1, -1}) {
      given.insert(given.end(), {sign * below, sign * middle, sign * above});
      for (const int up : {0, bits & 1, 1}) {
        wanted.push_back(BFloat16::FromBits((bits + up) | (sign < 0) << 15));
      }
    }
  }
  return {Tensor::Vector(given), Tensor::Vector(wanted)};
}

TEST_P(BrainFloats, RoundOnceToNearestEven) {
  for (const auto& [given, wanted] :
       {AroundTies<float>(), AroundTies<double>(), AroundTies<int64_t>()}) {
    SCOPED_TRACE(given.TypeString());
    EXPECT_TRUE(given.Cast(kBFloat16) == wanted);
    EXPECT_TRUE(Result({given}, FORMULA(Cast(x, kBFloat16))) == wanted);
    EXPECT_TRUE(Result({wanted}, FORMULA(Cast(x, kFloat64))) ==
                wanted.Cast(kFloat64));
  }
  // As a float this is a tie, which would go down.
  constexpr int32_t kAboveTie = (1 << 30) + (1 << 22) + 1;
  const Tensor rounded = BF16({(1 << 30) + (1 << 23)});
  EXPECT_EQ(Result({I32({kAboveTie})}, FORMULA(Cast(x, kBFloat16))), rounded);
  EXPECT_EQ(Result({}, FORMULA(Full({1}, kAboveTie, kBFloat16))), rounded);
}

TEST_P(BrainFloats, KeepNanAndInfinities) {
  const float inf = std::numeric_limits<float>::infinity();
  // Adding to the bits of these would give an infinity, and a zero.
  const Tensor special =
      F32({std::bit_cast<float>(0x7f800001), std::bit_cast<float>(0x7fffffff),
           inf, -inf, std::numeric_limits<float>::max(), -0.0f});
  constexpr char kWanted[] = "[nan, nan, inf, -inf, inf, -0]";
  EXPECT_EQ(special.Cast(kBFloat16).ToString(), kWanted);
  EXPECT_EQ(Show({special}, FORMULA(Cast(x, kBFloat16))), kWanted);
  const Tensor wide =
      F64({std::bit_cast<double>(0x7ff0000000000001), 1e300, -1e-300});
  EXPECT_EQ(wide.Cast(kBFloat16).ToString(), "[nan, inf, -0]");
  EXPECT_EQ(Show({wide}, FORMULA(Cast(x, kBFloat16))), "[nan, inf, -0]");
  EXPECT_EQ(Show({BF16({NAN, 1e30, -2.5})}, FORMULA(Cast(x, kInt32))),
            "[0, 2147483647, -2]");
}

TEST_P(BrainFloats, FlushSubnormalsOnlyInsideACall) {
  const Tensor tiny = F32({0x1p-130f, -0x1.fffffcp-127f});
  EXPECT_EQ(tiny.Cast(kBFloat16).Cast(kFloat32), F32({0x1p-130f, -0x1p-126f}));
  EXPECT_EQ(Show({tiny}, FORMULA(Cast(x, kBFloat16))), "[0, -0]");
  EXPECT_EQ(Show({tiny.Cast(kFloat64)}, FORMULA(Cast(x, kBFloat16))),
            "[0, -0]");
  EXPECT_EQ(Show({BF16({0x1p-130})}, FORMULA(x == 0)), "[true]");
}

TEST_P(BrainFloats, ARoundTripIsNotFoldedAway) {
  EXPECT_EQ(
      Show({F32({1.001f, 257})}, FORMULA(Cast(Cast(x, kBFloat16), kFloat32))),
      "[1, 256]");
  EXPECT_EQ(Show({}, FORMULA(Cast(Cast(Constant(257, kFloat32), kBFloat16),
                                  kFloat32))),
            "256");
}

TEST_P(BrainFloats, MoveAtEveryWidth) {
  const auto moved = [](const Expr& x) {
    const Expr rows = Gather(x, Tensor::Vector<int32_t>({2, 0, 2}));
    const Expr joined =
        Concat({Reverse(rows, 1), x, x[{Slice(), Slice(0, 1)}]}, 1);
    const Expr padded = Pad(joined, {{0, 1}, {2, 1}}, 3);
    return std::vector{
        Transpose(padded),
        Select(x > 9, x, Reverse(x, 0)),
        UpdateSlice(x, x[Slice(0, 1)], {2, 0}),
        Map(x, [](const Expr& row) { return row[Slice(1, {})]; }),
        TensorArrayExpr::Unstack(x).Stack(),
        Scatter(x, Tensor::Vector<int32_t>({1}), x[Slice(0, 1)])};
  };
  const Function narrow = Traced({TensorSpec(kBFloat16, {3, None})}, moved);
  const Function wide = Traced({TensorSpec(kFloat32, {3, None})}, moved);
  for (int64_t width = 1; width <= 70; ++width) {
    const Tensor x = Counting(3, width);
    const auto found = Must(narrow.Call<std::vector<Value>>(x));
    const auto wanted = Must(wide.Call<std::vector<Value>>(x.Cast(kFloat32)));
    for (size_t i = 0; i < wanted.size(); ++i) {
      EXPECT_EQ(*found[i].tensor(), wanted[i].tensor()->Cast(kBFloat16))
          << "result " << i << " at the width " << width;
    }
  }
}

TEST_P(BrainFloats, AnOpRoundsItsResultOnce) {
  const Tensor ones = Must(Tensor::Ones(kBFloat16, {1000}));
  EXPECT_EQ(Result({ones}, FORMULA(ReduceSum(x, 0, {.keepdims = true}))),
            BF16({1000}));
  EXPECT_EQ(Result({ones}, FORMULA(Cumsum(x, 0)[Slice(999, {})])),
            BF16({1000}));
  // Two ops round twice, and a number is not rounded before its op.
  EXPECT_EQ(Result({BF16({256})}, FORMULA(x + 1 + 1)), BF16({256}));
  EXPECT_EQ(Result({BF16({3})}, FORMULA(x * 257)), BF16({772}));
  EXPECT_EQ(Show({BF16({0.1})}, FORMULA(x == 0.1 && !(x > 0.1))), "[true]");
}

TEST_P(BrainFloats, MeetFloat32AsFloat32) {
  EXPECT_EQ(Result({BF16({256}), F32({1})}, FORMULA(x + y)), F32({257}));
  EXPECT_EQ(Result({BF16({2}), F32({257})}, FORMULA(Concat({x, y}, 0))),
            F32({2, 257}));
  EXPECT_TRUE(Refuses({BF16({1}), F64({1})}, FORMULA(x + y),
                      {"lhs is bf16[1]", "Cast"}));
  EXPECT_TRUE(Refuses({BF16({1})}, FORMULA(FullLike(x, 3.4e38)),
                      {"does not fit in bf16"}));
}

TEST_P(BrainFloats, AnEmptyRowHasAFiniteMaximum) {
  const RaggedTensor rows = Rows({{1, 2}, {}});
  EXPECT_EQ(Result({rows}, FORMULA(ReduceMax(Cast(x, kBFloat16), 1))),
            BF16({2, -0x1.fep127}));
}

TEST_P(BrainFloats, GradientsAddUpInFloat32) {
  const Tensor steps = Must(Tensor::Ones(kBFloat16, {1000, 1}));
  const auto scanned = [](const Expr& w, const Expr& rows) {
    return Scan(ZerosLike(w), rows,
                [&](const Expr&, const Expr& row) {
                  return std::pair(row, row * w);
                })
        .second;
  };
  EXPECT_EQ(Result({BF16({1}), steps}, FORMULA(Gradient(scanned(x, y), x))),
            BF16({1000}));
  EXPECT_EQ(Result({BF16({1})},
                   FORMULA(Gradient(Gather(x, Zeros({1000}, kInt32)), x))),
            BF16({1000}));
  EXPECT_EQ(Result({F32({1})}, FORMULA(Gradient(Cast(x, kBFloat16) * 257, x))),
            F32({257}));
  const auto twice = [](const Expr& x) {
    const TensorArrayExpr array = TensorArrayExpr::Unstack(x);
    return array.Read(0) * array.Read(0) + array.Stack();
  };
  EXPECT_EQ(Result({BF16({3, 5})}, FORMULA(Gradient(twice(x), x))),
            BF16({13, 1}));
}

TEST_P(BrainFloats, VariablesAreAssignedAndSaved) {
  const Variable table("table", BF16({{1, 2}, {3, 256}}));
  const Function add = Traced({TensorSpec(kBFloat16, {2, 2})},
                              [&](const Expr& x) { AssignAdd(table, x); });
  ASSERT_TRUE(add.Call(BF16({{0.5, 0}, {1, 1}})).ok());
  const Tensor wanted = BF16({{1.5, 2}, {4, 256}});
  EXPECT_EQ(table.Read(), wanted);

  const std::string saved = Must(Checkpoint().Add(table).SaveToBuffer());
  for (const DType dtype : {kBFloat16, kFloat32}) {
    const Variable other("table", Must(Tensor::Zeros(dtype, {2, 2})));
    ASSERT_TRUE(Checkpoint().Add(other).RestoreFromBuffer(saved).ok());
    EXPECT_EQ(other.Read(), wanted.Cast(dtype));
  }
}

TEST(BrainFloatsOnTheHost, PrintWithTheFewestDigits) {
  EXPECT_EQ(BF16({0.1, 3.14159, -1000, 1e30, 0}).ToString(),
            "[0.1, 3.14, -1000, 1e+30, 0]");
  EXPECT_EQ(BF16({1}).TypeString(), "bf16[1]");
}

TEST(BrainFloatsOnTheHost, FilesWidenThemUnlessAsked) {
  const Tensor x = BF16({{0.1, -3}, {1e30, 7}});
  const std::string bytes = Must(SerializeSafetensors({{{"x", x}}}));
  EXPECT_NE(bytes.find("\"BF16\""), bytes.npos);
  EXPECT_EQ(Must(ParseSafetensors(bytes)).tensors.at("x"), x.Cast(kFloat32));
  EXPECT_EQ(
      Must(ParseSafetensors(bytes, {.keep_bfloat16 = true})).tensors.at("x"),
      x);
  EXPECT_EQ(Must(ParseNpy(SerializeNpy(x))), x.Cast(kFloat32));
}

}  // namespace
}  // namespace lithe::harness
