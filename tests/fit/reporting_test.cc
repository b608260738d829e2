#include <fcntl.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>

#include "lithe/callbacks.h"
#include "lithe/history.h"
#include "runtime/files/file.h"
#include "tests/files/scratch.h"
#include "tests/runtime/support.h"

namespace lithe {
namespace {

using namespace std::string_literals;
using testing::EndsWith;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::Not;

TEST(Curves, DrawsTrainingAndValidationOnOneScale) {
  const std::string page =
      CurvesHtml({.epochs = {{{"loss", 3}, {"val_loss", 3}},
                             {{"loss", 2}, {"val_loss", NAN}},
                             {{"loss", 0}, {"val_loss", 1.5}}}});
  EXPECT_THAT(page, HasSubstr("M70.0 15.0L285.0 101.7L500.0 275.0"));
  EXPECT_THAT(page, HasSubstr("M70.0 15.0M500.0 145.0"));
}

TEST(Curves, CopesWithFlatAndUndrawableFigures) {
  for (double value : {0.0, 1e-320, -5.0, 1e308, double{INFINITY}}) {
    const std::string page = CurvesHtml({.epochs = {{{"loss", value}}}});
    const std::string chart = page.substr(0, page.find("<table"));
    EXPECT_THAT(chart, HasSubstr("<svg"));
    EXPECT_THAT(chart, Not(testing::ContainsRegex("nan|inf"))) << value;
  }
  EXPECT_THAT(CurvesHtml({}), HasSubstr("No epoch"));
}

TEST(Curves, NamesStayText) {
  const std::string name = "'><script>&";
  const std::string page = CurvesHtml({.epochs = {{{name, 1}}}}, name);
  EXPECT_THAT(page, Not(HasSubstr("<script")));
  EXPECT_THAT(page, HasSubstr("<b>&#39;&gt;&lt;script&gt;&amp;</b>"));
}

TEST(TensorBoard, WritesARunForTrainingAndOneForValidation) {
  const Scratch scratch;
  TensorBoardWriter writer(scratch.path());
  EXPECT_OK(writer.Write(300, {{"loss", 1}, {"val_loss", 2}}));
  for (const auto& [run, value] : {std::pair("train/", "\0\0\x80\x3f"s),
                                   std::pair("validation/", "\0\0\0\x40"s)}) {
    std::string bytes;
    const auto names = internal::ListDirectory(scratch / run).value();
    for (const std::string& name : names) {
      if (!name.starts_with("events.out.tfevents.")) continue;
      bytes += internal::ReadFile(scratch / run + name).value();
    }
    // The length and its checksum, which start every file TensorFlow writes.
    EXPECT_EQ(bytes.substr(0, 12), "\x18\0\0\0\0\0\0\0\xa3\x7f\x4b\x22"s);
    EXPECT_THAT(bytes, HasSubstr("brain.Event:2"));
    EXPECT_THAT(
        bytes,
        HasSubstr("\x10\xac\x02\x2a\x0d\x0a\x0b\x0a\x04loss\x15" + value));
  }
}

// What the bar writes for a batch and then the end of the epoch.
void ShowEpoch(std::FILE* out) {
  Checkpoint model;
  const History history;
  FitState state = {
      model, history, 1, 2, 2, 4, {{"accuracy", 0.5}, {"loss", 2}}};
  ProgressBar bar(out);
  EXPECT_OK(bar.OnFitBegin(state));
  usleep(110'000);  // The bar is redrawn at most ten times a second.
  EXPECT_OK(bar.OnBatchEnd(state));
  state.batch = 4;
  state.validation_batches = 3;
  EXPECT_OK(bar.OnValidationBegin(state));
  usleep(110'000);
  state.validation_batch = 3;
  EXPECT_OK(bar.OnValidationBatchEnd(state));
  state.figures["val_loss"] = 1e-5;
  EXPECT_OK(bar.OnEpochEnd(state));
}

TEST(ProgressBar, WritesPlainLinesToAFile) {
  const Scratch scratch;
  std::FILE* out = std::fopen((scratch / "log").c_str(), "w");
  ShowEpoch(out);
  std::fclose(out);
  EXPECT_THAT(internal::ReadFile(scratch / "log").value(),
              MatchesRegex("epoch 1/2  batch 4/4  [0-9.]+s  loss 2.0000  "
                           "accuracy 0.5000  val_loss 1.000e-05\n"));
}

TEST(ProgressBar, RedrawsOnATerminal) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  ASSERT_GE(terminal, 0);
  ASSERT_EQ(unlockpt(terminal), 0);
  std::FILE* out = fdopen(open(ptsname(terminal), O_WRONLY | O_NOCTTY), "w");
  ASSERT_NE(out, nullptr);
  ShowEpoch(out);
  std::string shown;
  for (char c = 0; c != '\n' && read(terminal, &c, 1) == 1;) shown += c;
  std::fclose(out);
  close(terminal);
  EXPECT_THAT(shown,
              HasSubstr("\r\033[Kepoch 1/2  [==========          ] batch 2/4"));
  EXPECT_THAT(shown, HasSubstr("  ] validation batch 0/3"));
  EXPECT_THAT(shown, HasSubstr("==] validation batch 3/3"));
  EXPECT_THAT(shown, EndsWith("val_loss 1.000e-05\r\n"));
}

}  // namespace
}  // namespace lithe
