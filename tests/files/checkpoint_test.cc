#include "lithe/checkpoint.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <random>
#include <thread>

#include "lithe/safetensors.h"
#include "lithe/status_macros.h"
#include "runtime/files/file.h"
#include "tests/files/scratch.h"
#include "tests/runtime/support.h"

namespace lithe {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

struct Note : Stateful {
  void ListState(StateList& state) override {
    state.AddBytes("text", text, [this](const std::string& saved) {
      return [this, saved] { text = saved; };
    });
  }
  std::string text;
};

// Makes "layer/kernel" on first use, as a layer does.
struct LazyLayer : Stateful {
  absl::Status Build(int64_t width) {
    LITHE_ASSIGN_OR_RETURN(const auto saved,
                           early.Find("layer/kernel", kFloat32, {width}));
    kernel.emplace("layer/kernel", saved.value_or(Zeros(kFloat32, {width})));
    early.Release("layer/kernel");
    return early.Finish();
  }
  void ListState(StateList& state) override {
    if (kernel) return state.Add(*kernel);
    state.AddDeferred("layer", early);
  }
  std::optional<Variable> kernel;
  DeferredValues early;
};

std::string Saved(const std::map<std::string, Tensor>& tensors) {
  Checkpoint checkpoint;
  for (const auto& [name, value] : tensors)
    checkpoint.Add(Variable(name, value));
  return checkpoint.SaveToBuffer().value();
}

TEST(Checkpoint, RestoresVariablesAndOtherState) {
  const Scratch scratch;
  const Variable w("w", List({1, 2}));
  Note note;
  note.text = std::string("a\0\xff", 3);
  Checkpoint checkpoint;
  checkpoint.Add(w).Add(w).Add("note", note);
  EXPECT_OK(checkpoint.Save(scratch / "c"));
  EXPECT_OK(w.Assign(List({0, 0})));
  note.text = "longer than before";
  EXPECT_THAT(checkpoint.Restore(scratch / "c").value().loaded,
              ElementsAre("note/text", "w"));
  EXPECT_EQ(w.Read(), List({1, 2}));
  EXPECT_EQ(note.text, std::string("a\0\xff", 3));
}

TEST(Checkpoint, NamesEveryMismatchAndChangesNothing) {
  const std::string bytes = Saved({{"fits", List({1})},
                                   {"shape", List({1, 2})},
                                   {"type", List<int32_t>({1})},
                                   {"unused", List({1})}});
  std::vector<Variable> variables;
  for (const char* name : {"fits", "missing", "shape", "type"}) {
    variables.emplace_back(name, List({9}));
  }
  Checkpoint checkpoint;
  checkpoint.Add(variables);
  EXPECT_THAT(ErrorOf(checkpoint.RestoreFromBuffer(bytes)),
              AllOf(HasSubstr("\"missing\": it is needed"),
                    HasSubstr("\"shape\": it is f32[1] here, but was saved as "
                              "f32[2]"),
                    HasSubstr("saved as i32[1]"), HasSubstr("\"unused\"")));
  EXPECT_FALSE(checkpoint.RestoreFromBuffer(bytes, {true, true, false}).ok());
  EXPECT_EQ(variables[0].Read(), List({9}));

  EXPECT_EQ(checkpoint.RestoreFromBuffer(bytes, kPartialRestore)->ToString(),
            "loaded 1\nmissing: missing\nunused: unused\nmismatched: shape\n"
            "mismatched: type");
  EXPECT_EQ(variables[0].Read(), List({1}));
  EXPECT_EQ(variables[2].Read(), List({9}));
}

TEST(Checkpoint, RefusesTwoPartsOfOneName) {
  Checkpoint checkpoint;
  checkpoint.Add(Variable("w", List({1}))).Add(Variable("w", List({2})));
  EXPECT_ERROR(checkpoint.SaveToBuffer(), "both named \"w\"");
}

TEST(Checkpoint, RefusesEachTruncationAndEachFlippedBit) {
  const std::string bytes =
      Saved({{"w", List({1, 2})}, {"on", List<bool>({true})}});
  const Variable w("w", List({7, 7}));
  Checkpoint checkpoint;
  checkpoint.Add(w);
  for (size_t i = 0; i < bytes.size(); ++i) {
    EXPECT_TRUE(absl::IsDataLoss(
        checkpoint.RestoreFromBuffer(bytes.substr(0, i)).status()));
    for (int bit = 0; bit < 8; ++bit) {
      std::string flipped = bytes;
      flipped[i] ^= 1 << bit;
      EXPECT_FALSE(checkpoint.RestoreFromBuffer(flipped, kPartialRestore).ok())
          << "byte " << i << ", bit " << bit;
    }
  }
  EXPECT_EQ(w.Read(), List({7, 7}));
}

TEST(Checkpoint, TakesPlainWeightsButNoLaterVersion) {
  const Variable w("w", List({0}));
  Safetensors file = {.tensors = {{"w", List({3})}}};
  EXPECT_OK(Checkpoint()
                .Add(w)
                .RestoreFromBuffer(*SerializeSafetensors(file))
                .status());
  EXPECT_EQ(w.Read(), List({3}));
  file.metadata["lithe.format_version"] = "2";
  EXPECT_ERROR(
      Checkpoint().Add(w).RestoreFromBuffer(*SerializeSafetensors(file)),
      "format version 2");
}

TEST(Checkpoint, ReadsTheFrozenFileOfVersion1) {
  const Variable kernel("dense/kernel", Zeros(kFloat32, {2, 2}));
  const Variable steps("adam/iterations", Tensor::Scalar<int64_t>(0));
  Note note;
  LazyLayer layer;
  EXPECT_OK(Checkpoint()
                .Add({kernel, steps})
                .Add("note", note)
                .Add(layer)
                .Restore(LITHE_FROZEN_FILES "/version-1.safetensors")
                .status());
  EXPECT_EQ(kernel.Read(), List({{1, -2}, {0.5, 4}}));
  EXPECT_EQ(steps.Read(), Tensor::Scalar<int64_t>(12));
  EXPECT_EQ(note.text, "frozen");
  EXPECT_OK(layer.Build(1));
}

TEST(EarlyRestore, ReachesTheVariableWhenItIsMade) {
  LazyLayer layer;
  Checkpoint checkpoint;
  checkpoint.Add("student", layer);
  const std::string bytes = Saved({{"student/layer/kernel", List({1, 2})}});
  EXPECT_THAT(checkpoint.RestoreFromBuffer(bytes).value().deferred,
              ElementsAre("student/layer/kernel"));
  EXPECT_ERROR(checkpoint.CheckRestoreComplete(), "student/layer/kernel");
  EXPECT_EQ(checkpoint.SaveToBuffer().value(), bytes);
  EXPECT_ERROR(layer.Build(3), "it is f32[3] here, but was saved as f32[2]");
  EXPECT_OK(layer.Build(2));
  EXPECT_EQ(layer.kernel->Read(), List({1, 2}));
  EXPECT_OK(checkpoint.CheckRestoreComplete());
}

TEST(EarlyRestore, IsCheckedInFull) {
  const auto restore_and_build = [](const std::string& bytes,
                                    const RestoreOptions& options = {}) {
    LazyLayer layer;
    LITHE_RETURN_IF_ERROR(
        Checkpoint().Add(layer).RestoreFromBuffer(bytes, options));
    return layer.Build(1);
  };
  const Tensor one = List({1});
  EXPECT_ERROR(restore_and_build(Saved({})), "\"layer/kernel\": it is needed");
  for (const char* extra : {"layer/bias", "layer/deeper/bias", "other"}) {
    const std::string bytes = Saved({{"layer/kernel", one}, {extra, one}});
    EXPECT_ERROR(restore_and_build(bytes), extra);
    EXPECT_OK(restore_and_build(bytes, {.allow_unused = true}));
  }
  LazyLayer unbuilt;
  EXPECT_OK(restore_and_build(*Checkpoint().Add(unbuilt).SaveToBuffer()));
}

TEST(Checkpoint, IsASnapshotWhileAnotherThreadUpdates) {
  std::vector<Variable> variables;
  for (int i = 0; i < 16; ++i) {
    variables.emplace_back(std::to_string(i), Tensor::Scalar(0));
  }
  std::atomic<bool> done = false;
  std::thread trainer([&] {
    for (int step = 1; !done; ++step) {
      EXPECT_OK(
          AssignVariables(variables, std::vector(16, Tensor::Scalar(step))));
    }
  });
  for (int i = 0; i < 100; ++i) {
    const auto saved =
        ParseSafetensors(*Checkpoint().Add(variables).SaveToBuffer())->tensors;
    for (const auto& [name, value] : saved) EXPECT_EQ(value, saved.at("0"));
  }
  done = true;
  trainer.join();
}

class ManagerTest : public testing::Test {
 protected:
  // Every element of the weights is the step's number.
  absl::StatusOr<std::string> SaveStep(float step) {
    LITHE_RETURN_IF_ERROR(weights_.Assign(*Tensor::Full({kSize}, step)));
    return manager_.Save();
  }

