#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "lithe/callbacks.h"
#include "training/fit/clock.h"

namespace lithe {
namespace {

constexpr int64_t kBarWidth = 20;
constexpr double kTerminalSeconds = 0.1;
constexpr double kLogSeconds = 30;

std::string Shown(const std::string& name, double value) {
  const bool plain =
      value == 0 || (std::abs(value) >= 1e-3 && std::abs(value) < 1e6);
  return plain ? absl::StrFormat("  %s %.4f", name, value)
               : absl::StrFormat("  %s %.3e", name, value);
}

// The loss first, and training before validation.
std::string Shown(const Figures& figures) {
  std::string groups[4];
  for (const auto& [name, value] : figures) {
    if (name == "batch_loss") continue;
    const bool validation = name.starts_with(kValidationPrefix);
    const bool loss = name == (validation ? "val_loss" : "loss");
    groups[2 * validation + !loss] += Shown(name, value);
  }
  return groups[0] + groups[1] + groups[2] + groups[3];
}

size_t TerminalWidth(std::FILE* out) {
  winsize size = {};
  ioctl(fileno(out), TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(std::FILE* out)
    : out_(out), terminal_(isatty(fileno(out))) {}

ProgressBar::~ProgressBar() {
  if (line_is_open_) std::fputc('\n', out_);
}

absl::Status ProgressBar::OnFitBegin(FitState& state) {
  epoch_start_ = last_shown_ = internal::Seconds();
  if (!state.history.resumed_from.empty()) {
    absl::FPrintF(out_, "resumed from %s, after step %d\n",
                  state.history.resumed_from, state.history.steps);
  }
  return absl::OkStatus();
}

absl::Status ProgressBar::OnBatchEnd(FitState& state) {
  Refresh(state, Phase::kTraining);
  return absl::OkStatus();
}

absl::Status ProgressBar::OnValidationBegin(FitState& state) {
  // The first batch may be slow, as it compiles.
  if (terminal_) Show(state, Phase::kValidating);
  return absl::OkStatus();
}

absl::Status ProgressBar::OnValidationBatchEnd(FitState& state) {
  Refresh(state, Phase::kValidating);
  return absl::OkStatus();
}

absl::Status ProgressBar::OnEpochEnd(FitState& state) {
  Show(state, Phase::kEnded);
  epoch_start_ = last_shown_;
  return absl::OkStatus();
}

void ProgressBar::Refresh(const FitState& state, Phase phase) {
  if (internal::Seconds() - last_shown_ >=
      (terminal_ ? kTerminalSeconds : kLogSeconds)) {
    Show(state, phase);
  }
}

void ProgressBar::Show(const FitState& state, Phase phase) {
  last_shown_ = internal::Seconds();
  line_is_open_ = terminal_ && phase != Phase::kEnded;
  const bool validates = phase == Phase::kValidating;
  const int64_t batch = validates ? state.validation_batch : state.batch;
  const auto batches = validates ? state.validation_batches : state.batches;
  std::string line =
      absl::StrFormat("epoch %d/%d  ", state.epoch, state.epochs);
  if (line_is_open_ && batches > 0) {
    const int64_t done = std::min(kBarWidth, kBarWidth * batch / *batches);
    line += "[" + std::string(done, '=') + std::string(kBarWidth - done, ' ') +
            "] ";
  }
  line += absl::StrFormat("%sbatch %d", validates ? "validation " : "", batch);
  if (batches) line += absl::StrFormat("/%d", *batches);
  line += absl::StrFormat("  %.1fs", last_shown_ - epoch_start_) +
          Shown(state.figures);
  // A line that wraps cannot be redrawn.
  if (line_is_open_) line = line.substr(0, TerminalWidth(out_) - 1);
  absl::FPrintF(out_, "%s%s%s", terminal_ ? "\r\033[K" : "", line,
                line_is_open_ ? "" : "\n");
  std::fflush(out_);
}

}  // namespace lithe
