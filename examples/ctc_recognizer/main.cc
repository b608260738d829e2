// Learns to write down tunes from their waveforms. Notes and rests vary in
// length, and nothing says when each note sounds: the CTC loss finds that out.

#include <cmath>
#include <iostream>
#include <numbers>
#include <random>
#include <vector>

#include "lithe/training.h"

using namespace lithe;

namespace {

constexpr double kSampleRate = 8000;
// They are numbered from 1, as class 0 is the blank.
constexpr int kNotes = 8;

struct Recognizer : nn::Module {
  nn::LayerNorm norm{this, "norm"};
  nn::Conv1D conv{this,
                  "conv",
                  {.filters = 32,
                   .kernel_size = 5,
                   .strides = 2,
                   .padding = Padding::kSame,
                   .activation = "relu"}};
  nn::Dense logits{this, "logits", {.units = kNotes + 1}};

  // From [batch, ragged samples] to [batch, ragged frames, classes].
  Expr operator()(Expr waves) {
    const Expr spectra =
        Stft(waves, 128, {.hop_length = 64, .window = HannWindow(128)});
    const Expr mel =
        Matmul(SquaredMagnitude(spectra), MelFilters(128, 20, kSampleRate));
    return logits(conv(norm(Log1p(mel))));
  }
};

Dataset MakeTunes(int count, std::mt19937& random) {
  const auto unit = [&] { return static_cast<double>(random() % 1000) / 1000; };
  std::vector<Fields> examples;
  for (int i = 0; i < count; ++i) {
    std::vector<float> wave;
    // A rest has a pitch of 0, and only the noise.
    const auto play = [&](double hertz, double samples) {
      for (int t = 0; t < samples; ++t) {
        const double tone =
            std::sin(2 * std::numbers::pi * hertz * t / kSampleRate);
        wave.push_back(static_cast<float>(tone + 0.3 * (unit() - 0.5)));
      }
    };
    std::vector<int32_t> notes(1 + random() % 6);
    for (int32_t& note : notes) {
      note = 1 + static_cast<int32_t>(random() % kNotes);
      play(0, 200 + 200 * unit());
      play(300 * std::pow(1.35, note) * (0.98 + 0.04 * unit()),
           300 + 400 * unit());
    }
    examples.push_back(
        {{"waves", Tensor::Vector(wave)}, {"label", Tensor::Vector(notes)}});
  }
  return Dataset::FromExamples(examples);
}

absl::Status Run() {
  std::mt19937 random(1);
  Recognizer model;
  Adam adam({.learning_rate = 0.01});
  const auto loss = [](Expr notes, Expr logits) {
    return CtcLoss(notes, logits);
  };
  LITHE_RETURN_IF_ERROR(Fit(model, adam, loss, MakeTunes(500, random),
                            {.batch_size = 16, .epochs = 10}));

  const Dataset unseen = MakeTunes(100, random).RaggedBatch(100);
  LITHE_ASSIGN_OR_RETURN(Signature signature, unseen.signature());
  const auto count_right = [&](Expr waves, Expr notes) {
    const Expr heard = CtcBeamSearch(model(waves), {.beam_width = 8}).labels;
    // With zeros after both, a tune of another length differs somewhere.
    const auto line = [](Expr tunes) {
      return Pad(ToPadded(Cast(tunes, kInt64)),
                 {{0, 0}, {0, 7}})[{Slice(), Slice(0, 7)}];
    };
    return ReduceSum(
        Cast(ReduceAll(line(heard[{Slice(), 0}]) == line(notes), 1), kInt64));
  };
  LITHE_ASSIGN_OR_RETURN(Function score, Trace(signature, count_right));
  return unseen.ForEach([&](const Fields& batch) -> absl::Status {
    LITHE_ASSIGN_OR_RETURN(int64_t right, score.Call<int64_t>(batch));
    std::cout << right << " of 100 unseen tunes are right\n";
    return absl::OkStatus();
  });
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
