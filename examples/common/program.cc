#include "examples/common/program.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "lithe/communicator.h"
#include "lithe/settings.h"
#include "lithe/status_macros.h"
#include "nlohmann/json.hpp"

#ifdef LITHE_HAS_MPI
#include "lithe/mpi.h"
#endif

ABSL_FLAG(std::string, train, "", "Training data; by default it is generated");
ABSL_FLAG(std::string, test, "",
          "Test data; by default a tenth of the training data is held out");
ABSL_FLAG(int64_t, epochs, 0, "Passes over the training data");
ABSL_FLAG(int64_t, batch, 0, "Examples in each step");
ABSL_FLAG(uint64_t, seed, 0, "Seeds the weights, the shuffle and dropout");
ABSL_FLAG(int, threads, 0, "Threads; 0 is one for each CPU");
ABSL_FLAG(std::string, save, "", "Writes the trained model to this file");
ABSL_FLAG(std::string, load, "", "Uses this saved model, and does not train");
ABSL_FLAG(std::string, predict, "", "Prints predictions for this file");
ABSL_FLAG(std::string, metrics_json, "", "Writes the figures to this file");
ABSL_FLAG(std::string, curves, "", "Writes training curves to this HTML file");
ABSL_FLAG(std::string, tensorboard, "", "A folder for TensorBoard's events");
ABSL_FLAG(std::string, checkpoints, "",
          "A folder to checkpoint in, and to resume from");
ABSL_FLAG(std::string, precision, "float32",
          "Or bfloat16, for the products of training and of the score");
ABSL_FLAG(bool, distributed, false,
          "Under mpirun: the ranks share out each batch of --batch examples");

namespace lithe::example {
namespace {

// Abseil's flag names are identifiers.
void DashesToUnderscores(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    if (!absl::StartsWith(argv[i], "--")) continue;
    char* name = argv[i] + 2;
    std::replace(name, name + std::strcspn(name, "="), '-', '_');
  }
}

// A mistake in an output's path is better found before training than after.
absl::Status CheckOutput(const std::string& path, const Settings& settings) {
  if (path.empty()) return absl::OkStatus();
  std::error_code ignored;
  for (const std::string& input :
       {settings.train, settings.test, settings.predict}) {
    if (std::filesystem::equivalent(path, input, ignored)) {
      return absl::InvalidArgumentError(
          path + " is an input, and would be overwritten");
    }
  }
  if (std::filesystem::is_directory(path, ignored)) {
    return absl::InvalidArgumentError(path + " is a folder; name a file in it");
  }
  const auto folder = std::filesystem::path(path).parent_path() / ".";
  if (access(path.c_str(), W_OK) == 0 || access(folder.c_str(), W_OK) == 0) {
    return absl::OkStatus();
  }
  return absl::UnavailableError(
      absl::StrFormat("cannot write %s: %s", path, std::strerror(errno)));
}

#ifdef LITHE_HAS_MPI
absl::Status RunAsRank(const Program& program, Settings settings) {
  const MpiJob job;
  settings.distributed = true;
  if (ThisRank() != 0) {
    settings.save = settings.predict = settings.metrics_json = "";
  }
  return RunTogether([&] { return program.run(settings); });
}
#else
absl::Status RunAsRank(const Program&, Settings) {
  return absl::UnimplementedError("--distributed needs a build with MPI");
}
#endif

absl::Status Run(const Program& program, const std::vector<char*>& positional) {
  if (positional.size() > 1) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "\"%s\" is not a flag; a file is given as --train=FILE. See --help",
        positional[1]));
  }
  const std::string precision = absl::GetFlag(FLAGS_precision);
  const Settings settings = {.train = absl::GetFlag(FLAGS_train),
                             .test = absl::GetFlag(FLAGS_test),
                             .epochs = absl::GetFlag(FLAGS_epochs),
                             .batch = absl::GetFlag(FLAGS_batch),
                             .seed = absl::GetFlag(FLAGS_seed),
                             .save = absl::GetFlag(FLAGS_save),
                             .load = absl::GetFlag(FLAGS_load),
                             .predict = absl::GetFlag(FLAGS_predict),
                             .metrics_json = absl::GetFlag(FLAGS_metrics_json),
                             .curves = absl::GetFlag(FLAGS_curves),
                             .tensorboard = absl::GetFlag(FLAGS_tensorboard),
                             .checkpoints = absl::GetFlag(FLAGS_checkpoints),
                             .precision = precision == "bfloat16"
                                              ? Precision::kBFloat16
                                              : Precision::kFloat32};
  const bool loads = !settings.load.empty();
  const char* mistake =
      settings.epochs < 1  ? "--epochs must be at least 1"
      : settings.batch < 1 ? "--batch must be at least 1"
      : precision != "float32" && precision != "bfloat16"
          ? "--precision must be float32 or bfloat16"
      : loads && !settings.train.empty()
          ? "--load takes the place of training: leave out --train"
      : loads && settings.test.empty() && settings.predict.empty()
          ? "--load needs --test or --predict"
      : !loads && settings.train.empty() && !settings.test.empty()
          ? "--test needs --train, or a saved model from --load"
          : nullptr;
  if (mistake) return absl::InvalidArgumentError(mistake);
  for (const std::string& path :
       {settings.save, settings.metrics_json, settings.curves}) {
    LITHE_RETURN_IF_ERROR(CheckOutput(path, settings));
  }
  LITHE_RETURN_IF_ERROR(SetThreadCount(absl::GetFlag(FLAGS_threads)));
  if (!absl::GetFlag(FLAGS_distributed)) return program.run(settings);
  if (program.can_distribute) return RunAsRank(program, settings);
  return absl::InvalidArgumentError("this example has no --distributed mode");
}

