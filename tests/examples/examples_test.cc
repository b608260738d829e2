// Runs the example programs as a user would.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "examples/stacked_lstm/model.h"
#include "lithe/fit.h"
#include "lithe/safetensors.h"
#include "nlohmann/json.hpp"
#include "tests/files/scratch.h"

namespace lithe {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;

// A program that stands beside this one, and a folder to run it in.
class Example {
 public:
  explicit Example(std::string name) : name_(std::move(name)) {}

  // Returns what it prints on standard output.
  std::string Run(const std::string& flags) {
    EXPECT_EQ(ExitStatus(flags), 0) << Read("err");
    return Read("out");
  }
  std::string ErrorOf(const std::string& flags) {
    EXPECT_EQ(ExitStatus(flags), 1);
    return Read("err");
  }

  // On the generated data. The model is saved as "model".
  void ExpectToLearn(const std::string& flags, double least_score,
                     int compiles = 1) {
    Run(flags + " --save=model --metrics-json=figures");
    const auto figures = nlohmann::json::parse(Read("figures"));
    EXPECT_GE(figures.at("test_score").get<double>(), least_score);
    EXPECT_GT(figures.at("batch_shapes").get<int>(), 10);
    EXPECT_EQ(figures.at("traces").get<int>(), compiles);
    EXPECT_EQ(figures.at("compiles").get<int>(), compiles);
  }

  // What the saved model makes of a file with this text.
  std::string Predict(const std::string& text) {
    Write("new", text);
    return Run("--load=model --predict=new");
  }

  std::string PathOf(const std::string& file) const { return folder_ / file; }
  void Write(const std::string& file, const std::string& text) {
    std::ofstream(PathOf(file)) << text;
  }
  std::string Read(const std::string& file) const {
    return (std::ostringstream() << std::ifstream(PathOf(file)).rdbuf()).str();
  }

