#include "benchmarks/workloads/workloads.h"

#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "benchmarks/workloads/own_cells.h"
#include "benchmarks/workloads/peer_data.h"
#include "nlohmann/json.hpp"

namespace lithe::benchmark {
namespace {

using absl::StrCat;
using Json = nlohmann::json;
using Sizes = std::vector<int64_t>;

// Fills in a Workload, and keeps the first error.
class Builder {
 public:
  explicit Builder(const Json& entry) : entry_(entry) {}

  template <typename T = int64_t>
  T Hyper(const char* key) const {
    return entry_.at("hyper").at(key).get<T>();
  }
  const Json& batches() const { return entry_.at("batches"); }

  template <typename T>
  T Checked(absl::StatusOr<T> made) {
    status_.Update(made.status());
    return std::move(made).value_or(T());
  }

  void Kernel(const std::string& layer, const Sizes& shape, int stream = 0,
              const char* name = "kernel") {
    workload.weights[StrCat(layer, "/", name)] =
        Checked(PeerKernel(StrCat(layer, "/", stream), shape));
  }
  void Lstm(const std::string& layer, int64_t inputs, int64_t units) {
    if (!Hyper<std::string>("own_cell").empty()) return;
    Kernel(layer, {inputs, 4 * units});
    Kernel(layer, {units, 4 * units}, 1, "recurrent_kernel");
  }

  // These draw for the batch that is added next.
  Tensor Floats(const Sizes& shape) {
    return Checked(PeerFloats(Stream("x"), shape));
  }
  Tensor Tokens(int64_t count) {
    return Checked(PeerIds(Stream("tokens"), count, 1, Hyper("vocabulary")));
  }
  Tensor Labels(int64_t count, const char* classes = "classes") {
    return Checked(PeerIds(Stream("y"), count, 0, Hyper(classes)));
  }
  RaggedTensor Rows(Tensor values, const Sizes& lengths) {
    return Checked(
        RaggedTensor::FromLengths(std::move(values), Tensor::Vector(lengths)));
  }

  absl::StatusOr<Workload> Finish() {
    LITHE_RETURN_IF_ERROR(status_);
    return std::move(workload);
  }

  Workload workload;

 private:
  std::string Stream(const char* name) const {
    return StrCat("batch", workload.batches.size(), "/", name);
  }

