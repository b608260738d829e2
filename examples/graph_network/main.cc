// A graph attention network on ragged lists of neighbours. Each node belongs to
// one of three groups. Its own features are noisy, and tell the group about 63%
// of the time, but its neighbours are of the same group. One compiled step
// serves graphs of every size.

#include <iostream>
#include <random>
#include <vector>

#include "lithe/training.h"

using namespace lithe;

namespace {

constexpr size_t kGroups = 3;

struct GraphAttention : nn::Module {
  using Module::Module;

  nn::Dense message{this, "message", {.units = 16}};
  nn::Dense score{this, "score", {.units = 1, .use_bias = false}};
  nn::Dense update{this, "update", {.units = 16, .activation = "relu"}};

  // `nodes` is [n, features], and `neighbours` is [n, ragged] ids of nodes. A
  // node with no neighbour hears zeros.
  Expr operator()(Expr nodes, Expr neighbours) {
    const Expr messages = Gather(message(nodes), neighbours);
    const Expr heard = ReduceSum(Softmax(score(messages), 1) * messages, 1);
    return update(Concat({nodes, heard}, 1));
  }
};

struct Network : nn::Module {
  GraphAttention first{this, "first"};
  GraphAttention second{this, "second"};
  nn::Dense logits{this, "logits", {.units = kGroups}};

  Expr operator()(Expr nodes, Expr neighbours) {
    return logits(second(first(nodes, neighbours), neighbours));
  }
};

absl::StatusOr<Fields> MakeGraph(std::mt19937& random) {
  const size_t group_size = 10 + random() % 30;
  std::normal_distribution<float> noise;
  std::vector<float> features;
  std::vector<int32_t> groups;
  std::vector<std::vector<size_t>> lists(kGroups * group_size);
  for (size_t node = 0; node < lists.size(); ++node) {
    const size_t group = node / group_size;
    groups.push_back(static_cast<int32_t>(group));
    for (size_t i = 0; i < kGroups; ++i)
      features.push_back(noise(random) + (i == group));
    lists[node].resize(random() % 12);
    for (size_t& other : lists[node])
      other = group * group_size + random() % group_size;
  }
  LITHE_ASSIGN_OR_RETURN(
      Tensor nodes, Tensor::FromSpan<float>(features, {lists.size(), kGroups}));
  LITHE_ASSIGN_OR_RETURN(RaggedTensor neighbours,
                         RaggedTensor::FromList<int32_t>(lists));
  return Fields{{"nodes", nodes},
                {"neighbours", neighbours},
                {"label", Tensor::Vector(groups)}};
}

absl::Status Run() {
  std::mt19937 random(1);
  std::vector<Fields> graphs(100);
  for (Fields& graph : graphs) {
    LITHE_ASSIGN_OR_RETURN(graph, MakeGraph(random));
  }
  Network model;
  Adam adam({.learning_rate = 0.01});
  Accuracy accuracy;
  // With no batch_size, each graph is a batch of nodes.
  LITHE_ASSIGN_OR_RETURN(
      History history,
      Fit(model, adam, SparseCrossEntropy, Dataset::FromExamples(graphs),
          {.metrics = {&accuracy}, .epochs = 3, .validation_fraction = 0.2}));
  std::cout << history.epochs.back().at("val_accuracy")
            << " of the nodes of unseen graphs are right\n";
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
