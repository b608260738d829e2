// The limits on what is traced, and the tools around compiled code: the
// profiler, the disk cache and the map for perf.

#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "lithe/profiler.h"
#include "nlohmann/json.hpp"
#include "runtime/files/file.h"
#include "runtime/system/cpu.h"
#include "tests/files/scratch.h"
#include "tests/guarantees/trainer.h"

namespace lithe {
namespace {

using testing::Contains;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::SizeIs;

absl::StatusOr<Function> TraceVector(const std::function<Expr(Expr)>& body) {
  return Trace({TensorSpec("x", kFloat64, {None})}, body,
               {.backend = Backend::kJit});
}

std::string Refusal(const std::function<Expr(Expr)>& body) {
  return std::string(TraceVector(body).status().message());
}

double At(double x, const std::function<Expr(Expr)>& body) {
  const Function function = Ok(TraceVector(body));
  return Ok(
      Ok(function.Call<Tensor>(Tensor::Vector<double>({x}))).Item<double>());
}

// ---- Limits.

Expr WithRank(Expr x, int rank) {
  for (int i = 1; i < rank; ++i) x = ExpandDims(x, 0);
  return x;
}

TEST(Limit, OnRank) {
  EXPECT_EQ(At(3, [](Expr x) { return Gradient(WithRank(x * x, 8), x); }), 6);
  EXPECT_THAT(
      Refusal([](Expr x) { return WithRank(x, 9); }),
      Says({"compiling_test.cc:", "ExpandDims", "9 axes", "limit is 8"}));
}

Expr Nested(const Expr& x, int64_t depth) {
  if (depth == 0) return x * x;
  return Cond(
      ReduceSum(x) > 0, [&] { return Nested(x + 1, depth - 1); },
      [&] { return x; });
}

TEST(Limit, OnNesting) {
  EXPECT_EQ(At(1, [](Expr x) { return Nested(x, 32); }), 33 * 33);
  // The second is a recursion that would exhaust the stack.
  for (int64_t depth : {33, 1'000'000'000}) {
    EXPECT_THAT(Refusal([&](Expr x) { return Nested(x, depth); }),
                Says({"compiling_test.cc:", "32 deep"}));
  }
}

TEST(Limit, OnGraphSize) {
  auto unrolled = [](Expr x) {
    // The quickest op to trace.
    for (int i = 0; i <= 250'000; ++i) x = Cast(x, kInt32);
    return x;
  };
  EXPECT_THAT(Refusal(unrolled), Says({"compiling_test.cc:", "250000 ops"}));
}

TEST(Limit, OnTensorSize) {
  const Function cube =
      Ok(Trace({TensorSpec("n", kBool, {"n", 0})},
               [](Expr n) { return Zeros({n.dim(0), n.dim(0), n.dim(0)}); },
               {.backend = Backend::kJit}));
  auto call = [&](int64_t n) {
    return cube.Call(Ok(Tensor::Zeros(kBool, {n, 0})));
  };
  EXPECT_EQ(call(1 << 18).code(), absl::StatusCode::kResourceExhausted);
  // The count of elements wraps to 0.
  EXPECT_THAT(call(int64_t{1} << 32).ToString(), HasSubstr("too large"));
  EXPECT_EQ(call(2), absl::OkStatus());
}

// The input takes 8 GiB of addresses, but nearly all are the page of zeros.
TEST(Limit, IsAboveTwoToThe31Elements) {
  constexpr int64_t kRows = (1 << 21) + 3, kWidth = 1024;
  constexpr int64_t kCount = kRows * kWidth, kPlace = kCount - 2;
  constexpr size_t kBytes = kCount * sizeof(float);
  void* pages = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  madvise(pages, kBytes, MADV_HUGEPAGE);
  static_cast<float*>(pages)[kPlace] = 5;
  const Function function = Ok(Trace(
      {TensorSpec("x", kFloat32, {None, kWidth}), TensorSpec("i", kInt64, {})},
      [&](Expr x, Expr place) {
        const Expr flat = Reshape(x, {ElementCount(x)});
        return std::vector{ReduceSum(x),
                           flat[place],
                           ReduceMax(x, 0)[-2],
                           ReduceSum(x, 1)[-1],
                           Matmul(x, Ones({kWidth, 2}))[{-1, 1}],
                           flat > 0};
      },
      {.backend = Backend::kJit}));
  const Values results = Ok(function.Call<Values>(
      Ok(Tensor::BorrowBytes(kFloat32, {kRows, kWidth}, pages, kBytes)),
      kPlace));
  munmap(pages, kBytes);
  ASSERT_THAT(results, SizeIs(6));
  for (int i = 0; i < 5; ++i) EXPECT_EQ(results[i], Tensor::Scalar(5.0f)) << i;
  const char* positive = static_cast<const char*>(results[5].tensor()->data());
  EXPECT_EQ(std::string_view(positive, kCount).find('\1'), size_t{kPlace});
}

// A tenth of 10,000 ops, on a tenth of the usual stack.
TEST(Limit, ALongChainAndItsGradientNeedLittleStack) {
  auto body = [](void*) -> void* {
    constexpr int kLinks = 1'000;
    const double slope = At(1, [](Expr x) {
      Expr y = x;
      for (int i = 0; i < kLinks; ++i) y = y * x;
      return Gradient(y, x);
    });
    EXPECT_EQ(slope, kLinks + 1);
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 800 << 10);
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, body, nullptr), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

// ---- The profiler.

using Profile = Guarantee;

int64_t Runs(const std::vector<ProfileEntry>& entries) {
  int64_t runs = 0;
  for (const ProfileEntry& entry : entries) runs += entry.runs;
  return runs;
}

TEST_F(Profile, GroupsKernelsByLayerAndLineAndKeepsTheBits) {
  const Trainer& trainer = SharedTrainer();
  const Values batch = Batch(RaggedLstm(), Lengths(33, 8));
  const std::string unobserved = Bits(trainer.Step(batch));
  trainer.Reset();
  const Profiler profiler;
  EXPECT_THAT(profiler.Entries(), SizeIs(0));
  EXPECT_TRUE(Bits(trainer.Step(batch)) == unobserved);

  const std::vector<ProfileEntry> kernels = profiler.Entries();
  EXPECT_TRUE(
      std::ranges::is_sorted(kernels, std::greater(), &ProfileEntry::seconds));
  std::set<std::string> layers, lines;
  for (const ProfileEntry& kernel : kernels) {
    EXPECT_THAT(kernel.line,
                ContainsRegex(R"(^(trainer.h:[0-9]+|\(runtime\))$)"));
    EXPECT_NE(kernel.work, "");
    layers.insert(kernel.layer);
    lines.insert(kernel.line);
  }
  EXPECT_THAT(layers, testing::IsSupersetOf({"lstm", "norm", "out"}));
  EXPECT_THAT(profiler.Entries(ProfileBy::kLayer), SizeIs(layers.size()));
  EXPECT_THAT(profiler.Entries(ProfileBy::kLine), SizeIs(lines.size()));
  EXPECT_EQ(Runs(profiler.Entries(ProfileBy::kLayer)), Runs(kernels));
  EXPECT_THAT(profiler.Table(ProfileBy::kKernel, 1000),
              Says({"lstm", "gradient: product", "in all"}));
  EXPECT_THAT(profiler.Table(ProfileBy::kLine, 1), HasSubstr("more rows"));

  // A call that fails leaves it in working order.
  EXPECT_FALSE(trainer.step.Call(batch[0], Ids(33, 99)).ok());
  const int64_t runs = Runs(profiler.Entries());
  trainer.Step(batch);
  EXPECT_EQ(Runs(profiler.Entries()), runs + Runs(kernels));
}

TEST_F(Profile, CountsATransposeThatTheRuntimeDoes) {
  const Function flip = Ok(Trace({TensorSpec(kFloat32, {None, None})},
                                 [](Expr x) { return Transpose(x); },
                                 {.backend = Backend::kJit}));
  const Profiler profiler;
  EXPECT_EQ(flip.Call(Ok(Tensor::Zeros(kFloat32, {5, 7}))), absl::OkStatus());
  std::vector<ProfileEntry> kernels = profiler.Entries();
  std::erase_if(kernels, [](auto& each) { return each.line == "(runtime)"; });
  EXPECT_EQ(Runs(kernels), 1);
  EXPECT_THAT(profiler.Table(), HasSubstr("transpose"));
}

TEST_F(Profile, TracesEachTripOfAParallelMapAsJson) {
  const std::string name = "a \"b\"\\\n<script>";
  const Function gram =
      Ok(Trace({RaggedFeatures()},
               [&](Expr x) {
                 const Scope scope(name);
                 return Map(x, [](Expr row) {
                   return ReduceMax(Matmul(row, Transpose(row)), {1});
                 });
               },
               {.backend = Backend::kJit}));
  const Value rows = Batch(RaggedLstm(), Sizes(37, 100))[0];
  UseThreads(4);
  const RaggedTensor unobserved = Ok(gram.Call<RaggedTensor>(rows));
  const Profiler profiler;
  EXPECT_EQ(Ok(gram.Call<RaggedTensor>(rows)), unobserved);

  const Scratch scratch;
  ASSERT_EQ(profiler.WriteChromeTrace(scratch / "trace"), absl::OkStatus());
  const nlohmann::json events =
      nlohmann::json::parse(Ok(internal::ReadFile(scratch / "trace")))
          .at("traceEvents");
  EXPECT_EQ(std::ssize(events), Runs(profiler.Entries()));
  int products = 0;
  for (const nlohmann::json& event : events) {
    EXPECT_GE(event.at("dur").get<double>(), 0);
    const std::string work = event.at("name");
    if (work.find("product") == std::string::npos) continue;
    ++products;
    EXPECT_EQ(event.at("args").at("layer").get<std::string>(), name);
  }
  EXPECT_EQ(products, 37);
  EXPECT_FALSE(profiler.WriteChromeTrace(scratch / "no/folder").ok());
}

// ---- The disk cache and the map for perf, which the environment turns on.

class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name) {
    setenv(name, value.c_str(), /*overwrite=*/1);
  }
  ~Setting() { unsetenv(name_); }

 private:
  const char* name_;
};

void CompileAndCheck(double scale) {
  EXPECT_EQ(At(3, [&](Expr x) { return x * scale; }), 3 * scale);
}

// What the tests below run in a process of its own.
TEST(OtherProcess, Compiles) { CompileAndCheck(2); }

class DiskCache : public testing::Test {
 protected:
  static void CompileInAnotherProcess(const std::string& settings = "") {
    const std::string command =
        absl::StrCat(settings, " /proc/", getpid(),
                     "/exe --gtest_filter=OtherProcess.Compiles >/dev/null");
    EXPECT_EQ(std::system(command.c_str()), 0);
  }
  std::vector<std::string> Entries() const {
    std::vector<std::string> names = Ok(internal::ListDirectory(folder_));
    std::erase_if(names, [](auto& name) { return name.starts_with('.'); });
    return names;
  }
  // A write replaces the file while the old one exists, so this changes.
  static ino_t Inode(const std::string& path) {
    struct stat status = {};
    EXPECT_EQ(stat(path.c_str(), &status), 0);
    return status.st_ino;
  }