  const Json& entry_;
  absl::Status status_;
};

int64_t Total(const Sizes& lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
}

struct Stack : Model {
  nn::Sequential layers{this, ""};
  Expr Logits(const std::vector<Expr>& inputs) override {
    return layers(inputs[0]);
  }
};

auto Stacked(std::function<void(nn::Sequential&)> add_layers) {
  return [=] {
    auto model = std::make_unique<Stack>();
    add_layers(model->layers);
    return model;
  };
}

void AddLstm(nn::Sequential& model, const std::string& own_cell,
             const std::string& name, const nn::RnnOptions& options) {
  if (own_cell == "joined") {
    model.Add<nn::Rnn<JoinedCell>>(name, options);
  } else if (own_cell == "gates") {
    model.Add<nn::Rnn<GateByGateCell>>(name, options);
  } else {
    model.Add<nn::Lstm>(name, options);
  }
}

void Tagger(Builder& b) {
  const int64_t words = b.Hyper("vocabulary"), width = b.Hyper("embedding"),
                units = b.Hyper("units"), classes = b.Hyper("classes");
  const auto cell = b.Hyper<std::string>("own_cell");
  b.workload.make_model = Stacked([=](nn::Sequential& model) {
    model.Add<nn::Embedding>("embedding", {.rows = words, .width = width});
    AddLstm(model, cell, "lstm", {.units = units, .return_sequences = true});
    model.Add<nn::Dense>("out", {.units = classes});
  });
  b.Kernel("embedding", {words, width}, 0, "embeddings");
  b.Lstm("lstm", width, units);
  b.Kernel("out", {units, classes});
  b.workload.signature = {
      RaggedTensorSpec("words", kInt32, {"batch", Ragged("length")}),
      RaggedTensorSpec("tags", kInt32, {"batch", Ragged("length")})};
  for (const Json& batch : b.batches()) {
    const Sizes lengths = batch.at("lengths");
    b.workload.batches.push_back({b.Rows(b.Tokens(Total(lengths)), lengths),
                                  b.Rows(b.Labels(Total(lengths)), lengths)});
  }
}

void StackedLstm(Builder& b) {
  const Sizes units = b.Hyper<Sizes>("units");
  const int64_t features = b.Hyper("features"), hidden = b.Hyper("hidden"),
                classes = b.Hyper("classes");
  const nn::DropoutOptions dropout = {b.Hyper<double>("dropout")};
  const nn::BatchNormOptions norm = {b.Hyper<double>("norm_momentum"),
                                     b.Hyper<double>("norm_epsilon")};
  const auto cell = b.Hyper<std::string>("own_cell");
  b.workload.make_model = Stacked([=](nn::Sequential& model) {
    for (size_t i = 0; i < units.size(); ++i) {
      AddLstm(model, cell, StrCat("lstm", i),
              {.units = units[i],
               .activation = "relu",
               .return_sequences = i + 1 < units.size()});
      model.Add<nn::Dropout>(StrCat("dropout", i), dropout);
      model.Add<nn::BatchNorm>(StrCat("norm", i), norm);
    }
    model.Add<nn::Dense>("hidden", {.units = hidden, .activation = "relu"});
    model.Add<nn::Dropout>("dropout", dropout);
    model.Add<nn::Dense>("out", {.units = classes});
  });
  int64_t width = features;
  for (size_t i = 0; i < units.size(); width = units[i++]) {
    b.Lstm(StrCat("lstm", i), width, units[i]);
  }
  b.Kernel("hidden", {width, hidden});
  b.Kernel("out", {hidden, classes});
  b.workload.signature = {
      TensorSpec("x", kFloat32, {"batch", "length", features}),
      TensorSpec("labels", kInt32, {"batch"})};
  for (const Json& batch : b.batches()) {
    const int64_t size = batch.at("size"), length = batch.at("length");
    b.workload.batches.push_back(
        {b.Floats({size, length, features}), b.Labels(size)});
  }
}

void ConvLstm(Builder& b) {
  const Sizes kernels = b.Hyper<Sizes>("kernels");
  const int64_t length = b.Hyper("length"), features = b.Hyper("features"),
                filters = b.Hyper("filters"), units = b.Hyper("units"),
                classes = b.Hyper("classes");
  const auto cell = b.Hyper<std::string>("own_cell");
  b.workload.make_model = Stacked([=](nn::Sequential& model) {
    for (size_t i = 0; i < kernels.size(); ++i) {
      model.Add<nn::Conv1D>(StrCat("conv", i), {.filters = filters,
                                                .kernel_size = kernels[i],
                                                .padding = Padding::kSame,
                                                .activation = "elu"});
      model.Add<nn::MaxPooling>(StrCat("pool", i), {.window = {2}});
    }
    AddLstm(model, cell, "lstm", {.units = units, .activation = "elu"});
    model.Add<nn::Dense>("out", {.units = classes});
  });
  for (size_t i = 0; i < kernels.size(); ++i) {
    b.Kernel(StrCat("conv", i),
             {kernels[i], i == 0 ? features : filters, filters});
  }
  b.Lstm("lstm", filters, units);
  b.Kernel("out", {units, classes});
  b.workload.signature = {
      TensorSpec("x", kFloat32, {"batch", length, features}),
      TensorSpec("labels", kInt32, {"batch"})};
  for (const Json& batch : b.batches()) {
    const int64_t size = batch.at("size");
    b.workload.batches.push_back(
        {b.Floats({size, length, features}), b.Labels(size)});
  }
}

void Conv2d(Builder& b) {
  const Sizes filters = b.Hyper<Sizes>("filters");
  const int64_t side = b.Hyper("side"), features = b.Hyper("features"),
                kernel = b.Hyper("kernel"), classes = b.Hyper("classes");
  b.workload.make_model = Stacked([=](nn::Sequential& model) {
    for (size_t i = 0; i < filters.size(); ++i) {
      model.Add<nn::Conv2D>(StrCat("conv", i), {.filters = filters[i],
                                                .kernel_size = {kernel, kernel},
                                                .padding = Padding::kSame,
                                                .activation = "relu"});
      model.Add<nn::MaxPooling>(StrCat("pool", i), {.window = {2, 2}});
    }
    model.Add<nn::Flatten>("flatten");
    model.Add<nn::Dense>("out", {.units = classes});
  });
  int64_t width = features;
  for (size_t i = 0; i < filters.size(); width = filters[i++]) {
    b.Kernel(StrCat("conv", i), {kernel, kernel, width, filters[i]});
  }
  const int64_t pooled = side >> filters.size();
  b.Kernel("out", {pooled * pooled * width, classes});
  b.workload.signature = {
      TensorSpec("x", kFloat32, {"batch", side, side, features}),
      TensorSpec("labels", kInt32, {"batch"})};
  for (const Json& batch : b.batches()) {
    const int64_t size = batch.at("size");
    b.workload.batches.push_back(
        {b.Floats({size, side, side, features}), b.Labels(size)});
  }
}

// Relu layers of `widths`, with a maximum over each set before layer `pool_at`.
void DenseStack(Builder& b, const Sizes& widths,
                std::optional<size_t> pool_at) {
  const int64_t classes = b.Hyper("classes");
  b.workload.make_model = Stacked([=](nn::Sequential& model) {
    for (size_t i = 0; i < widths.size(); ++i) {
      if (i == pool_at) model.Add<nn::GlobalMaxPooling>("pool");
      model.Add<nn::Dense>(StrCat("dense", i),
                           {.units = widths[i], .activation = "relu"});
    }
    model.Add<nn::Dense>("out", {.units = classes});
  });
  int64_t width = b.Hyper("features");
  for (size_t i = 0; i < widths.size(); width = widths[i++]) {
    b.Kernel(StrCat("dense", i), {width, widths[i]});
  }
  b.Kernel("out", {width, classes});
}

void PointSets(Builder& b) {
  Sizes widths = b.Hyper<Sizes>("point_widths");
  widths.push_back(b.Hyper("hidden"));
  DenseStack(b, widths, widths.size() - 1);
  const int64_t features = b.Hyper("features");
  b.workload.signature = {
      RaggedTensorSpec("points", kFloat32, {"batch", Ragged, features}),
      TensorSpec("labels", kInt32, {"batch"})};
  for (const Json& batch : b.batches()) {
    const Sizes lengths = batch.at("lengths");
    b.workload.batches.push_back(
        {b.Rows(b.Floats({Total(lengths), features}), lengths),
         b.Labels(std::ssize(lengths))});
  }
}

void Mlp(Builder& b) {
  DenseStack(b, b.Hyper<Sizes>("hidden"), std::nullopt);
  const int64_t features = b.Hyper("features");
  Dim rows = b.batches().at(0).at("size").get<int64_t>();
  for (const Json& batch : b.batches()) {
    const int64_t size = batch.at("size");
    if (rows != Dim(size)) rows = "batch";
    b.workload.batches.push_back({b.Floats({size, features}), b.Labels(size)});
  }
  b.workload.signature = {TensorSpec("x", kFloat32, {rows, features}),
                          TensorSpec("labels", kInt32, {rows})};
}

struct TransformerModel : Model {
  TransformerModel(const nn::TransformerOptions& options, int64_t layers,
                   int64_t vocabulary)
      : frames(this, "frames", {.units = options.width}),
        embedding(this, "embedding",
                  {.rows = vocabulary, .width = options.width}),
        token_positions(this, "token_positions",
                        {.scale = std::sqrt(options.width.value())}),
        dropout(this, "dropout", {.rate = options.dropout}),
        out(this, "out", {.units = vocabulary}) {
    for (int64_t i = 0; i < layers; ++i) {
      encoder.Add(options);
      decoder.Add(options);
    }
  }