 private:
  int ExitStatus(const std::string& flags) {
    setenv("PROGRAM", (EXAMPLES_FOLDER "/example-" + name_).c_str(), 1);
    setenv("FOLDER", folder_.path().c_str(), 1);
    const int status = std::system(
        ("cd \"$FOLDER\" && \"$PROGRAM\" --threads=1 " + flags + " >out 2>err")
            .c_str());
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  std::string name_;
  Scratch folder_;
};

// A pattern for the predictions for the series "a" and "b".
std::string Labelled(const std::string& a, const std::string& b) {
  return "series,label,probability\n\"a\",\"" + a +
         "\",[01][.][0-9]+\n\"b\",\"" + b + "\",[01][.][0-9]+\n";
}

// The same points in both directions. The channels are not in training's order.
constexpr char kStrokes[] =
    "series,y,x\n"
    "a,0,1\na,.7,.7\na,1,0\na,.7,-.7\na,0,-1\na,-.7,-.7\na,-1,0\na,-.7,.7\n"
    "b,-.7,.7\nb,-1,0\nb,-.7,-.7\nb,0,-1\nb,.7,-.7\nb,1,0\nb,.7,.7\nb,0,1\n";

TEST(Tagger, LearnsSavesAndPredicts) {
  Example example("tagger");
  example.ExpectToLearn("--epochs=4", 0.97);
  EXPECT_EQ(example.Predict("we\nwatch\nthe\nwatch\n.\n"),
            "we\tPRON\nwatch\tVERB\nthe\tDET\nwatch\tNOUN\n.\tPUNCT\n\n");
}

TEST(AotTagger, LearnsResumesSavesAndPredicts) {
  Example example("aot-tagger");
  example.ExpectToLearn("--epochs=4", 0.97, /*compiles=*/0);
  EXPECT_EQ(example.Predict("we\nwatch\nthe\nwatch\n.\n"),
            "we\tPRON\nwatch\tVERB\nthe\tDET\nwatch\tNOUN\n.\tPUNCT\n\n");
  example.Run("--epochs=2 --checkpoints=run");
  example.Run("--epochs=4 --checkpoints=run --save=resumed");
  EXPECT_TRUE(example.Read("resumed") == example.Read("model"));
}

TEST(StackedLstm, LearnsSavesAndPredicts) {
  Example example("stacked-lstm");
  // Batch norm's moving averages need some 400 steps to settle.
  example.ExpectToLearn("--epochs=12 --batch=8", 0.9);
  EXPECT_THAT(example.Predict(kStrokes),
              MatchesRegex(Labelled("anticlockwise", "clockwise")));
  EXPECT_THAT(example.ErrorOf("--load=model --predict=new --activation=tanh"),
              HasSubstr("relu_lstm"));
}

TEST(StackedLstm, FitsOnOneInputOfOneStep) {
  nn::Sequential model;
  example::AddStackedLstm(model, /*classes=*/10, "relu");
  const Dataset data = Dataset::FromTensors(
      {{"x", *Tensor::FromList<float>({{{1, 2, 3, 4, 5, 6}}})},
       {"label", Tensor::Vector<int32_t>({7})}});
  Adam adam;
  const auto history = Fit(model, adam, SparseCrossEntropy, data,
                           {.batch_size = 1, .epochs = 5, .progress = false});
  ASSERT_EQ(history.status(), absl::OkStatus());
  // Batch norm of one value gives its beta, so the first logits are all 0.
  const std::vector<double> losses = history->Curve("loss").value();
  EXPECT_NEAR(losses.front(), std::log(10), 1e-4);
  EXPECT_LT(losses.back(), losses.front() - 1e-3);
  EXPECT_EQ(history->traces, 1);
  EXPECT_EQ(history->compiles, 1);
}

TEST(ConvLstm, LearnsSavesAndPredicts) {
  Example example("conv-lstm");
  example.ExpectToLearn("--epochs=15", 0.9);
  EXPECT_THAT(example.Predict(kStrokes),
              MatchesRegex(Labelled("anticlockwise", "clockwise")));
}

TEST(PointSets, LearnsSavesAndPredicts) {
  Example example("point-sets");
  example.ExpectToLearn("--epochs=3", 0.9);
  EXPECT_THAT(
      example.Predict(
          "series,x,y,z\n"
          "a,-1.5,0,0\na,-1,0,0\na,0,0,0\na,.5,0,0\na,1,0,0\na,1.5,0,0\n"
          "b,1,0,0\nb,-1,0,0\nb,0,1,0\nb,0,-1,0\nb,0,0,1.5\nb,0,0,-1.5\n"),
      MatchesRegex(Labelled("rod", "ball")));
}

TEST(PointSets, RefusesMistakesBeforeTraining) {
  Example example("point-sets");
  const std::string two_labels = "series,label,x\n0,a,1\n1,b,2\n";
  example.Write("two", two_labels);
  example.Write("one", "series,label,x\n0,c,1\n");
  for (const auto& [flags, cause] :
       {std::pair("--train=two --save=two", "would be overwritten"),
        std::pair("--train=two --save=absent/model",
                  "cannot write absent/model"),
        std::pair("--train=one", "two or more labels"),
        std::pair("--train=two --test=one", "\"c\"")}) {
    EXPECT_THAT(
        example.ErrorOf(flags),
        testing::AllOf(testing::StartsWith("error: "), HasSubstr(cause)));
  }
  EXPECT_EQ(example.Read("two"), two_labels);
}

// Writes clean speech, with three frames for each letter.
absl::Status Say(const std::vector<std::string>& words,
                 const std::string& path) {
  std::vector<std::vector<float>> frames;
  std::vector<int64_t> splits = {0};
  for (const std::string& word : words) {
    for (char letter : word) {
      for (int i = 0; i < 3; ++i) frames.emplace_back(32)[letter - 'a'] = 1;
    }
    splits.push_back(std::ssize(frames));
  }
  return WriteSafetensors(path, {{{"frames", *Tensor::FromList<float>(frames)},
                                  {"frame_splits", Tensor::Vector(splits)},
                                  {"unrelated", Tensor::Vector<float>({1})}}});
}

TEST(Transformer, LearnsResumesSavesAndPredicts) {
  Example example("transformer");
  example.ExpectToLearn("--epochs=6 --checkpoints=run", 0.9);
  ASSERT_EQ(Say({"ragged", "no", "cat", "on"}, example.PathOf("new")),
            absl::OkStatus());
  EXPECT_EQ(example.Run("--load=model --predict=new"), "ragged\nno\ncat\non\n");

  ASSERT_EQ(std::remove(example.PathOf("run/checkpoint-6.safetensors").c_str()),
            0);
  example.Run("--epochs=6 --checkpoints=run --save=resumed");
  EXPECT_THAT(example.Read("err"), HasSubstr("resumed from run/checkpoint-5"));
  EXPECT_TRUE(example.Read("resumed") == example.Read("model"));
}

TEST(StreamingGru, KeepsItsStateBetweenCalls) {
  EXPECT_EQ(Example("streaming-gru").Run(""),
            "1000 of 1000 streamed steps are right\n");
}

TEST(CharModel, SamplesVariedLinesOfItsGrammar) {
  std::istringstream output(Example("char-model").Run(""));
  const std::string who = "(the cat|a dog|my aunt)";
  const auto grammar = MatchesRegex(who + " (sees|likes|paints) " + who);
  std::vector<std::string> good;
  for (std::string line; std::getline(output, line);) {
    if (testing::Matches(grammar)(line)) good.push_back(line);
  }
  // Of 20 random draws, each of which may stray.
  EXPECT_GE(good.size(), 18);
  EXPECT_GE(std::set(good.begin(), good.end()).size(), 5);
}

TEST(GraphNetwork, LearnsFromNeighbours) {
  EXPECT_GE(std::stod(Example("graph-network").Run("")), 0.9);
}

TEST(Llama, LearnsToSortDigits) {
  std::istringstream output(Example("llama").Run(""));
  int right = 0;
  for (std::string line; std::getline(output, line);) {
    const std::string digits = line.substr(0, line.find('>'));
    std::string sorted = digits;
    std::ranges::sort(sorted);
    right += line == digits + ">" + sorted + ".";
  }
  // Of 20.
  EXPECT_GE(right, 18);
}

TEST(CtcRecognizer, LearnsTunesFromWaveforms) {
  EXPECT_GE(std::stoi(Example("ctc-recognizer").Run("")), 95);
}

}  // namespace
}  // namespace lithe