  const Scratch scratch_;
  const std::string folder_ = scratch_ / "new/cache";
  const Setting setting_{"LITHE_CACHE_DIR", folder_};
};

TEST_F(DiskCache, ServesTheNextRunOfTheSameProgramOnTheSameLevel) {
  CompileAndCheck(2);
  ASSERT_THAT(Entries(), SizeIs(1));
  const std::string entry = folder_ + "/" + Entries()[0];
  const ino_t written = Inode(entry);
  CompileInAnotherProcess();
  EXPECT_THAT(Entries(), SizeIs(1));
  EXPECT_EQ(Inode(entry), written);

  CompileAndCheck(std::nextafter(2.0, 3.0));
  EXPECT_THAT(Entries(), SizeIs(2));
  if (core::HostCpuLevel() != core::CpuLevel::kX86Baseline &&
      core::CpuSupports(core::CpuLevel::kX86Baseline)) {
    CompileInAnotherProcess("LITHE_CPU_LEVEL=x86-64");
    EXPECT_THAT(Entries(), SizeIs(3));
  }
}

TEST_F(DiskCache, TellsLargeConstantsApart) {
  for (double last : {1.0, 2.0}) {
    Tensor table = Noise({5'000}, 1, kFloat64);
    table.mutable_data<double>()[4'999] = last;
    auto look_up = [&](Expr x) { return Gather(Expr(table), Cast(x, kInt32)); };
    EXPECT_EQ(At(4'999, look_up), last);
  }
}

TEST_F(DiskCache, RebuildsADamagedEntry) {
  CompileAndCheck(2);
  ASSERT_THAT(Entries(), SizeIs(1));
  const std::string entry = folder_ + "/" + Entries()[0];
  const std::string whole = Ok(internal::ReadFile(entry));
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  for (const std::string& damaged :
       {flipped, whole.substr(0, whole.size() / 2), std::string()}) {
    ASSERT_EQ(internal::WriteFileAtomically(entry, {damaged}),
              absl::OkStatus());
    CompileAndCheck(2);
    EXPECT_TRUE(Ok(internal::ReadFile(entry)) == whole);
  }
}

TEST_F(DiskCache, OnlyWarnsIfItCannotBeWritten) {
  ASSERT_EQ(internal::WriteFileAtomically(scratch_ / "new", {"a file"}),
            absl::OkStatus());
  std::vector<std::string> lines;
  SetPrintSink([&](std::string_view line) { lines.emplace_back(line); });
  CompileAndCheck(2);
  SetPrintSink(nullptr);
  EXPECT_THAT(lines, Contains(HasSubstr("LITHE_CACHE_DIR")));
}

TEST(PerfMap, NamesEachKernelWhenAskedTo) {
  const std::string path = absl::StrCat("/tmp/perf-", getpid(), ".map");
  std::remove(path.c_str());
  CompileAndCheck(2);
  EXPECT_FALSE(internal::ReadFile(path).ok());
  const Setting setting("LITHE_PERF_MAP", "1");
  At(0, [](Expr x) { return Tanh(x); });
  const std::string map = Ok(internal::ReadFile(path));
  std::remove(path.c_str());
  EXPECT_THAT(map, testing::MatchesRegex("([0-9a-f]+ [0-9a-f]+ [^\n]+\n)+"));
  EXPECT_THAT(map, HasSubstr(" lithe.tanh."));
}

}  // namespace
}  // namespace lithe
