// The example in examples/unet.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>

#include "examples/unet/model.h"
#include "lithe/function.h"
#include "lithe/pytorch.h"
#include "lithe/safetensors.h"

namespace lithe {
namespace {

TEST(UNet, LearnsOnManySizesWithOneCompile) {
  setenv("PROGRAM", EXAMPLES_FOLDER "/example-unet", 1);
  FILE* program = popen("\"$PROGRAM\"", "r");
  ASSERT_NE(program, nullptr);
  std::string output(200, '\0');
  output.resize(std::fread(output.data(), 1, output.size(), program));
  ASSERT_EQ(pclose(program), 0);
  EXPECT_GE(std::stod(output), 0.93);
  EXPECT_THAT(output, testing::HasSubstr("after 1 compile"));
}

TEST(UNet, MatchesPyTorchFromImportedWeights) {
  example::UNet model;
  const auto run =
      Trace({TensorSpec("image", kFloat32, {"batch", "height", "width", 1})},
            [&](Expr image) { return model(image); });
  ASSERT_EQ(run.status(), absl::OkStatus());
  ASSERT_EQ(ImportPyTorch(FIXTURES "/state_dict.safetensors", model, {{"", ""}})
                .status(),
            absl::OkStatus());
  const auto file = ReadSafetensors(FIXTURES "/expected.safetensors");
  ASSERT_EQ(file.status(), absl::OkStatus());
  for (const std::string number : {"0", "1", "2"}) {
    const Tensor& expected = file->tensors.at("logits" + number);
    const auto logits = run->Call<Tensor>(file->tensors.at("image" + number));
    ASSERT_EQ(logits.status(), absl::OkStatus());
    EXPECT_EQ(logits->TypeString(), expected.TypeString());
    EXPECT_THAT(logits->ToVector<float>(),
                testing::Pointwise(testing::FloatNear(1e-4f),
                                   expected.ToVector<float>()));
  }
}

}  // namespace
}  // namespace lithe
