// The manual's fragments of C++.

#include <cmath>
#include <iostream>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "lithe/export.h"
#include "lithe/training.h"
#include "tests/files/scratch.h"

// A test whose body returns a status.
#define SAMPLE(name)                                          \
  absl::Status name();                                        \
  TEST(Manual, name) { EXPECT_EQ(name(), absl::OkStatus()); } \
  absl::Status name()

namespace lithe {
namespace {

SAMPLE(Functions) {
#include "cpp/functions.inc"
  EXPECT_EQ(count, 2);
  EXPECT_EQ(grown.ToString(), "[1, 2, 4]");
  return absl::OkStatus();
}

SAMPLE(HostValues) {
#include "cpp/host-values.inc"
  EXPECT_EQ(best.ToString(), "[1, 0]");
  return absl::OkStatus();
}

SAMPLE(Models) {
  const RaggedTensor words = *RaggedTensor::FromList<int32_t>({{1, 2}, {3}});
  const RaggedTensor tags = words;
#include "cpp/models.inc"
  EXPECT_NEAR(loss.value_or(0), std::log(17), 0.1);
  return loss.status();
}

SAMPLE(OwnCell) {
#include "cpp/a-cell-of-your-own.inc"
  LITHE_RETURN_IF_ERROR(rnn.Build(TensorSpec(kFloat32, {None, None, 3})));
  EXPECT_EQ(rnn.parameter_count(), 3 * 64);
  return absl::OkStatus();
}

SAMPLE(OwnState) {
#include "cpp/state-of-your-own.inc"
  const Scratch folder;
  const std::string path = folder / "stage";
  Curriculum saved, restored;
  saved.stage = "hard";
  LITHE_RETURN_IF_ERROR(Checkpoint().Add(saved).Save(path));
  LITHE_RETURN_IF_ERROR(Checkpoint().Add(restored).Restore(path));
  EXPECT_EQ(restored.stage, "hard");
  return absl::OkStatus();
}

SAMPLE(Exporting) {
  const Scratch folder;
  const std::string path = folder / "tagger.lithe";
  const Function step =
      *Trace({TensorSpec("x", kFloat32, {None})}, [](Expr x) { return 2 * x; });
  const Function predict = step;
  Vocabulary vocabulary = Vocabulary::FromLabels(std::vector<std::string>{"a"});
#include "ahead-of-time/in-a-c-program.inc"
  LITHE_ASSIGN_OR_RETURN(auto loaded, LoadedExport::Load(path));
  EXPECT_EQ(loaded.functions().size(), 2);
  return absl::OkStatus();
}

SAMPLE(StageByStage) {
#include "architecture/one-function-stage-by-stage.inc"
  LITHE_RETURN_IF_ERROR(step.status());
  EXPECT_THAT(step->IrText(), ::testing::HasSubstr("lithe.gradient of("));
  return absl::OkStatus();
}

}  // namespace
}  // namespace lithe
