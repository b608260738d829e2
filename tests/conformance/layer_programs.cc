// The `layers` family. Each layer is a root with no name, so its variables have
// the names that the cases use.

#include "lithe/training.h"
#include "tests/conformance/weights.h"

namespace lithe::conformance {
namespace {

using In = const Inputs&;
using Attrs = const Attribute&;

template <typename L>
Outcome Apply(const Expr& x, const typename L::Options& options) {
  L layer(nullptr, "", options);
  return WithWeights(layer(x), layer);
}

// The first input, with the one at `mask` as its mask if the case has one.
Expr Masked(In in, Attrs attrs, size_t mask = 1, size_t input = 0) {
  return attrs["masked"].Bool() ? in[input].WithMask(in[mask]) : in[input];
}

bool Flag(Attrs attrs, const std::string& name, bool absent = false) {
  return attrs.Has(name) ? attrs[name].Bool() : absent;
}

Outcome Dense(In in, Attrs attrs) {
  return Apply<nn::Dense>(in[0], {.units = attrs["units"].Int(),
                                  .activation = attrs["activation"].String(),
                                  .use_bias = attrs["use_bias"].Bool()});
}

Outcome Embedding(In in, Attrs attrs) {
  nn::Embedding layer(nullptr, "",
                      {.rows = attrs["input_dim"].Int(),
                       .width = attrs["output_dim"].Int(),
                       .mask_zero = attrs["mask_zero"].Bool()});
  std::vector<Expr> outputs = {layer(in[0])};
  if (attrs["mask_zero"].Bool()) outputs.push_back(outputs[0].mask());
  return WithWeights(outputs, layer);
}

Outcome Conv1D(In in, Attrs attrs) {
  return Apply<nn::Conv1D>(in[0],
                           {.filters = attrs["filters"].Int(),
                            .kernel_size = attrs["kernel_size"].Int(),
                            .strides = attrs["strides"].Int(),
                            .padding = attrs["padding"].PaddingKind(),
                            .dilation_rate = attrs["dilation_rate"].Int(),
                            .activation = attrs["activation"].String()});
}

Outcome BatchNorm(In in, Attrs attrs) {
  ModeScope mode(attrs["training"].Bool() ? Mode::kTraining : Mode::kInference);
  return Apply<nn::BatchNorm>(in[0], {.momentum = attrs["momentum"].Float(),
                                      .epsilon = attrs["epsilon"].Float()});
}

Outcome LayerNorm(In in, Attrs attrs) {
  return Apply<nn::LayerNorm>(in[0], {.epsilon = attrs["epsilon"].Float()});
}

Outcome GlobalAverage(In in, Attrs attrs) {
  return nn::GlobalAveragePooling()(Masked(in, attrs));
}

Outcome RepeatVector(In in, Attrs attrs) {
  return Apply<nn::RepeatVector>(in[0], {.count = attrs["n"].Int()});
}

Outcome Attention(In in, Attrs attrs) {
  VariableCreationScope creation;  // For its dropout's generator.
  nn::MultiHeadAttention layer(nullptr, "",
                               {.heads = attrs["num_heads"].Int(),
                                .key_dim = attrs["key_dim"].Int(),
                                .value_dim = attrs["value_dim"].Int()});
  const size_t memory = attrs["cross"].Bool() ? 1 : 0;
  return WithWeights(
      layer(in[0], {.memory = Masked(in, attrs, memory + 1, memory),
                    .causal = attrs["causal"].Bool(),
                    .alignment = CausalAlignment::kStart}),
      layer);
}

template <typename L, typename... Arguments>
Outcome Recur(In in, Attrs attrs, Arguments... arguments) {
  L layer(nullptr, "",
          {.units = attrs["units"].Int(),
           .activation =
               attrs.Has("activation") ? attrs["activation"].String() : "tanh",
           .reset_after = Flag(attrs, "reset_after", true),
           .return_sequences = attrs["return_sequences"].Bool(),
           .go_backwards = Flag(attrs, "go_backwards"),
           .stateful = Flag(attrs, "stateful")},
          arguments...);
  const std::vector<Expr> all = in.All();
  const nn::RnnResult result =
      layer.Run(Masked(in, attrs),
                {all.begin() + (attrs["masked"].Bool() ? 2 : 1), all.end()});
  std::vector<Expr> outputs = {result.output};
  if (attrs["return_state"].Bool()) {
    outputs.insert(outputs.end(), result.state.begin(), result.state.end());
  }
  return WithWeights(outputs, layer);
}

Outcome Bidirectional(In in, Attrs attrs) {
  const nn::Merge merge = attrs["merge_mode"].String() == "sum"
                              ? nn::Merge::kSum
                              : nn::Merge::kConcat;
  return attrs["cell"].String() == "lstm"
             ? Recur<nn::Bidirectional<nn::Lstm>>(in, attrs, merge)
             : Recur<nn::Bidirectional<nn::Gru>>(in, attrs, merge);
}

const Registration kRegistration({
    {"dense_layer", Dense},
    {"embedding_layer", Embedding},
    {"conv1d_layer", Conv1D},
    {"batch_norm_layer", BatchNorm},
    {"layer_norm_layer", LayerNorm},
    {"global_average_pool1d_layer", GlobalAverage},
    {"repeat_vector_layer", RepeatVector},
    {"attention_layer", Attention},
    {"simple_rnn_layer",
     [](In in, Attrs attrs) { return Recur<nn::SimpleRnn>(in, attrs); }},
    {"gru_layer", [](In in, Attrs attrs) { return Recur<nn::Gru>(in, attrs); }},
    {"lstm_layer",
     [](In in, Attrs attrs) { return Recur<nn::Lstm>(in, attrs); }},
    {"bidirectional_layer", Bidirectional},
});

}  // namespace
}  // namespace lithe::conformance