  static constexpr int64_t kSize = 1 << 14;
  const Scratch scratch_;
  const std::string directory_ = scratch_ / "made/on/demand";
  const Variable weights_{"weights", Zeros(kFloat32, {kSize})};
  CheckpointManager manager_{
      Checkpoint().Add(weights_), directory_, {.keep = 2}};
};

TEST_F(ManagerTest, KeepsTheNewestAndLeavesOtherFiles) {
  EXPECT_EQ(manager_.RestoreLatest().value(), std::nullopt);
  EXPECT_EQ(SaveStep(1).value(), directory_ + "/checkpoint-1.safetensors");
  const std::string other = directory_ + "/checkpoint-1-best.safetensors";
  EXPECT_OK(internal::WriteFileAtomically(other, {"mine"}));
  for (int step = 2; step <= 10; ++step) EXPECT_OK(SaveStep(step).status());
  EXPECT_THAT(manager_.Paths().value(),
              ElementsAre(HasSubstr("-9."), HasSubstr("-10.")));
  EXPECT_EQ(internal::ReadFile(other).value(), "mine");
  EXPECT_OK(weights_.Assign(Zeros(kFloat32, {kSize})));
  EXPECT_THAT(*manager_.RestoreLatest().value(), HasSubstr("-10."));
  EXPECT_EQ(weights_.Read().data<float>()[0], 10);
}

TEST_F(ManagerTest, PointsFromADamagedCheckpointToTheOneBefore) {
  const std::string first = SaveStep(1).value();
  ASSERT_EQ(truncate(SaveStep(2).value().c_str(), 1000), 0);
  EXPECT_THAT(ErrorOf(manager_.RestoreLatest()),
              AllOf(HasSubstr("cut short"), HasSubstr("go on from " + first)));
}

// A limit on file size fails a write part way, as a full disk does.
TEST_F(ManagerTest, AFailedWriteLosesNothing) {
  for (int step : {1, 2}) EXPECT_OK(SaveStep(step).status());
  rlimit usual;
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small = {1000, usual.rlim_max};
  const auto handler = signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const absl::Status status = SaveStep(3).status();
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);
  signal(SIGXFSZ, handler);

