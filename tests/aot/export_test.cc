// Export files, and loading them for the JIT.

#include "lithe/export.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "lithe/lithe.h"
#include "lithe/preprocessing.h"
#include "paths.h"
#include "runtime/files/file.h"
#include "tests/files/scratch.h"

namespace lithe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string Message(const absl::Status& status) {
  return std::string(status.message());
}

Function Adder(const Variable& variable) {
  return *Trace({TensorSpec("x", kFloat32, {})}, [&](Expr x) {
    AssignAdd(variable, x);
    return Expr(variable);
  });
}

absl::Status LoadBytes(const std::string& bytes) {
  const Scratch scratch;
  EXPECT_TRUE(internal::AppendToFile(scratch / "a.lithe", bytes).ok());
  return LoadedExport::Load(scratch / "a.lithe").status();
}

TEST(Export, LoadedFunctionsShareNewVariables) {
  const Scratch scratch;
  const Variable total("total", Tensor::Scalar(1.0f));
  ASSERT_TRUE(
      Export({{"a", Adder(total)}, {"b", Adder(total)}}, scratch / "sum").ok());
  const auto loaded = LoadedExport::Load(scratch / "sum");
  ASSERT_TRUE(loaded.ok()) << loaded.status();
  EXPECT_EQ(*loaded->GetFunction("a")->Call<float>(2.0f), 3);
  EXPECT_EQ(*loaded->GetFunction("b")->Call<float>(4.0f), 7);
  EXPECT_EQ(total.Read(), Tensor::Scalar(1.0f));
  EXPECT_THAT(Message(loaded->GetFunction("c").status()),
              HasSubstr("there are \"a\", \"b\""));
}

TEST(Export, KeepsTheGraphExactly) {
  const Scratch scratch;
  const Tensor flags = Tensor::Vector<bool>({true, false, true});
  const Function function =
      *Trace({TensorSpec(kFloat64, {"n", 3})}, [&](Expr x) {
        Expr kept = Select(flags, Reverse(x, 0), -0.0) + NAN;
        return Zeros({MaxSize(x.dim(0) - 2, 0), x.dim(0) / 2}, kFloat64) +
               ReduceSum(kept);
      });
  ASSERT_TRUE(Export({{"f", function}}, scratch / "f").ok());
  EXPECT_EQ(LoadedExport::Load(scratch / "f")->GetFunction("f")->IrText(),
            function.IrText());
}

TEST(Export, CarriesSortsAndSliceUpdates) {
  const Scratch scratch;
  const Function function = *Trace({TensorSpec(kFloat32, {"n"})}, [](Expr x) {
    const Expr first = ArgSort(x, 0, {.descending = true})[0];
    return UpdateSlice(Sort(x), Zeros({1}), {first});
  });
  ASSERT_TRUE(Export({{"f", function}}, scratch / "f").ok());
  const Function loaded = *LoadedExport::Load(scratch / "f")->GetFunction("f");
  EXPECT_EQ(loaded.IrText(), function.IrText());
  EXPECT_EQ(*loaded.Call<Tensor>(Tensor::Vector<float>({2, 3, 1})),
            Tensor::Vector<float>({1, 0, 3}));
}

TEST(Export, CarriesTheVocabularyAndTheStandardizer) {
  Vocabulary words;
  Standardizer scaler;
  ASSERT_TRUE(
      LoadedExport::Load(kSampleExport)
          ->ReadExtras(Checkpoint().Add("words", words).Add("x", scaler))
          .ok());
  EXPECT_THAT(words.tokens(), ElementsAre("red", "green"));
  EXPECT_THAT(scaler.mean(), ElementsAre(2));
}

TEST(Export, TakesVariableNamesFromTheState) {
  const Scratch scratch;
  const Variable left("w", Tensor::Scalar(1.0f));
  const Variable right("w", Tensor::Scalar(2.0f));
  const std::vector<NamedFunction> functions = {{"left", Adder(left)},
                                                {"right", Adder(right)}};
  EXPECT_THAT(Message(Export(functions, scratch / "f")),
              HasSubstr("two variables are named \"w\""));
  Checkpoint inner = Checkpoint().Add(right);
  ASSERT_TRUE(Export(functions, scratch / "f",
                     {.state = Checkpoint().Add("right", inner)})
                  .ok());
  EXPECT_EQ(LoadedExport::Load(scratch / "f")->GetVariable("right/w")->Read(),
            Tensor::Scalar(2.0f));
}

TEST(Export, RefusesWhatItCannotName) {
  const Scratch scratch;
  const Function f = Adder(Variable("v", Tensor::Scalar(0.0f)));
  const std::string path = scratch / "f";
  EXPECT_THAT(Message(Export({}, path)), HasSubstr("no function"));
  EXPECT_THAT(Message(Export({{"", f}}, path)), HasSubstr("needs a name"));
  EXPECT_THAT(Message(Export({{"f", f}, {"f", f}}, path)),
              HasSubstr("two functions"));
  EXPECT_THAT(Message(Export({{"f", Function()}}, path)), HasSubstr("empty"));
  EXPECT_FALSE(internal::ReadFile(path).ok());
}

TEST(Export, RefusesEveryDamagedFile) {
  const std::string good = *internal::ReadFile(kSampleExport);
  ASSERT_TRUE(LoadBytes(good).ok());
  for (size_t i = 0; i < good.size(); i += i < 40 ? 1 : 97) {
    std::string flipped = good;
    flipped[i] ^= 4;
    EXPECT_FALSE(LoadBytes(flipped).ok()) << i;
    EXPECT_FALSE(LoadBytes(good.substr(0, i)).ok()) << i;
  }
  EXPECT_TRUE(absl::IsDataLoss(LoadBytes(good + "x")));
}

TEST(Export, SaysThatAVersionIsTooNew) {
  constexpr size_t kVersionAt = 8;
  std::string bytes = *internal::ReadFile(kSampleExport);
  ASSERT_EQ(bytes[kVersionAt], 2);
  bytes[kVersionAt] = 3;
  EXPECT_TRUE(absl::IsFailedPrecondition(LoadBytes(bytes)));
  EXPECT_THAT(
      Message(LoadBytes(bytes)),
      HasSubstr("format version 3, but this Lithe reads versions up to 2"));
  for (char damaged : {0, 1}) {
    bytes[kVersionAt] = damaged;
    EXPECT_TRUE(absl::IsDataLoss(LoadBytes(bytes)));
  }
}

}  // namespace
}  // namespace lithe
