// Times ops other than products over odd and tiny sizes, to find cliffs. Each
// op is compiled once, with every dim unknown.
//
//   op_sweep [--threads=N] [--only=NAME]

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "lithe/lithe.h"

ABSL_FLAG(int, threads, 1, "Threads for each call");
ABSL_FLAG(std::string, only, "", "Runs only the op with this name");

namespace lithe {
namespace {

using Clock = std::chrono::steady_clock;

struct Op {
  const char* name;
  Expr (*trace)(const Expr& x);
};

// Images of 3 channels, made from the rows of `x`.
Expr Convolve(const Expr& x) {
  const Expr images = Stack({x, x, x}, -1);
  return Conv(ExpandDims(images, 0), Ones({3, 3, 3, 8}),
              {.padding = Padding::kSame});
}

constexpr Op kOps[] = {
    {"add", [](const Expr& x) { return x + 1; }},
    {"add_row", [](const Expr& x) { return x + x[0]; }},
    {"tanh", [](const Expr& x) { return Tanh(x); }},
    {"sum_all", [](const Expr& x) { return ReduceSum(x); }},
    {"sum_axis_0", [](const Expr& x) { return ReduceSum(x, 0); }},
    {"sum_axis_1", [](const Expr& x) { return ReduceSum(x, 1); }},
    {"max_axis_0", [](const Expr& x) { return ReduceMax(x, 0); }},
    {"max_axis_1", [](const Expr& x) { return ReduceMax(x, 1); }},
    {"softmax_0", [](const Expr& x) { return Softmax(x, 0); }},
    {"softmax_1", [](const Expr& x) { return Softmax(x, 1); }},
    {"transpose", [](const Expr& x) { return Transpose(x); }},
    {"gather_rows",
     [](const Expr& x) { return Gather(x, Reverse(Range(x.dim(0)), 0)); }},
    {"gather_columns",
     [](const Expr& x) {
       return Gather(x, Reverse(Range(x.dim(1)), 0), {.axis = 1});
     }},
    {"conv_3x3x3x8", Convolve},
};

constexpr int64_t kShapes[][2] = {{3, 5},     {65537, 1}, {21845, 3},
                                  {9363, 7},  {2115, 31}, {257, 255},
                                  {256, 256}, {7, 9363},  {1, 65537}};

absl::StatusOr<double> BestNanoseconds(const Function& function,
                                       const Tensor& x) {
  constexpr int kRounds = 9;
  const int64_t calls = 1 + 2000 / (x.dim(0) * x.dim(1));
  auto best = Clock::duration::max();
  for (int round = 0; round < kRounds; ++round) {
    const Clock::time_point start = Clock::now();
    for (int64_t call = 0; call < calls; ++call) {
      LITHE_RETURN_IF_ERROR(function.Call<Tensor>(x).status());
    }
    best = std::min(best, Clock::now() - start);
  }
  return std::chrono::duration<double, std::nano>(best).count() / calls;
}

absl::Status Run() {
  LITHE_RETURN_IF_ERROR(SetThreadCount(absl::GetFlag(FLAGS_threads)));
  absl::PrintF("Nanoseconds for each input element\n%-16s", "");
  for (const auto& shape : kShapes) {
    absl::PrintF("%10s", absl::StrJoin(shape, "x"));
  }
  const std::string only = absl::GetFlag(FLAGS_only);
  for (const Op& op : kOps) {
    if (!only.empty() && only != op.name) continue;
    LITHE_ASSIGN_OR_RETURN(const Function function,
                           Trace({TensorSpec("x", kFloat32, {None, None})},
                                 [&](Expr x) { return op.trace(x); }));
    absl::PrintF("\n%-16s", op.name);
    for (const auto& [rows, columns] : kShapes) {
      LITHE_ASSIGN_OR_RETURN(const Tensor x,
                             Tensor::Ones(kFloat32, {rows, columns}));
      LITHE_ASSIGN_OR_RETURN(const double time, BestNanoseconds(function, x));
      absl::PrintF("%10.2f", time / (rows * columns));
    }
  }
  absl::PrintF("\n");
  return absl::OkStatus();
}

}  // namespace
}  // namespace lithe

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = lithe::Run();
  if (!status.ok()) absl::FPrintF(stderr, "op_sweep: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
