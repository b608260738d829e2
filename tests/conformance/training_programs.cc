// The `optimizers` and `models` families: each call is a training step.

#include <cmath>
#include <deque>

#include "lithe/training.h"
#include "tests/conformance/weights.h"

namespace lithe::conformance {
namespace {

using In = const Inputs&;
using Attrs = const Attribute&;

template <typename O, typename Options>
Outcome Train(const Expr& loss, const nn::Module& model, Attrs attrs,
              const Options& options) {
  VariableCreationScope creation;  // The optimiser is made inside the trace.
  const bool clips =
      attrs.Has("global_clipnorm") && !attrs["global_clipnorm"].IsNull();
  O optimizer(options, {.global_clipnorm =
                            clips ? attrs["global_clipnorm"].Float() : 0});
  const std::vector<Variable> weights = model.trainable_variables();
  const std::vector<Expr> gradients = Gradients(loss, weights);
  optimizer.ApplyGradients(gradients, weights);
  Outcome outcome = WithWeights(loss, model);
  for (size_t i = 0; i < weights.size(); ++i) {
    outcome.weight_gradients[weights[i].name()] = gradients[i];
  }
  return outcome;
}

template <typename O, typename Options>
Program Regression(Options (*read)(Attrs)) {
  return [read](In in, Attrs attrs) {
    nn::Dense model(nullptr, "", {.units = attrs["units"].Int()});
    return Train<O>(MeanSquaredError(in[1], model(in[0])), model, attrs,
                    read(attrs));
  };
}

SgdOptions ReadSgd(Attrs attrs) {
  return {attrs["learning_rate"].Float(), attrs["momentum"].Float(),
          attrs["nesterov"].Bool()};
}
AdamOptions ReadAdam(Attrs attrs) {
  return {attrs["learning_rate"].Float(), attrs["beta_1"].Float(),
          attrs["beta_2"].Float(), attrs["epsilon"].Float()};
}
AdamWOptions ReadAdamW(Attrs attrs) {
  return {attrs["learning_rate"].Float(), attrs["weight_decay"].Float(),
          attrs["beta_1"].Float(), attrs["beta_2"].Float(),
          attrs["epsilon"].Float()};
}
RmsPropOptions ReadRmsProp(Attrs attrs) {
  return {attrs["learning_rate"].Float(), attrs["rho"].Float(),
          attrs["momentum"].Float(), attrs["epsilon"].Float()};
}
AdagradOptions ReadAdagrad(Attrs attrs) {
  return {attrs["learning_rate"].Float(),
          attrs["initial_accumulator_value"].Float(), attrs["epsilon"].Float()};
}

// Ends `model` with the layer "logits", and trains it.
Outcome Classify(nn::Sequential& model, const Loss& loss, In in, Attrs attrs) {
  ModeScope mode(Mode::kTraining);
  model.Add<nn::Dense>("logits", {.units = attrs["classes"].Int()});
  return Train<Adam>(loss(in[1], model(in[0])), model, attrs,
                     ReadAdam(attrs["adam"]));
}

std::string Numbered(const std::string& name, size_t number) {
  return name + std::to_string(number);
}

Outcome StackedLstm(In in, Attrs attrs) {
  nn::Sequential model;
  const std::vector<int64_t> units = attrs["lstm_units"].Ints();
  for (size_t i = 0; i < units.size(); ++i) {
    model.Add<nn::Lstm>(Numbered("lstm", i),
                        {.units = units[i],
                         .activation = "relu",
                         .return_sequences = i + 1 < units.size()});
    model.Add<nn::BatchNorm>(Numbered("norm", i),
                             {.momentum = attrs["norm_momentum"].Float(),
                              .epsilon = attrs["norm_epsilon"].Float()});
  }
  model.Add<nn::Dense>(
      "hidden", {.units = attrs["dense_units"].Int(), .activation = "relu"});
  return Classify(model, CrossEntropy, in, attrs);
}

Outcome Tagger(In in, Attrs attrs) {
  nn::Sequential model;
  model.Add<nn::Embedding>("embedding", {.rows = attrs["vocabulary"].Int(),
                                         .width = attrs["embedding_dim"].Int(),
                                         .mask_zero = true});
  model.Add<nn::Lstm>(
      "lstm", {.units = attrs["lstm_units"].Int(), .return_sequences = true});
  return Classify(model, SparseCrossEntropy, in, attrs);
}

Outcome ConvLstm(In in, Attrs attrs) {
  nn::Sequential model;
  const std::vector<int64_t> filters = attrs["filters"].Ints();
  for (size_t i = 0; i < filters.size(); ++i) {
    model.Add<nn::Conv1D>(Numbered("conv", i), {.filters = filters[i],
                                                .kernel_size = i == 0 ? 3 : 1,
                                                .padding = Padding::kSame,
                                                .activation = "elu"});
    model.Add<nn::MaxPooling>(Numbered("pool", i), {.window = {2}});
  }
  model.Add<nn::Lstm>(
      "lstm", {.units = attrs["lstm_units"].Int(), .activation = "elu"});
  return Classify(model, CrossEntropy, in, attrs);
}

Outcome PointSets(In in, Attrs attrs) {
  nn::Sequential model;
  for (int64_t units : attrs["point_units"].Ints()) {
    model.Add<nn::Dense>(Numbered("point", model.size()),
                         {.units = units, .activation = "relu"});
  }
  model.Add<nn::GlobalMaxPooling>("pool");
  model.Add<nn::Dense>(
      "hidden", {.units = attrs["dense_units"].Int(), .activation = "relu"});
  return Classify(model, SparseCrossEntropy, in, attrs);
}

Outcome Transformer(In in, Attrs attrs) {
  const nn::TransformerOptions options = {
      .width = attrs["d_model"].Int(),
      .heads = attrs["num_heads"].Int(),
      .feed_forward = attrs["dff"].Int(),
      .norm_epsilon = attrs["norm_epsilon"].Float()};
  const int64_t vocabulary = attrs["vocabulary"].Int();
  VariableCreationScope creation;  // For the generators of dropout.
  nn::Module model;
  nn::Dense frames(&model, "frames", {.units = options.width});
  nn::Embedding embedding(&model, "embedding",
                          {.rows = vocabulary, .width = options.width});
  nn::PositionalEncoding positions(&model, "positions");
  nn::Dense logits(&model, "logits", {.units = vocabulary});
  std::deque<nn::TransformerEncoderLayer> encoder;
  std::deque<nn::TransformerDecoderLayer> decoder;
  for (int i = 0; i < attrs["num_layers"].Int(); ++i) {
    encoder.emplace_back(&model, Numbered("encoder", i), options);
    decoder.emplace_back(&model, Numbered("decoder", i), options);
  }

  Expr memory =
      positions(frames(in[0])).WithMask(SequenceMask(in[1], in[0].dim(1)));
  for (auto& layer : encoder) memory = layer(memory);
  Expr x = positions(embedding(in[2]) * std::sqrt(options.width.value()))
               .WithMask(in[2] != 0);
  for (auto& layer : decoder) x = layer(x, memory);
  const Expr loss = SparseCrossEntropy(in[3], logits(x).WithMask(in[3] != 0));
  return Train<Adam>(loss, model, attrs, ReadAdam(attrs["adam"]));
}

const Registration kRegistration({
    {"sgd", Regression<Sgd>(ReadSgd)},
    {"adam", Regression<Adam>(ReadAdam)},
    {"adamw", Regression<AdamW>(ReadAdamW)},
    {"rmsprop", Regression<RmsProp>(ReadRmsProp)},
    {"adagrad", Regression<Adagrad>(ReadAdagrad)},
    {"stacked_lstm", StackedLstm},
    {"tagger", Tagger},
    {"conv_lstm", ConvLstm},
    {"point_sets", PointSets},
    {"transformer", Transformer},
});

}  // namespace
}  // namespace lithe::conformance
