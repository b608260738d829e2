// Attention, one query of one head at a time.

#include <cmath>
#include <limits>

#include "compiler/interpreter/composite_ops.h"
#include "compiler/interpreter/random_bits.h"

namespace lithe::interpreter {
namespace {

// A *row* is a position on all axes of a tensor but the last.
double Dot(const Tensor& a, int64_t a_row, const Tensor& b, int64_t b_row) {
  const int64_t width = a.dims.back();
  double sum = 0;
  for (int64_t i = 0; i < width; ++i) {
    sum += Real(a, a_row * width + i) * Real(b, b_row * width + i);
  }
  return sum;
}

void AddScaled(const Tensor& to, int64_t to_row, double factor,
               const Tensor& from, int64_t from_row) {
  const int64_t width = to.dims.back();
  for (int64_t i = 0; i < width; ++i) {
    Real(to, to_row * width + i) += factor * Real(from, from_row * width + i);
  }
}

// One key, as one query sees it.
struct Link {
  int64_t row;            // In the keys and the values.
  int64_t bias_position;  // If there is a bias.
  double weight;
  double dropout_factor;
};

// Turns scores into weights.
void Softmax(std::vector<Link>& links) {
  double highest = std::numeric_limits<double>::lowest();
  for (const Link& link : links) highest = std::max(highest, link.weight);
  double sum = 0;
  for (Link& link : links) sum += link.weight = std::exp(link.weight - highest);
  if (sum == 0) return;
  for (Link& link : links) link.weight /= sum;
}

double DropoutFactor(const Tensor* seed, double rate, int64_t position) {
  if (seed == nullptr) return 1;
  const int64_t rank = int64_t{RandomBitsAt(seed->scalar(), position)} -
                       std::numeric_limits<int32_t>::min();
  return rank < static_cast<int64_t>(std::ldexp(rate, 32)) ? 0 : 1 / (1 - rate);
}

// Calls `visit(row, links)` for each row of the query.
template <typename Op, typename Visit>
const char* ForEachQuery(Op op, const Frame& frame, Visit visit) {
  const Tensor& query = frame[op.getQuery()];
  const Tensor& key = frame[op.getKey()];
  const Tensor* bias = frame.Find(op.getBias());
  const Tensor* allowed = frame.Find(op.getAllowed());
  const Tensor* seed = frame.Find(op.getSeed());
  const double scale = op.getScale().convertToDouble();
  const double rate = op.getDropout().convertToDouble();
  const int64_t queries = query.dims.end()[-3];
  const int64_t heads = query.dims.end()[-2];
  const int64_t keys = key.dims.end()[-3];
  const int64_t key_heads = key.dims.end()[-2];
  if (heads > 0 && (key_heads == 0 || heads % key_heads != 0)) {
    return "the key heads do not divide the heads";
  }
  const int64_t lead = op.getCausal() == ir::Causal::kStart ? 0
                       : op.getCausal() == ir::Causal::kEnd ? keys - queries
                                                            : keys;
  const int64_t ahead = op.getAhead().value_or(0);
  const std::optional<int64_t> behind = op.getBehind();
  Dims weights(llvm::ArrayRef(query.dims).drop_back(3));
  const int64_t rows = Count(weights) * queries * heads;
  weights.append({heads, queries, keys});

  std::vector<Link> links;
  for (int64_t row : llvm::seq(rows)) {
    const int64_t head = row % heads;
    const int64_t i = row / heads % queries;
    const int64_t batch = row / heads / queries;
    links.resize(keys);
    for (int64_t j : llvm::seq(keys)) {
      const int64_t at = ((batch * heads + head) * queries + i) * keys + j;
      Link& link = links[j];
      link.row = (batch * keys + j) * key_heads + head / (heads / key_heads);
      link.weight = scale * Dot(query, row, key, link.row);
      link.dropout_factor = DropoutFactor(seed, rate, at);
      if (bias != nullptr) {
        link.bias_position = StretchedFrom(*bias, weights, at);
        link.weight += Real(*bias, link.bias_position);
      }
      if (j - i - lead > ahead || (behind && i + lead - j > *behind) ||
          (allowed != nullptr &&
           !allowed->cells()[StretchedFrom(*allowed, weights, at)].integer)) {
        link.weight = -HUGE_VAL;
      }
    }
    Softmax(links);
    visit(row, links);
  }
  return nullptr;
}

}  // namespace

const char* Compute(ir::AttentionOp op, const Frame& frame) {
  const Tensor& value = frame[op.getValue()];
  return ForEachQuery(op, frame, [&](int64_t row, llvm::ArrayRef<Link> links) {
    for (const Link& link : links) {
      AddScaled(frame.results[0], row, link.weight * link.dropout_factor, value,
                link.row);
    }
  });
}

const char* Compute(ir::AttentionGradOp op, const Frame& frame) {
  const Tensor& g = frame[op.getCotangent()];
  const Tensor& query = frame[op.getQuery()];
  const Tensor& key = frame[op.getKey()];
  const Tensor& value = frame[op.getValue()];
  const double scale = op.getScale().convertToDouble();
  return ForEachQuery(op, frame, [&](int64_t row, llvm::ArrayRef<Link> links) {
    auto of_weight = [&](const Link& link) {
      return Dot(g, row, value, link.row) * link.dropout_factor;
    };
    double expected = 0;
    for (const Link& link : links) expected += link.weight * of_weight(link);
    for (const Link& link : links) {
      const double of_score = link.weight * (of_weight(link) - expected);
      AddScaled(frame.results[0], row, of_score * scale, key, link.row);
      AddScaled(frame.results[1], link.row, of_score * scale, query, row);
      AddScaled(frame.results[2], link.row, link.weight * link.dropout_factor,
                g, row);
      if (op.getBias()) Real(frame.results[3], link.bias_position) += of_score;
    }
  });
}

}  // namespace lithe::interpreter
