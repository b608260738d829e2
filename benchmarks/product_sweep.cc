// Times f32 matrix products over the shapes that training meets, and prints
// each one's share of this machine's measured multiply-add peak.
//
//   product_sweep [--threads=N] [--seconds=S] [--only=GROUP] [--density=D]
//                 [--cold] [--layers] [M,N,K...]

#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cstdint>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "lithe/settings.h"
#include "runtime/call/call.h"
#include "runtime/contract/context.h"
#include "runtime/contract/product_hints.h"
#include "runtime/products/product.h"
#include "runtime/system/cpu.h"

ABSL_FLAG(int, threads, 1, "Threads for each product");
ABSL_FLAG(double, seconds, 0.05, "Time spent on each figure");
ABSL_FLAG(double, density, 1, "The share of the elements of a that are not 0");
ABSL_FLAG(bool, cold, false, "Each product finds b and c in no cache");
ABSL_FLAG(bool, layers, false,
          "Times the three products of a layer from K inputs to N outputs, on "
          "M rows, with a weight of [N, K]");
ABSL_FLAG(std::string, only, "", "Runs only the group with this name");

namespace lithe::core {
namespace {

struct Shape {
  int64_t m, n, k;
  // If not 0, a batch of attention heads, whose 16-wide matrices lie side by
  // side in rows of 384 elements.
  int64_t heads = 0;
};

struct Group {
  std::string name;
  std::vector<Shape> shapes;
};

std::vector<Group> StandardGroups() {
  // clang-format off
  return {
      {"large", {{256, 1024, 1024}, {256, 1024, 784}, {1024, 1024, 256},
                 {1024, 1024, 1024}, {257, 1001, 999}}},
      {"tall", {{3000, 128, 128}, {3000, 384, 128}, {3000, 512, 128},
                {3000, 128, 512}, {3000, 128, 1024}, {900, 8000, 128},
                {8000, 128, 64}, {8000, 64, 3}}},
      {"deep", {{128, 128, 3000}, {128, 512, 3000}, {512, 128, 3000},
                {1024, 128, 3000}, {128, 8000, 900}, {900, 128, 8000},
                {64, 128, 8000}, {3, 64, 8000}, {50, 200, 160}}},
      {"narrow", {{256, 10, 1024}, {1024, 10, 256}, {256, 1024, 10},
                  {1, 1024, 256}, {1024, 1, 256}, {1, 1, 10000}}},
      {"recurrent", {{32, 1024, 256}, {32, 256, 1024}, {32, 512, 128},
                     {32, 128, 512}, {16, 512, 128}}},
      {"few_rows", {{1, 200, 50}, {2, 200, 50}, {3, 200, 50}, {4, 200, 50},
                    {7, 200, 50}, {10, 200, 50}, {1, 50, 200}, {2, 50, 200},
                    {3, 50, 200}, {4, 50, 200}, {7, 50, 200}, {10, 50, 200}}},
      {"decoding", {{1, 8192, 256}, {4, 8192, 256}, {8, 8192, 256},
                    {16, 8192, 256}, {32, 8192, 256}, {1, 1024, 1024},
                    {4, 1024, 1024}, {16, 1024, 1024}, {1, 256, 256}}},
      {"small", {{160, 200, 50}, {192, 64, 15}, {32, 72, 64}, {32, 3, 18},
                 {1, 1, 1}}},
      {"attention", {{10, 10, 16, 8}, {30, 30, 16, 8}, {30, 90, 16, 8},
                     {150, 150, 16, 8}, {10, 16, 10, 8}, {30, 16, 30, 8},
                     {30, 16, 90, 8}, {150, 16, 150, 8}}},
  };
  // clang-format on
}

std::vector<Group> LayerGroups() {
  // clang-format off
  return {
      {"bert", {{1000, 384, 384}, {1000, 1536, 384}, {1000, 384, 1536}}},
      {"llama", {{2048, 256, 256}, {2048, 64, 256}, {2048, 688, 256},
                 {2048, 256, 688}, {2048, 8192, 256}}},
      {"vit", {{1576, 192, 192}, {1576, 768, 192}, {1576, 192, 768}}},
      {"wide", {{512, 3072, 768}, {256, 1024, 1024}, {128, 2048, 2048}}},
      {"odd", {{257, 1001, 999}, {1203, 300, 100}, {777, 130, 515}}},
      {"pointwise", {{65536, 96, 16}, {65536, 16, 32}, {16384, 24, 96},
                     {16384, 144, 24}, {4096, 32, 192}, {1024, 384, 64},
                     {1024, 96, 576}, {256, 960, 160}}},
  };
  // clang-format on
}

// The best of many short rounds, which discards those that were disturbed.
double BestSeconds(double budget, absl::FunctionRef<void()> work) {
  using Clock = std::chrono::steady_clock;
  const auto since = [](Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  const Clock::time_point start = Clock::now();
  double best = 1e9;
  int repeats = 1;
  for (int round = 0; round < 5 || since(start) < budget; ++round) {
    const Clock::time_point begin = Clock::now();
    for (int i = 0; i < repeats; ++i) work();
    const double elapsed = since(begin);
    best = std::min(best, elapsed / repeats);
    if (elapsed < 50e-6) repeats *= 2;
  }
  return best;
}

// Runs independent multiply-adds in registers, and returns their FLOPs.
template <typename Vector>
[[gnu::always_inline]] inline double RunMultiplyAdds() {
  constexpr int kSteps = 10'000;
  constexpr int kChains = 12;
  static volatile float seed = 0.5f, sink;
  const Vector factor = Vector{} + seed;
  Vector sums[kChains];
#pragma GCC unroll 16
  for (Vector& sum : sums) sum = Vector{} + seed;
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 16
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  Vector total = {};
#pragma GCC unroll 16
  for (Vector& sum : sums) total += sum;
  for (size_t i = 0; i < sizeof(Vector) / sizeof(float); ++i) {
    sink = sink + total[i];
  }
  return 2.0 * kSteps * kChains * sizeof(Vector) / sizeof(float);
}

double BaselineMultiplyAdds() {
  return RunMultiplyAdds<float __attribute__((vector_size(16)))>();
}
#if defined(__x86_64__)
[[gnu::target("avx2,fma")]] double V3MultiplyAdds() {
  return RunMultiplyAdds<float __attribute__((vector_size(32)))>();
}
[[gnu::target("avx512f")]] double V4MultiplyAdds() {
  return RunMultiplyAdds<float __attribute__((vector_size(64)))>();
}
#endif

// In GFLOP/s, on one core.
double MeasurePeak([[maybe_unused]] CpuLevel level) {
  double (*run)() = BaselineMultiplyAdds;
#if defined(__x86_64__)
  if (level == CpuLevel::kX86V3) run = V3MultiplyAdds;
  if (level == CpuLevel::kX86V4) run = V4MultiplyAdds;
#endif
  double flops = 0;
  const double seconds = BestSeconds(0.1, [&] { flops = run(); });
  return flops / seconds * 1e-9;
}

// Matrices of one shape, which products take in turn.
struct Operand {
  Matrices matrices;
  int64_t size;
  int64_t copies;

  float* Copy(int64_t turn) const {
    return static_cast<float*>(matrices.data) + turn % copies * size;
  }
};

Operand MakeOperand(Context* context, int64_t heads, int64_t rows,
                    int64_t columns, bool transposed, bool cold,
                    double density = 1) {
  constexpr int64_t kColdElements = 16 << 20;
  if (transposed) std::swap(rows, columns);
  const bool side_by_side = heads != 0 && columns == 16;
  const int64_t row_stride = side_by_side ? 384 : columns;
  const int64_t size =
      (rows * row_stride * (heads == 0 || side_by_side ? 1 : heads) + 15) & -16;
  const int64_t copies = cold ? 1 + kColdElements / size : 1;
  auto* data =
      static_cast<float*>(Allocate(context, copies * size * sizeof(float)));
  std::minstd_rand random;
  std::bernoulli_distribution is_kept(density);
  for (int64_t i = 0; i < size; ++i) {
    const bool kept = density == 1 || is_kept(random);
    data[i] = kept ? (i * 37 % 101 - 50.5f) / 64 : 0;
  }
  for (int64_t i = 1; i < copies; ++i) std::copy_n(data, size, data + i * size);
  Matrices matrices = {
      data, row_stride, 1, {side_by_side ? columns : rows * columns}};
  if (transposed) std::swap(matrices.row_stride, matrices.column_stride);
  return {matrices, size, copies};
}

enum Form { kPlain, kTransposedA, kTransposedB, kPacked };

double TimeProduct(Context* context, const Shape& shape, Form form) {
  const auto [m, n, k, heads] = shape;
  const bool cold = absl::GetFlag(FLAGS_cold);
  const Operand a = MakeOperand(context, heads, m, k, form == kTransposedA,
                                false, absl::GetFlag(FLAGS_density));
  const Operand b =
      MakeOperand(context, heads, k, n, form == kTransposedB, cold);
  const Operand c = MakeOperand(context, heads, m, n, false, cold);
  Product product = {.level = HostCpuLevel(),
                     .element = Element::kF32,
                     .m = m,
                     .n = n,
                     .k = k,
                     .batch_rank = heads != 0,
                     .batch_dims = {heads},
                     .a = a.matrices,
                     .b = b.matrices,
                     .c = c.matrices};
  std::vector<void*> copies_of_b;
  for (int64_t i = 0; i < b.copies; ++i) {
    copies_of_b.push_back(form == kPacked ? Pack(context, &product)
                                          : b.Copy(i));
  }
  const bool sums_a_batch = form == kTransposedA && absl::GetFlag(FLAGS_layers);
  product.b_is_packed = form == kPacked ? kPackedB
                        : sums_a_batch  ? kUnknownDepth
                                        : 0;
  int64_t turn = 0;
  const double seconds = BestSeconds(absl::GetFlag(FLAGS_seconds), [&] {
    product.b.data = copies_of_b[cold ? turn % b.copies : 0];
    if (cold) product.c.data = c.Copy(turn++);
    Multiply(context, &product);
  });
  if (form == kPacked) {
    for (void* copy : copies_of_b) Release(context, copy);
  }
  for (const Operand& each : {a, b, c}) Release(context, each.matrices.data);
  return seconds;
}

void PrintRow(Context* context, const Shape& shape, double peak) {
  const auto [m, n, k, heads] = shape;
  const double flops = 2.0 * m * n * k * std::max<int64_t>(heads, 1);
  const auto print = [&](const Shape& of_product, Form form) {
    const double seconds = TimeProduct(context, of_product, form);
    const double rate = flops / seconds * 1e-9;
    std::printf(" | %9.3f %5.1f %3.0f%%", seconds * 1e6, rate,
                100 * rate / peak);
  };
  std::printf("%5" PRId64 " %5" PRId64 " %5" PRId64, m, n, k);
  if (absl::GetFlag(FLAGS_layers)) {
    print(shape, kTransposedB);
    print({m, k, n}, kPlain);
    print({n, k, m}, kTransposedA);
  } else {
    for (Form form : {kPlain, kTransposedA, kTransposedB}) print(shape, form);
    if (heads == 0) print(shape, kPacked);
  }
  std::printf("\n");
}

absl::Status Sweep(const std::vector<char*>& arguments) {
  const int threads = absl::GetFlag(FLAGS_threads);
  if (absl::Status status = SetThreadCount(threads); !status.ok())
    return status;
  const bool layers = absl::GetFlag(FLAGS_layers);
  std::vector<Group> groups = layers ? LayerGroups() : StandardGroups();
  if (const std::string only = absl::GetFlag(FLAGS_only); !only.empty()) {
    std::erase_if(groups,
                  [&](const Group& group) { return group.name != only; });
    if (groups.empty()) return absl::InvalidArgumentError("no group " + only);
  }
  if (arguments.size() > 1) groups = {{"given", {}}};
  for (size_t i = 1; i < arguments.size(); ++i) {
    Shape shape;
    if (std::sscanf(arguments[i], "%" SCNd64 ",%" SCNd64 ",%" SCNd64, &shape.m,
                    &shape.n, &shape.k) != 3 ||
        std::min({shape.m, shape.n, shape.k}) < 1 ||
        std::max({shape.m, shape.n, shape.k}) > 1 << 24) {
      return absl::InvalidArgumentError(
          std::string("expected M,N,K from 1 to 2^24, found ") + arguments[i]);
    }
    groups[0].shapes.push_back(shape);
  }

  const double peak = threads * MeasurePeak(HostCpuLevel());
  std::printf("%s, %d thread(s), peak %.1f GFLOP/s\n",
              CpuLevelName(HostCpuLevel()), threads, peak);
  std::printf("Each cell: microseconds, GFLOP/s, share of the peak\n");
  std::printf("%5s %5s %5s", "m", "n", "k");
  for (const char* heading :
       layers
           ? std::vector{"forward", "input gradient", "weight gradient"}
           : std::vector{"plain", "a transposed", "b transposed", "b packed"}) {
    std::printf(" | %20s", heading);
  }
  std::printf("\n");
  return RunWithContext([&](Context* context) {
    for (const Group& group : groups) {
      std::printf("%s\n", group.name.c_str());
      for (const Shape& shape : group.shapes) PrintRow(context, shape, peak);
    }
  });
}

}  // namespace
}  // namespace lithe::core

int main(int argc, char** argv) {
  const absl::Status status =
      lithe::core::Sweep(absl::ParseCommandLine(argc, argv));
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
