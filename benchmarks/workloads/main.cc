// Times one workload as peers/timing.py does, and prints the same JSON line.

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "benchmarks/workloads/peer_data.h"
#include "benchmarks/workloads/workloads.h"
#include "lithe/profiler.h"
#include "nlohmann/json.hpp"

#ifdef LITHE_HAS_MPI
#include "lithe/mpi.h"
#endif

ABSL_FLAG(std::string, workloads, "benchmarks/peers/workloads.json",
          "The file of sizes and batches");
ABSL_FLAG(std::string, workload, "", "The name of a workload in that file");
ABSL_FLAG(int, threads, 0, "Threads; 0 is one for each CPU");
ABSL_FLAG(double, seconds, 3, "The least time to spend on the timed passes");
ABSL_FLAG(bool, check, false,
          "No timing: turn dropout off and run the first three batches");
ABSL_FLAG(int, profile, 0,
          "Profile some passes, and print this many rows to standard error");
ABSL_FLAG(bool, distributed, false,
          "Under mpirun: the ranks share out the rows of each batch");
ABSL_FLAG(std::string, own_cell, "",
          "Replaces each LSTM with a cell of plain ops: joined or gates");
ABSL_FLAG(std::string, dump, "", "A folder for the IR after each pass");

namespace lithe::benchmark {
namespace {

using Json = nlohmann::json;
using Clock = std::chrono::steady_clock;

constexpr size_t kCheckedBatches = 3;
constexpr size_t kLeastPasses = 3;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double Quantile(const std::vector<double>& sorted, double share) {
  const double place = share * (sorted.size() - 1);
  const size_t below = static_cast<size_t>(place);
  return std::lerp(sorted[below],
                   sorted[std::min(below + 1, sorted.size() - 1)],
                   place - below);
}

// Runs passes of `step(0)` to `step(steps - 1)`. The model was built from
// `start` on.
template <typename Step>
absl::StatusOr<Json> Measure(Clock::time_point start, const Function& function,
                             size_t steps, Step step) {
  Json result;
  for (size_t i = 0; i < steps; ++i) {
    LITHE_RETURN_IF_ERROR(step(i));
    if (i == 0) result["first_step_s"] = SecondsSince(start);
  }
  result["first_pass_s"] = SecondsSince(start);

  std::vector<double> step_ms;
  const Clock::time_point timing = Clock::now();
  while (!absl::GetFlag(FLAGS_check)) {
    LITHE_ASSIGN_OR_RETURN(
        const bool more,
        OnAnyRank(step_ms.size() < kLeastPasses ||
                  SecondsSince(timing) < absl::GetFlag(FLAGS_seconds)));
    if (!more) break;
    const Clock::time_point pass = Clock::now();
    for (size_t i = 0; i < steps; ++i) LITHE_RETURN_IF_ERROR(step(i));
    step_ms.push_back(1e3 * SecondsSince(pass) / steps);
  }
  if (const int rows = absl::GetFlag(FLAGS_profile); rows > 0) {
    Profiler profiler;
    const size_t passes = std::max<size_t>(step_ms.size() / 2, 1);
    for (size_t i = 0; i < passes * steps; ++i)
      LITHE_RETURN_IF_ERROR(step(i % steps));
    std::cerr << profiler.Table(ProfileBy::kKernel, rows) << "for "
              << passes * steps << " steps\n";
  }
  if (absl::GetFlag(FLAGS_distributed) && !step_ms.empty()) {
    const Profiler profiler;
    const Clock::time_point passes = Clock::now();
    for (size_t i = 0; i < kLeastPasses * steps; ++i) {
      LITHE_RETURN_IF_ERROR(step(i % steps));
    }
    const double in_all = SecondsSince(passes);
    double summing = 0;
    for (const ProfileEntry& entry : profiler.Entries()) {
      if (entry.work.ends_with("all_reduce")) summing += entry.seconds;
    }
    // It includes the wait for a rank that has more to do.
    result["communication_share"] = summing / in_all;
  }
  result["passes"] = step_ms.size();
  if (!step_ms.empty()) {
    std::ranges::sort(step_ms);
    result["step_ms"] = Quantile(step_ms, 0.5);
    result["step_ms_quartiles"] = {Quantile(step_ms, 0.25),
                                   Quantile(step_ms, 0.75)};
  }
  result["traces"] = function.trace_count();
  result["compiles"] = function.compile_count();
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  result["peak_rss_mb"] = usage.ru_maxrss / 1024.0;
  return result;
}

absl::StatusOr<Json> RunCall(const Json& entry) {
  const int64_t size = entry.at("batches").at(0).at("size");
  const int64_t repeat = entry.at("hyper").at("repeat");
  LITHE_ASSIGN_OR_RETURN(const Tensor a, PeerFloats("batch0/x", {size}));
  LITHE_ASSIGN_OR_RETURN(const Tensor b, PeerFloats("batch0/y", {size}));

  const Clock::time_point start = Clock::now();
  const TensorSpec vector(kFloat32, {size});
  LITHE_ASSIGN_OR_RETURN(
      const Function add,
      Trace({vector, vector}, [](Expr x, Expr y) { return x + y; },
            {.dump_directory = absl::GetFlag(FLAGS_dump)}));
  Tensor sum;
  LITHE_ASSIGN_OR_RETURN(Json result,
                         Measure(start, add, std::max<int64_t>(repeat, 1),
                                 [&](size_t) -> absl::Status {
                                   LITHE_ASSIGN_OR_RETURN(
                                       sum, add.Call<Tensor>(a, b));
                                   return absl::OkStatus();
                                 }));
  for (int64_t i = 0; i < size; ++i) {
    if (sum.data<float>()[i] != a.data<float>()[i] + b.data<float>()[i]) {
      return absl::InternalError("the sum is wrong");
    }
  }
  result["parameters"] = 0;
  return result;
}

absl::Status KeepShareOfThisRank(Workload& workload) {
  for (Spec& spec : workload.signature) {
    std::vector<Dim> dims = spec.dims();
    dims[0] = "batch";
    spec = Spec(spec.kind(), spec.name(), spec.dtype(), dims);
  }
  for (std::vector<Value>& batch : workload.batches) {
    for (Value& value : batch) {
      LITHE_ASSIGN_OR_RETURN(const std::vector<Fields> share,
                             Dataset::FromExamples({Fields{{"rows", value}}})
                                 .ShardBatches(RankCount(), ThisRank())
                                 .ToVector());
      value = share[0][0].value;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Json> RunTraining(Workload workload, const Json& settings) {
  const bool distributed = absl::GetFlag(FLAGS_distributed);
  if (distributed) LITHE_RETURN_IF_ERROR(KeepShareOfThisRank(workload));
  const Clock::time_point start = Clock::now();
  const std::unique_ptr<Model> model = workload.make_model();
  Checkpoint initial;
  LITHE_RETURN_IF_ERROR(initial.Add(*model).RestoreFromTensors(
      std::exchange(workload.weights, {}), "the peers' weights",
      {.allow_missing = true}));
  Adam adam({.learning_rate = settings.at("rate"),
             .beta_1 = settings.at("beta1"),
             .beta_2 = settings.at("beta2"),
             .epsilon = settings.at("epsilon"),
             .epsilon_after_correction = true});
  auto body = [&](std::vector<Expr> arguments) {
    const Expr loss =
        SparseCrossEntropy(arguments.back(), model->Logits(arguments));
    adam.Minimize(loss, *model, {.check_finite = true});  // As Fit does.
    return loss;
  };
  LITHE_ASSIGN_OR_RETURN(const Function step,
                         Trace(workload.signature, body,
                               {.mode = Mode::kTraining,
                                .dump_directory = absl::GetFlag(FLAGS_dump),
                                .distributed = distributed}));
  LITHE_RETURN_IF_ERROR(initial.CheckRestoreComplete());

  const size_t steps = workload.batches.size();
  std::vector<float> first, last(steps);
  LITHE_ASSIGN_OR_RETURN(
      Json result, Measure(start, step, steps, [&](size_t i) -> absl::Status {
        LITHE_ASSIGN_OR_RETURN(last[i], step.Call<float>(workload.batches[i]));
        if (first.size() < steps) first.push_back(last[i]);
        return absl::OkStatus();
      }));
  result["parameters"] = model->parameter_count();
  result["first_losses"] = first;
  result["last_losses"] = last;
  return result;
}

absl::StatusOr<Json> Run(std::istream& stream) {
  LITHE_RETURN_IF_ERROR(SetThreadCount(absl::GetFlag(FLAGS_threads)));
  const Json file = Json::parse(stream);
  const std::string name = absl::GetFlag(FLAGS_workload);
  if (!file.at("workloads").contains(name)) {
    std::string message = "--workload must be one of:";
    for (const auto& each : file.at("workloads").items()) {
      absl::StrAppend(&message, " ", each.key());
    }
    return absl::InvalidArgumentError(message);
  }
  Json entry = file.at("workloads").at(name);
  Json& batches = entry.at("batches");
  if (batches.empty()) return absl::InvalidArgumentError("it has no batches");
  if (absl::GetFlag(FLAGS_check)) {
    entry.at("hyper")["dropout"] = 0.0;
    while (batches.size() > kCheckedBatches) batches.erase(kCheckedBatches);
  }
  const std::string cell = absl::GetFlag(FLAGS_own_cell);
  if (!cell.empty() && cell != "joined" && cell != "gates") {
    return absl::InvalidArgumentError("--own_cell must be joined or gates");
  }
  entry.at("hyper")["own_cell"] = cell;
  Json result;
  if (name == "call") {
    LITHE_ASSIGN_OR_RETURN(result, RunCall(entry));
  } else {
    LITHE_ASSIGN_OR_RETURN(Workload workload, PrepareWorkload(name, entry));
    LITHE_ASSIGN_OR_RETURN(result,
                           RunTraining(std::move(workload), file.at("adam")));
  }
  result["workload"] = name;
  result["threads"] = ThreadCount();
  if (absl::GetFlag(FLAGS_distributed)) result["ranks"] = RankCount();
  return result;
}

absl::StatusOr<Json> RunFile(const std::string& path) {
  std::ifstream stream(path);
  if (!stream) {
    return absl::NotFoundError(
        absl::StrCat("cannot open ", path, "; --workloads names the file"));
  }
  try {
    return Run(stream);
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": ", error.what()));
  }
}

}  // namespace
}  // namespace lithe::benchmark

int main(int argc, char** argv) {
  absl::FlagsUsageConfig usage;
  usage.contains_help_flags = [](absl::string_view file) {
    return absl::EndsWith(file, "main.cc");
  };
  absl::SetFlagsUsageConfig(usage);
  absl::SetProgramUsageMessage(
      "--workloads=FILE --workload=NAME [--threads=N] [--seconds=S] [--check]");
  if (absl::ParseCommandLine(argc, argv).size() > 1) {
    std::cerr << "usage: lithe-benchmark " << absl::ProgramUsageMessage()
              << '\n';
    return 2;
  }
#ifdef LITHE_HAS_MPI
  std::optional<lithe::MpiJob> job;
  if (absl::GetFlag(FLAGS_distributed)) job.emplace();
#else
  if (absl::GetFlag(FLAGS_distributed)) {
    std::cerr << "lithe-benchmark: --distributed needs a build with MPI\n";
    return 2;
  }
#endif
  const auto result = lithe::benchmark::RunFile(absl::GetFlag(FLAGS_workloads));
  if (!result.ok()) {
    std::cerr << "lithe-benchmark: " << result.status().message() << '\n';
    return 1;
  }
  if (lithe::ThisRank() == 0) std::cout << result->dump() << '\n';
  return 0;
}
