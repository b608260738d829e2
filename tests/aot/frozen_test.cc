// An export must give the same results for ever.
//
// The functions of each NAME.lithe take "x" and "splits" of NAME.safetensors,
// which also holds each result as the release that wrote them gave it. Never
// write these files again: for a new op, add another pair.
//
// frozen/every_op uses each op of format version 1. frozen_layers/version_N has
// convolution, pooling, attention and the norms as that version holds them.
// frozen/libversion_1.a is every_op as release 0.1 compiled it for x86-64.
// frozen/0.2 is from python/tests/release_0_2.py, and its functions take the
// two tensors as one ragged value.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "every_op.h"
#include "lithe/export.h"
#include "lithe/safetensors.h"
#include "paths.h"
#include "whole_layers.h"

extern "C" const lithe_library version_1_library;
extern "C" const lithe_library release_0_2_library;

namespace lithe {
namespace {

constexpr char kRelease02[] = "frozen/0.2/model";

template <typename Call>
void ExpectFrozenResults(const std::string& stem,
                         const std::vector<std::string>& functions,
                         const Call& call) {
  auto expected = ReadSafetensors(kAotTests + stem + ".safetensors")->tensors;
  const Tensor x = expected.extract("x").mapped();
  const Tensor splits = expected.extract("splits").mapped();
  std::vector<Value> arguments = {x, splits};
  if (stem == kRelease02) arguments = {*RaggedTensor::FromSplits(x, splits)};
  for (const std::string& name : functions) {
    const absl::StatusOr<std::vector<Value>> results = call(name, arguments);
    ASSERT_TRUE(results.ok()) << results.status();
    for (size_t i = 0; i < results->size(); ++i) {
      const std::string key = name + "." + std::to_string(i);
      SCOPED_TRACE(key);
      const Tensor& found = *(*results)[i].tensor();
      EXPECT_EQ(found.TypeString(), expected.at(key).TypeString());
      EXPECT_THAT(found.ToVector<double>(),
                  testing::Pointwise(testing::DoubleNear(2e-5),
                                     expected.at(key).ToVector<double>()));
      expected.erase(key);
    }
  }
  EXPECT_THAT(expected, testing::IsEmpty());
}

void ExpectLoaded(const std::string& stem, Backend backend) {
  const auto loaded =
      LoadedExport::Load(kAotTests + stem + ".lithe", {backend});
  ASSERT_TRUE(loaded.ok()) << loaded.status();
  std::vector<std::string> functions;
  for (const NamedFunction& each : loaded->functions())
    functions.push_back(each.name);
  ExpectFrozenResults(
      stem, functions,
      [&](const std::string& name, const std::vector<Value>& arguments) {
        return loaded->GetFunction(name)->Call<std::vector<Value>>(arguments);
      });
}

TEST(FrozenExport, RunsByJit) {
  ExpectLoaded("frozen/every_op", Backend::kJit);
}

TEST(FrozenExport, LayersOfEachVersionRun) {
  for (Backend backend : {Backend::kJit, Backend::kInterpreter}) {
    ExpectLoaded("frozen_layers/version_1", backend);
    ExpectLoaded("frozen_layers/version_2", backend);
  }
}

TEST(FrozenExport, OfRelease02TrainsOn) {
  ExpectLoaded(kRelease02, Backend::kJit);
  ExpectLoaded(kRelease02, Backend::kInterpreter);
}

TEST(FrozenExport, Version2KeepsLayersWhole) {
  const auto loaded = LoadedExport::Load(std::string(kAotTests) +
                                         "frozen_layers/version_2.lithe");
  ASSERT_TRUE(loaded.ok()) << loaded.status();
  std::string text;
  for (const NamedFunction& each : loaded->functions())
    text += each.function.IrText();
  for (const std::string op : {"conv", "pool", "attention", "norm"}) {
    EXPECT_THAT(text, testing::HasSubstr("lithe." + op + " "));
  }
}

void ExpectCompiled(const std::string& stem, const lithe_library& library,
                    const std::vector<std::string>& functions) {
  const Instance instance = *Instance::Create(library);
  ExpectFrozenResults(
      stem, functions,
      [&](const std::string& name, const std::vector<Value>& arguments) {
        return instance.Call(name, arguments);
      });
}

TEST(FrozenExport, RunsAheadOfTime) {
  ExpectCompiled("frozen/every_op", every_op_library,
                 {"elementwise", "tensors", "control", "internal"});
  ExpectCompiled("frozen_layers/version_2", whole_layers_library,
                 {"windows", "layers"});
}

#ifdef __x86_64__
TEST(FrozenLibrary, RunsOnThisRuntime) {
  ExpectCompiled("frozen/every_op", version_1_library,
                 {"elementwise", "tensors", "control", "internal"});
}

TEST(FrozenLibrary, OfRelease02TrainsOn) {
  ExpectCompiled(kRelease02, release_0_2_library,
                 {"step", "predict", "rounded"});
}
#endif

}  // namespace
}  // namespace lithe
