// The `lithe` command, as a user runs it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "lithe/export.h"
#include "lithe/lithe.h"
#include "lithe/npy.h"
#include "lithe/safetensors.h"
#include "paths.h"
#include "runtime/files/file.h"
#include "tests/files/scratch.h"

namespace lithe {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

class Command : public testing::Test {
 protected:
  Command() {
    EXPECT_TRUE(
        WriteNpy(scratch_ / "x.npy", Tensor::Vector<float>({1, 2})).ok());
    EXPECT_TRUE(
        WriteNpy(scratch_ / "y.npy", Tensor::Vector<float>({2, 4})).ok());
  }

  // What it prints, when run in the scratch folder.
  std::string Lithe(const std::vector<std::string>& words, bool ok = true) {
    std::string line = "cd '" + scratch_.path() + "' && '" + kCommand + "'";
    for (const std::string& word : words) line += " '" + word + "'";
    const int status = std::system((line + " >printed 2>&1").c_str());
    const std::string printed = Read("printed");
    EXPECT_EQ(status, ok ? 0 : 1 << 8) << line << "\n" << printed;
    return printed;
  }

  void ExpectRefused(const std::vector<std::string>& words, const char* cause) {
    const std::string printed = Lithe(words, false);
    EXPECT_THAT(printed, HasSubstr(cause));
    EXPECT_EQ(std::ranges::count(printed, '\n'), 1) << printed;
  }

  std::string Read(const std::string& name) {
    return internal::ReadFile(scratch_ / name).value_or("");
  }
  void Write(const std::string& name, const std::string& text) {
    ASSERT_TRUE(internal::AppendToFile(scratch_ / name, text).ok());
  }

  const Scratch scratch_;
};

TEST_F(Command, DescribesItself) {
  EXPECT_THAT(Lithe({"compile", "--help"}), HasSubstr("Examples:"));
  EXPECT_THAT(Lithe({"--version"}), StartsWith("lithe "));
  EXPECT_THAT(Lithe({"--libdir"}), ::testing::EndsWith("/lib\n"));
}

TEST_F(Command, InspectsExportsAndLibraries) {
  const auto contents = AllOf(
      HasSubstr("step(x: f32[n], y: f32[n]) -> (f32[])"),
      HasSubstr("trips: i64[], not trainable"), HasSubstr("words/tokens"));
  EXPECT_THAT(Lithe({"inspect", kSampleExport}), contents);
  EXPECT_THAT(Lithe({"inspect", kSampleLibrary}),
              AllOf(contents, HasSubstr("x86-64, x86-64-v3, x86-64-v4")));
  EXPECT_THAT(Lithe({"inspect", kSecondLibrary}),
              AllOf(contents, HasSubstr("Weights: separate")));
}

TEST_F(Command, TrainsByJitThenByLibrary) {
  EXPECT_EQ(Lithe({"run", kSampleExport, "step", "x.npy", "y.npy", "--save=1"}),
            "f32[] 10\n");
  EXPECT_EQ(Lithe({"run", kSecondLibrary, "step", "y=y.npy", "x=x.npy",
                   "--restore=1"}),
            "f32[] 2.5\n");
  EXPECT_THAT(Lithe({"bench", kSampleExport, "step", "x.npy", "y.npy",
                     "--seconds=.01"}),
              StartsWith("step_ms: "));
}

TEST_F(Command, RunsTextWithRaggedValuesAndArrays) {
  const Function function = *Trace({RaggedTensorSpec(kFloat32, {"b", Ragged}),
                                    TensorArraySpec(kFloat32, {None})},
                                   [](Expr rows, TensorArrayExpr list) {
                                     return rows + ReduceSum(list.Concat());
                                   });
  Write("f.mlir", function.IrText());
  ASSERT_TRUE(
      WriteSafetensors(scratch_ / "in",
                       {{{"arg0", Tensor::Vector<float>({1, 2, 3})},
                         {"arg0.splits", Tensor::Vector<int>({0, 2, 3})},
                         {"arg1.0", Tensor::Vector<float>({4})}}})
          .ok());
  Lithe({"compile", "f.mlir", "--emit=shared", "--targets=host"});
  for (const char* file : {"f.mlir", "libf.so"}) {
    EXPECT_EQ(
        Lithe({"run", file, "traced", "in", "arg1.1=y.npy", "--output=out"}),
        "f32[2, ragged] [[11, 12], [13]]\n");
    EXPECT_EQ(ReadSafetensors(scratch_ / "out")->tensors.at("0.splits"),
              Tensor::Vector<int64_t>({0, 2, 3}));
  }
}

TEST_F(Command, EmitsEachKindOfListing) {
  Write("my model.mlir", Trace({TensorSpec(kFloat32, {None})}, [](Expr x) {
                           return x * x;
                         })->IrText());
  Lithe({"compile", "my model.mlir", "--emit=asm", "--targets=neon"});
  Lithe({"compile", "my model.mlir", "--emit=asm"});
  Lithe({"compile", "my model.mlir", "--emit=llvm", "--output=a/b"});
  Lithe({"compile", "my model.mlir", "--emit=stages", "--name=m"});
  EXPECT_THAT(Read("my_model.neon.0.s"), HasSubstr("fmul"));
  EXPECT_THAT(Read("my_model.x86-64-v4.0.s"), HasSubstr("zmm"));
  EXPECT_THAT(Read("my_model.x86-64-v3.0.s"), HasSubstr("vmaskmovps"));
  EXPECT_THAT(Read("a/b/my_model.x86-64.0.ll"), HasSubstr("fmul <"));
  EXPECT_THAT(Read("m.x86-64/01-lithe-thread-variables.mlir"),
              HasSubstr("lithe.binary"));
}

TEST_F(Command, RefusesInOneLine) {
  Write("bad.mlir", "func.func @f() {\n  lithe.nothing\n}\n");
  ExpectRefused({}, "--help");
  ExpectRefused({"compile", "gone.lithe"}, "gone.lithe");
  ExpectRefused({"compile", "x.npy"}, "not a file that lithe::Export wrote");
  ExpectRefused({"inspect", "bad.mlir"}, "bad.mlir:2");
  ExpectRefused({"compile", kSampleExport, "--targets=avx"}, "x86-64-v3");
  ExpectRefused({"compile", kSampleExport, "--targets=neon,x86-64"}, "share");
  ExpectRefused({"compile", kSampleExport, "--name=a;b"}, "a;b");
  ExpectRefused({"compile", kSampleExport, "--targets=host", "--emit=shared",
                 "--runtime=gone.a"},
                "gone.a");
  ExpectRefused({"run", kSampleExport, "stop"}, "\"step\"");
  ExpectRefused({"run", kSampleExport, "step", "x.npy"}, "y=FILE.npy");
  ExpectRefused({"run", kSampleExport, "layer", "x.npy", "y.npy"}, "f32[m, k]");
  ExpectRefused({"run", kSampleLibrary, "step"}, "only a shared library");
}

}  // namespace
}  // namespace lithe
