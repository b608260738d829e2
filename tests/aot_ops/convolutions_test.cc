// A library links the routines of convolutions only if it asks for them.

#include "tests/conformance/ahead_of_time.h"
#include "tests/tracer/harness.h"

namespace lithe::harness {
namespace {

TEST(ConvolutionsAheadOfTime, EachPassOnRaggedRows) {
  const auto call = Must(conformance::CompileAheadOfTime(Must(Trace(
      {RaggedTensorSpec(kFloat32, {None, Ragged}), TensorSpec(kFloat32, {3})},
      [](Expr rows, Expr taps) {
        const Expr y = Relu(Conv(ExpandDims(rows, -1), Reshape(taps, {3, 1, 1}),
                                 {.padding = Padding::kSame}));
        return std::tuple(Squeeze(y, -1), Gradient(y, rows), Gradient(y, taps));
      }))));
  const auto results =
      Must(call({Rows({{1, 2, 3}, {}, {-4}}), F32({100, 10, 1})}));
  EXPECT_EQ(results[0].ToString(), "[[12, 123, 230], [], [0]]");
  EXPECT_EQ(results[1].ToString(), "[[110, 111, 11], [], [0]]");
  EXPECT_EQ(results[2].ToString(), "[3, 6, 5]");
}

}  // namespace
}  // namespace lithe::harness