  EXPECT_ERROR(status, "cannot write " + directory_);
  EXPECT_THAT(
      internal::ListDirectory(directory_).value(),
      testing::UnorderedElementsAre(".", "..", "checkpoint-1.safetensors",
                                    "checkpoint-2.safetensors"));
  EXPECT_OK(manager_.RestoreLatest().status());
  EXPECT_EQ(weights_.Read().data<float>()[0], 2);
}

TEST_F(ManagerTest, SurvivesKillsAtRandomMoments) {
  std::mt19937 random(7);
  EXPECT_OK(SaveStep(1).status());
  float step = 1;
  for (int round = 0; round < 200; ++round) {
    int started[2];
    ASSERT_EQ(pipe(started), 0);
    const pid_t saver = fork();
    ASSERT_GE(saver, 0);
    if (saver == 0) {
      close(started[1]);
      while (SaveStep(++step).ok()) continue;
      _exit(1);
    }
    char nothing;
    close(started[1]);
    EXPECT_EQ(read(started[0], &nothing, 1), 0);
    close(started[0]);
    usleep(random() % 5000);
    kill(saver, SIGKILL);
    int outcome;
    ASSERT_EQ(waitpid(saver, &outcome, 0), saver);
    ASSERT_TRUE(WIFSIGNALED(outcome));

    const auto path = manager_.RestoreLatest();
    ASSERT_EQ(path.status(), absl::OkStatus());
    const float restored = weights_.Read().data<float>()[0];
    ASSERT_GE(restored, step);
    step = restored;
    ASSERT_THAT(**path, HasSubstr("-" + std::to_string(int(step)) + "."));
    ASSERT_EQ(weights_.Read(), *Tensor::Full({kSize}, step));
  }
  EXPECT_OK(SaveStep(0).status());
  EXPECT_EQ(internal::ListDirectory(directory_)->size(), 4u);
}

}  // namespace
}  // namespace lithe