  Expr Logits(const std::vector<Expr>& inputs) override {
    Expr memory = dropout(frame_positions(frames(inputs[0])));
    for (int64_t i = 0; i < encoder.size(); ++i) memory = encoder[i](memory);
    Expr x = dropout(token_positions(embedding(inputs[1])));
    for (int64_t i = 0; i < decoder.size(); ++i) x = decoder[i](x, memory);
    return out(x);
  }

  nn::Dense frames;
  nn::Embedding embedding;
  nn::PositionalEncoding frame_positions{this, "frame_positions"};
  nn::PositionalEncoding token_positions;
  nn::Dropout dropout;
  nn::ModuleList<nn::TransformerEncoderLayer> encoder{this, "encoder"};
  nn::ModuleList<nn::TransformerDecoderLayer> decoder{this, "decoder"};
  nn::Dense out;
};

// The peers draw the projections that share an input as one matrix.
void TransformerLayerWeights(Builder& b, const std::string& side, int64_t index,
                             const nn::TransformerOptions& options) {
  const int64_t d = options.width;
  const std::string layer = StrCat(side, "/", index, "/");
  auto draw = [&](const char* stream, int64_t rows, int64_t columns) {
    return b.Checked(PeerKernel(StrCat(side, index, stream), {rows, columns}));
  };
  auto project = [&](const char* stream, std::vector<std::string> names) {
    const Tensor joint = draw(stream, d, d * std::ssize(names));
    for (int64_t i = 0; i < std::ssize(names); ++i) {
      const Sizes shape = names[i].ends_with("output")
                              ? Sizes{options.heads, -1, d}
                              : Sizes{d, options.heads, -1};
      b.workload.weights[layer + names[i] + "/kernel"] = b.Checked(
          b.Checked(joint.Slice(i * d, (i + 1) * d, 1)).Reshape(shape));
    }
  };
  project(".self/0", {"self/query", "self/key", "self/value"});
  project(".self/2", {"self/output"});
  if (side == "decoder") {
    project(".cross/0", {"cross/query"});
    project(".cross/2", {"cross/key", "cross/value"});
    project(".cross/4", {"cross/output"});
  }
  const int64_t hidden = options.feed_forward;
  b.workload.weights[layer + "ffn0/kernel"] = draw(".ffn/0", d, hidden);
  b.workload.weights[layer + "ffn1/kernel"] = draw(".ffn/2", hidden, d);
}

void Transformer(Builder& b) {
  const nn::TransformerOptions options = {
      .width = b.Hyper("d_model"),
      .heads = b.Hyper("heads"),
      .feed_forward = b.Hyper("dff"),
      .dropout = b.Hyper<double>("dropout"),
      .norm_epsilon = b.Hyper<double>("norm_epsilon")};
  const int64_t layers = b.Hyper("layers"), features = b.Hyper("features"),
                vocabulary = b.Hyper("vocabulary");
  b.workload.make_model = [=] {
    return std::make_unique<TransformerModel>(options, layers, vocabulary);
  };
  b.Kernel("frames", {features, options.width});
  b.Kernel("embedding", {vocabulary, options.width}, 0, "embeddings");
  b.Kernel("out", {options.width, vocabulary});
  for (int64_t i = 0; i < layers; ++i) {
    TransformerLayerWeights(b, "encoder", i, options);
    TransformerLayerWeights(b, "decoder", i, options);
  }
  b.workload.signature = {
      RaggedTensorSpec("frames", kFloat32,
                       {"batch", Ragged("source"), features}),
      RaggedTensorSpec("tokens", kInt32, {"batch", Ragged("target")}),
      RaggedTensorSpec("labels", kInt32, {"batch", Ragged("target")})};
  for (const Json& batch : b.batches()) {
    const Sizes source = batch.at("source"), target = batch.at("target");
    b.workload.batches.push_back(
        {b.Rows(b.Floats({Total(source), features}), source),
         b.Rows(b.Tokens(Total(target)), target),
         b.Rows(b.Labels(Total(target), "vocabulary"), target)});
  }
}

}  // namespace

absl::StatusOr<Workload> PrepareWorkload(const std::string& name,
                                         const Json& entry) {
  const std::map<std::string, void (*)(Builder&)> known = {
      {"tagger", Tagger},        {"stacked_lstm", StackedLstm},
      {"conv_lstm", ConvLstm},   {"transformer", Transformer},
      {"point_sets", PointSets}, {"mlp", Mlp},
      {"conv2d", Conv2d}};
  if (!known.contains(name)) {
    return absl::InvalidArgumentError(
        StrCat("no model is written for the workload \"", name, "\""));
  }
  Builder builder(entry);
  known.at(name)(builder);
  return builder.Finish();
}

}  // namespace lithe::benchmark
