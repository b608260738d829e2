// An export of format version 1 must give the same results for ever.
//
// frozen/every_op.lithe uses each op of that version. Its functions all take
// "x" and "splits" of frozen/every_op.safetensors, which also holds each result
// as release 0.1 gave it. Never write these files again: for a new op, add
// another pair.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "every_op.h"
#include "lithe/export.h"
#include "lithe/safetensors.h"
#include "paths.h"

namespace lithe {
namespace {

template <typename Call>
void ExpectFrozenResults(const Call& call) {
  auto expected =
      ReadSafetensors(std::string(kFrozen) + "every_op.safetensors")->tensors;
  const std::vector<Value> arguments = {expected.extract("x").mapped(),
                                        expected.extract("splits").mapped()};
  for (const std::string name :
       {"elementwise", "tensors", "control", "internal"}) {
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

TEST(FrozenExport, RunsByJit) {
  const auto loaded =
      LoadedExport::Load(std::string(kFrozen) + "every_op.lithe");
  ASSERT_TRUE(loaded.ok()) << loaded.status();
  ExpectFrozenResults(
      [&](const std::string& name, const std::vector<Value>& arguments) {
        return loaded->FindFunction(name)->Call<std::vector<Value>>(arguments);
      });
}

TEST(FrozenExport, RunsAheadOfTime) {
  const Instance instance = *Instance::Create(every_op_library);
  ExpectFrozenResults(
      [&](const std::string& name, const std::vector<Value>& arguments) {
        return instance.Call(name, arguments);
      });
}

}  // namespace
}  // namespace lithe
