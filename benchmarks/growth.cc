// Runs jobs at one size and at ten times that size, each in a new process, to
// find time or memory that grows faster than the job.
//
//   growth [--threads=N] [--only=NAME]

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "benchmarks/growth_buffers.h"
#include "benchmarks/growth_tracing.h"
#include "lithe/readers.h"
#include "lithe/training.h"

ABSL_FLAG(int, threads, 1, "Threads for each call");
ABSL_FLAG(std::string, only, "", "Runs only the job with this name");

namespace lithe {
namespace {

// The part of a job that is measured.
using Work = std::function<absl::Status()>;

constexpr int64_t kWidth = 64;

absl::StatusOr<RaggedTensor> Sequences(int64_t rows, int64_t length) {
  LITHE_ASSIGN_OR_RETURN(const Tensor steps,
                         Tensor::Full({rows * length, kWidth}, 0.1f));
  LITHE_ASSIGN_OR_RETURN(const Tensor lengths, Tensor::Full({rows}, length));
  return RaggedTensor::FromLengths(steps, lengths);
}

// A compiled step of Adam over `layers` layers, each with these options.
template <typename Layer>
absl::StatusOr<Function> CompileStep(int64_t layers,
                                     const typename Layer::Options& options) {
  nn::Sequential model(nullptr, "model");
  for (int64_t i = 0; i < layers; ++i) {
    model.Add<Layer>("layer" + std::to_string(i), options);
  }
  Adam adam;
  LITHE_ASSIGN_OR_RETURN(
      const Function step,
      Trace({RaggedTensorSpec("x", kFloat32, {None, Ragged, kWidth})},
            [&](Expr x) {
              adam.Minimize(ReduceMean(Square(model(x).flat_values())), model);
            }));
  LITHE_RETURN_IF_ERROR(step.Compile());
  return step;
}

absl::StatusOr<Function> CompileLstms(int64_t layers) {
  return CompileStep<nn::Lstm>(layers,
                               {.units = kWidth, .return_sequences = true});
}

absl::StatusOr<Work> LstmStep(int64_t rows, int64_t length) {
  LITHE_ASSIGN_OR_RETURN(const Function step, CompileLstms(1));
  LITHE_ASSIGN_OR_RETURN(const RaggedTensor x, Sequences(rows, length));
  return [=] { return step.Call(x); };
}

// Appends n elements, reads them all, and takes the gradient.
absl::StatusOr<Work> ArrayLoops(int64_t n, int64_t width) {
  auto body = [width](Expr x) {
    auto unfinished = [&](Expr i, auto) { return i < x.dim(0); };
    const TensorArrayExpr list = std::get<1>(While(
        std::tuple(int64_t{0}, TensorArrayExpr::Growing(kFloat32, {width})),
        unfinished, [&](Expr i, TensorArrayExpr so_far) {
          return std::tuple(i + 1, so_far.Append(Sin(x[i])));
        }));
    const Expr sum = std::get<1>(While(
        std::tuple(int64_t{0}, 0.0f), unfinished, [&](Expr i, Expr so_far) {
          return std::tuple(i + 1, so_far + ReduceSum(Square(list.Read(i))));
        }));
    return Gradient(sum, x);
  };
  LITHE_ASSIGN_OR_RETURN(
      const Function loops,
      Trace({TensorSpec("x", kFloat32, {None, width})}, body));
  LITHE_RETURN_IF_ERROR(loops.Compile());
  LITHE_ASSIGN_OR_RETURN(const Tensor x, Tensor::Ones(kFloat32, {n, width}));
  return [=] { return loops.Call(x); };
}

absl::Status CompileChain(int64_t ops) {
  LITHE_ASSIGN_OR_RETURN(
      const Function chain,
      Trace({TensorSpec("x", kFloat32, {None})}, [&](Expr x) {
        Expr y = x;
        for (int64_t i = 0; i < ops; i += 2) y = Tanh(y) * x;
        return Gradient(y, x);
      }));
  return chain.Compile();
}

absl::StatusOr<Work> SquareOrthogonal(int64_t elements) {
  const int64_t side = std::llround(std::sqrt(elements));
  return [=] { return init::Orthogonal()({.shape = {side, side}}).status(); };
}

absl::StatusOr<Work> EvaluateAndPredict(int64_t calls) {
  LITHE_ASSIGN_OR_RETURN(const RaggedTensor x, Sequences(8, 10));
  const Dataset data = Dataset::FromTensors({{"x", x}, {"label", x}});
  return [=]() -> absl::Status {
    nn::Lstm model(nullptr, "lstm",
                   {.units = kWidth, .return_sequences = true});
    for (int64_t i = 0; i < calls; i += 2) {
      LITHE_RETURN_IF_ERROR(
          Evaluate(model, MeanSquaredError, data, {.batch_size = 8}));
      LITHE_RETURN_IF_ERROR(Predict(model, data, {.batch_size = 8}));
    }
    return absl::OkStatus();
  };
}

absl::StatusOr<Work> ReadSentences(int64_t tokens) {
  std::string text;
  for (int64_t i = 0; i < tokens; ++i) {
    absl::StrAppendFormat(&text, "word%d\tTAG%d\n%s", i % (tokens / 10), i % 17,
                          i % 20 == 19 ? "\n" : "");
  }
  return [text = std::move(text)] {
    LITHE_ASSIGN_OR_RETURN(const ConllFile file, ParseConll(text, "text"));
    LITHE_ASSIGN_OR_RETURN(const auto words, Vocabulary::Build(file.words));
    return words.Encode(file.words).status();
  };
}

absl::StatusOr<Work> ReadSeries(int64_t rows) {
  std::string text = "series,label,x,y,z\n";
  for (int64_t i = 0; i < rows; ++i) {
    absl::StrAppendFormat(&text, "s%d,a,%d.5,0.25,-1\n", i / 20, i % 1000);
  }
  return [text = std::move(text)] {
    return ParseSeriesCsv(text, "text").status();
  };
}

absl::StatusOr<Work> ShuffleAndBatch(int64_t examples) {
  LITHE_ASSIGN_OR_RETURN(const RaggedTensor x, Sequences(examples, 2));
  return [=] {
    return Dataset::FromTensors({{"x", x}})
        .Shuffle()
        .RaggedBatch(32)
        .ForEach([](const Fields&) { return absl::OkStatus(); });
  };
}

absl::StatusOr<Work> FitSmallRows(int64_t rows) {
  LITHE_ASSIGN_OR_RETURN(const Tensor x, Tensor::Ones(kFloat32, {rows, 4}));
  LITHE_ASSIGN_OR_RETURN(const Tensor y, Tensor::Ones(kFloat32, {rows, 1}));
  return [=] {
    nn::Dense model(nullptr, "model", {.units = 1});
    Adam adam;
    return Fit(model, adam, MeanSquaredError,
               Dataset::FromTensors({{"x", x}, {"label", y}}),
               {.batch_size = 256,
                .validation_fraction = 0.1,
                .progress = false})
        .status();
  };
}

absl::StatusOr<Work> SaveAndRestore(int64_t count) {
  LITHE_ASSIGN_OR_RETURN(const Tensor value, Tensor::Ones(kFloat32, {1000}));
  std::vector<Variable> variables;
  for (int64_t i = 0; i < count; ++i) {
    variables.emplace_back(std::to_string(i), value);
  }
  return [=] {
    Checkpoint checkpoint;
    LITHE_ASSIGN_OR_RETURN(const std::string bytes,
                           checkpoint.Add(variables).SaveToBuffer());
    return checkpoint.RestoreFromBuffer(bytes).status();
  };
}

struct Job {
  const char* name;
  int64_t size;
  std::function<absl::StatusOr<Work>(int64_t)> prepare;
};

std::vector<Job> Jobs() {
  std::vector<Job> jobs = {
      {"lstm_rows", 500, [](int64_t n) { return LstmStep(n, 50); }},
      {"lstm_length", 5'000, [](int64_t n) { return LstmStep(4, n); }},
      {"array_length", 100'000,
       [](int64_t n) { return ArrayLoops(n, kWidth); }},
      {"array_of_scalars", 100'000, [](int64_t n) { return ArrayLoops(n, 1); }},
      {"scatter_table_rows", 200'000, ScatterIntoTable},
      {"sgd_table_rows", 200'000, DescendOnTable},
      {"cache_length", 100'000, FillCache},
      {"map_all_pairs", 5'000, ScoreAllPairs},
      {"compile_ops", 1'000,
       [](int64_t n) -> Work { return [=] { return CompileChain(n); }; }},
      {"compile_dense_layers", 100,
       [](int64_t n) -> Work {
         return [=] {
           return CompileStep<nn::Dense>(n, {.units = kWidth}).status();
         };
       }},
      {"compile_lstm_layers", 10,
       [](int64_t n) -> Work {
         return [=] { return CompileLstms(n).status(); };
       }},
      {"orthogonal_elements", 1'677'722, SquareOrthogonal},
      {"evaluate_calls", 20, EvaluateAndPredict},
      {"conll_tokens", 500'000, ReadSentences},
      {"csv_rows", 200'000, ReadSeries},
      {"dataset_examples", 50'000, ShuffleAndBatch},
      {"fit_small_rows", 500'000, FitSmallRows},
      {"checkpoint_variables", 5'000, SaveAndRestore},
  };
  for (const TracingJob& job : TracingJobs()) {
    jobs.push_back({job.name, job.size, [=](int64_t n) -> Work {
                      return [=] { return job.run(n); };
                    }});
  }
  return jobs;
}

struct Usage {
  // Without the kernel's time, which on a virtual machine is mostly the host's
  // work for new pages.
  double user_seconds;
  double peak_mebibytes;
};

Usage UsageSoFar() {
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return {static_cast<double>(usage.ru_utime.tv_sec) +
              static_cast<double>(usage.ru_utime.tv_usec) / 1e6,
          static_cast<double>(usage.ru_maxrss) / 1024};
}

absl::Status Measure(const Job& job, int64_t size) {
  LITHE_RETURN_IF_ERROR(SetThreadCount(absl::GetFlag(FLAGS_threads)));
  LITHE_ASSIGN_OR_RETURN(const Work work, job.prepare(size));
  const Usage before = UsageSoFar();
  LITHE_RETURN_IF_ERROR(work());
  const Usage after = UsageSoFar();
  absl::PrintF(" %d | %.2g | %.0f |", size,
               after.user_seconds - before.user_seconds,
               after.peak_mebibytes - before.peak_mebibytes);
  return absl::OkStatus();
}

bool MeasureInNewProcess(const Job& job, int64_t size) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    const absl::Status status = Measure(job, size);
    if (!status.ok()) absl::FPrintF(stderr, "growth: %s\n", status.message());
    std::exit(status.ok() ? 0 : 1);
  }
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace
}  // namespace lithe

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const std::string only = absl::GetFlag(FLAGS_only);
  std::puts("| Job | Size | Seconds | MiB | Size | Seconds | MiB |");
  std::puts("| --- | --- | --- | --- | --- | --- | --- |");
  for (const lithe::Job& job : lithe::Jobs()) {
    if (!only.empty() && only != job.name) continue;
    absl::PrintF("| `%s` |", job.name);
    for (int64_t size : {job.size, 10 * job.size}) {
      if (!lithe::MeasureInNewProcess(job, size)) return 1;
    }
    std::puts("");
  }
  return 0;
}