nlohmann::json OrNull(std::optional<double> figure) {
  return figure ? nlohmann::json(*figure) : nlohmann::json();
}

}  // namespace

int Main(int argc, char** argv, const Program& program) {
  absl::FlagsUsageConfig usage;
  usage.contains_help_flags = [](absl::string_view file) {
    return absl::StrContains(file, "examples/");
  };
  absl::SetFlagsUsageConfig(usage);
  absl::SetProgramUsageMessage(absl::StrFormat(
      "%s\nUnless given, --epochs is %d and --batch is %d. In a flag's name, "
      "- and _ are the same.",
      program.purpose, program.epochs, program.batch));
  absl::SetFlag(&FLAGS_epochs, program.epochs);
  absl::SetFlag(&FLAGS_batch, program.batch);
  DashesToUnderscores(argc, argv);
  const absl::Status status = Run(program, absl::ParseCommandLine(argc, argv));
  if (status.ok()) return 0;
  absl::FPrintF(stderr, "error: %s\n", status.message());
  return 1;
}

FitOptions FitOptionsFrom(const Settings& settings) {
  return {.batch_size = settings.batch,
          .epochs = settings.epochs,
          .seed = settings.seed,
          .curves_html = settings.curves,
          .tensorboard_directory = settings.tensorboard,
          .checkpoints = {.directory = settings.checkpoints},
          .distributed = settings.distributed,
          .precision = settings.precision};
}

Dataset HoldOut(Dataset& data, uint64_t seed) {
  const int64_t count = data.size().value_or(0) / 10;
  const Dataset shuffled = data.Shuffle({.seed = seed}).Cache();
  data = shuffled.Skip(count);
  return shuffled.Take(count);
}

absl::Status InFile(const std::string& path, const absl::Status& status) {
  if (status.ok()) return status;
  return absl::Status(status.code(),
                      absl::StrFormat("%s: %s", path, status.message()));
}

Report ReportOf(const History& history) {
  Report report = {.train_seconds = history.train_seconds,
                   .batch_shapes = history.distinct_batch_shapes,
                   .traces = history.traces,
                   .compiles = history.compiles};
  if (!history.epochs.empty()) {
    report.train_loss = history.epochs.back().at("loss");
  }
  return report;
}

absl::Status Publish(const Report& report, const Settings& settings) {
  if (ThisRank() != 0) return absl::OkStatus();
  std::FILE* out = settings.predict.empty() ? stdout : stderr;
  if (report.train_loss) {
    absl::FPrintF(out,
                  "Trained in %.2f s to a loss of %.4f\n"
                  "Distinct batch shapes: %d, traces: %d, compiles: %d\n",
                  report.train_seconds, *report.train_loss, report.batch_shapes,
                  report.traces, report.compiles);
  }
  if (report.test_score) {
    absl::FPrintF(out, "Held-out %s: %.4f\n", report.score_name,
                  *report.test_score);
  }
  if (settings.metrics_json.empty()) return absl::OkStatus();
  const nlohmann::json figures = {{"test_score", OrNull(report.test_score)},
                                  {"train_loss", OrNull(report.train_loss)},
                                  {"train_seconds", report.train_seconds},
                                  {"batch_shapes", report.batch_shapes},
                                  {"traces", report.traces},
                                  {"compiles", report.compiles}};
  std::ofstream file(settings.metrics_json);
  if (!(file << figures.dump() << '\n' << std::flush)) {
    return absl::UnavailableError(absl::StrFormat(
        "cannot write %s: %s", settings.metrics_json, std::strerror(errno)));
  }
  return absl::OkStatus();
}

}  // namespace lithe::example
