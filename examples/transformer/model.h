#ifndef LITHE_EXAMPLES_TRANSFORMER_MODEL_H_
#define LITHE_EXAMPLES_TRANSFORMER_MODEL_H_

#include <cstdint>
#include <tuple>

#include "examples/transformer/recordings.h"
#include "lithe/attention.h"
#include "lithe/lithe.h"

namespace lithe::example {

// Frames and tokens are both ragged, so there are no padding masks to build.
class Transformer : public nn::Module {
 public:
  Transformer() {
    const nn::TransformerOptions options = {
        .width = kWidth, .heads = 4, .feed_forward = 128, .dropout = 0.1};
    for (int layer = 0; layer < 2; ++layer) {
      encoder_.Add(options);
      decoder_.Add(options);
    }
  }

  Expr Encode(const Expr& frames) {
    Expr x = dropout_(frame_positions_(projection_(frames)));
    for (int64_t i = 0; i < encoder_.size(); ++i) x = encoder_[i](x);
    return x;
  }

  // The logits of the token that follows each of `tokens`.
  Expr Decode(const Expr& tokens, const Expr& memory) {
    Expr x = dropout_(token_positions_(embedding_(tokens)));
    for (int64_t i = 0; i < decoder_.size(); ++i) x = decoder_[i](x, memory);
    return logits_(x);
  }

  // Greedy decoding. The loop is part of the compiled function: it appends each
  // row's likeliest token until every row has ended or has `limit` tokens.
  Expr Transcribe(const Expr& frames, int64_t limit) {
    const Expr memory = Encode(frames);
    const SizeExpr batch = frames.dim(0);
    const auto [all_tokens, all_lengths, all_ended] = While(
        std::tuple(Full({batch, 1}, kStart, kInt64), Ones({batch}, kInt64),
                   Zeros({batch}, kBool)),
        [&](Expr tokens, Expr /*lengths*/, Expr ended) {
          return !ReduceAll(ended) && tokens.dim(1) < limit;
        },
        [&](Expr tokens, Expr lengths, Expr ended) {
          const Expr next = ArgMax(Decode(tokens, memory)[{Slice(), -1}]);
          return std::tuple(Concat({tokens, ExpandDims(next, 1)}, 1),
                            Select(ended, lengths, lengths + 1),
                            ended || next == kEnd);
        },
        {.changing = {{.value = 0, .axis = 1}}});
    return RaggedFromPadded(all_tokens, all_lengths);
  }

 private:
  static constexpr int64_t kWidth = 64;

  nn::Dense projection_{this, "projection", {.units = kWidth}};
  nn::PositionalEncoding frame_positions_{this, "frame_positions"};
  nn::ModuleList<nn::TransformerEncoderLayer> encoder_{this, "encoder"};

  nn::Embedding embedding_{
      this, "embedding", {.rows = kTokens, .width = kWidth}};
  nn::PositionalEncoding token_positions_{
      this, "token_positions", {.scale = 8}};
  nn::ModuleList<nn::TransformerDecoderLayer> decoder_{this, "decoder"};
  nn::Dense logits_{this, "logits", {.units = kTokens}};

  nn::Dropout dropout_{this, "dropout", {.rate = 0.1}};
};

}  // namespace lithe::example

#endif  // LITHE_EXAMPLES_TRANSFORMER_MODEL_H_
