// The EmbeddingBag and Prelu layers, and activations by name.

#include "tests/training/support.h"

namespace lithe {
namespace {

TEST(EmbeddingBagTest, CombinesTheRowsOfItsTable) {
  nn::EmbeddingBag layer(nullptr, "bags",
                         {.rows = 4,
                          .width = 1,
                          .mode = BagMode::kSum,
                          .padding_id = 0,
                          .initializer = init::Constant(2)});
  const Values found = Results(
      {RaggedInts({{1, 0, 3}, {}, {3}}), RaggedFloats({{1, 9, 2}, {}, {4}})},
      [&](const Exprs& in) {
        const Expr weighted = layer(in[0], in[1]);
        return Exprs{layer(in[0]), weighted,
                     Gradient(weighted, layer.variables()[0])};
      });
  ASSERT_EQ(found.size(), 3);
  EXPECT_THAT(Elements(found[0]), Near({4, 0, 2}));
  EXPECT_THAT(Elements(found[1]), Near({6, 0, 8}));
  EXPECT_THAT(Elements(found[2]), Near({0, 1, 0, 6}));
  EXPECT_THAT(ErrorOf({Ints({{4}})},
                      [&](const Exprs& in) { return Exprs{layer(in[0])}; }),
              Says({"bags_and_activations_test.cc", "in bags", "index 4"}));
}

TEST(PreluTest, LearnsASlopeForEachFeatureOrForAll) {
  for (bool shared : {false, true}) {
    nn::Prelu layer(nullptr, "prelu", {.shared = shared});
    const Values found =
        Results({Floats({{-4, 2}, {-8, -1}})}, [&](const Exprs& in) {
          const Expr y = layer(in[0]);
          return Exprs{y, Gradient(y, layer.variables()[0])};
        });
    ASSERT_EQ(found.size(), 2);
    EXPECT_THAT(Elements(found[0]), Near({-1, 2, -2, -0.25}));
    EXPECT_THAT(Elements(found[1]), shared ? Near({-13}) : Near({-12, -1}));
  }
}

TEST(ActivationTest, HasTheNamesOfKeras) {
  const std::pair<const char*, double> at_minus_one[] = {
      {"relu6", 0},
      {"selu", -1.111331},
      {"mish", -0.303401},
      {"swish", -0.268941},
      {"glu", -0.268941},
      {"hard_sigmoid", 1. / 3},
      {"hard_swish", -1. / 3},
      {"hard_silu", -1. / 3}};
  const Values found = Results({Floats({{-1, -1}})}, [&](const Exprs& in) {
    Exprs results;
    for (const auto& entry : at_minus_one)
      results.push_back(nn::ActivationFunction(entry.first)(in[0])[{0, 0}]);
    return results;
  });
  ASSERT_EQ(found.size(), std::size(at_minus_one));
  for (size_t i = 0; i < found.size(); ++i) {
    EXPECT_THAT(Elements(found[i]), Near({at_minus_one[i].second}))
        << at_minus_one[i].first;
  }
}

}  // namespace
}  // namespace lithe
