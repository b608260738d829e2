// Attention, one query of one head at a time.

#include <cmath>
#include <limits>

#include "compiler/interpreter/composite_ops.h"
#include "compiler/interpreter/factors.h"
#include "compiler/interpreter/random_bits.h"

namespace lithe::interpreter {
namespace {

// A *row* is a position on all axes of a tensor but the last.
double Dot(const Tensor& a, int64_t a_row, const Tensor& b, int64_t b_row,
           bool rounds) {
  const int64_t width = a.dims.back();
  double sum = 0;
  for (int64_t i = 0; i < width; ++i) {
    sum += Factor(Real(a, a_row * width + i), rounds) *
           Factor(Real(b, b_row * width + i), rounds);
  }
  return sum;
}

void AddScaled(const Tensor& to, int64_t to_row, double factor,
               const Tensor& from, int64_t from_row, bool rounds) {
  const int64_t width = to.dims.back();
  for (int64_t i = 0; i < width; ++i) {
    Real(to, to_row * width + i) +=
        Factor(factor, rounds) *
        Factor(Real(from, from_row * width + i), rounds);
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

double DropoutFactor(int64_t seed, double rate, int64_t position) {
  const int64_t rank = int64_t{RandomBitsAt(seed, position)} -
                       std::numeric_limits<int32_t>::min();
  return rank < static_cast<int64_t>(std::ldexp(rate, 32)) ? 0 : 1 / (1 - rate);
}

// The queries or the keys of one row.
struct Steps {
  int64_t first;
  int64_t count;
};

// Without `splits` there is one row. Empty if they are not valid.
std::optional<std::vector<Steps>> RowsOf(const Tensor* splits, int64_t total) {
  if (splits == nullptr) return std::vector{Steps{0, total}};
  std::vector<Steps> rows;
  int64_t first = 0;
  for (int64_t i = 1; i < splits->dims[0]; ++i) {
    const int64_t end = splits->cells()[i].integer;
    if (end < first) return std::nullopt;
    rows.push_back({first, end - first});
    first = end;
  }
  return first == total ? std::optional(rows) : std::nullopt;
}

// Calls `visit(row, links)` for each row of the query.
template <typename Op, typename Visit>
const char* ForEachQuery(Op op, const Frame& frame, Visit visit) {
  if (op.getChange() || op.getReweight() || op.getNanIfBlind()) {
    return "only compiled code runs an attention that was raised";
  }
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
  const bool is_ragged = !op.getSplits().empty();
  auto rows_of = [&](int side, int64_t total) {
    return RowsOf(is_ragged ? &frame[op.getSplits()[side]] : nullptr, total);
  };
  const auto query_rows = rows_of(0, queries), key_rows = rows_of(1, keys);
  if (!query_rows || !key_rows) return "the splits do not divide the steps";
  const int64_t ahead = op.getAhead().value_or(0);
  const std::optional<int64_t> behind = op.getBehind();
  Dims weights(llvm::ArrayRef(query.dims).drop_back(3));
  const int64_t batches = Count(weights);
  weights.append({heads, queries, keys});

  std::vector<Link> links;
  // `i` counts within the row, and `matrix` over batches and heads.
  auto attend = [&](int64_t segment, int64_t matrix, int64_t i) {
    const Steps own = (*query_rows)[segment], seen = (*key_rows)[segment];
    const int64_t batch = matrix / heads, head = matrix % heads;
    const int64_t row = (batch * queries + own.first + i) * heads + head;
    const int64_t lead = op.getCausal() == ir::Causal::kStart ? 0
                         : op.getCausal() == ir::Causal::kEnd
                             ? seen.count - own.count
                             : seen.count;
    auto dropout_factor = [&](int64_t j, int64_t at) {
      if (is_ragged && !seed->dims.empty()) {
        return DropoutFactor(seed->cells()[segment].integer, rate,
                             (matrix * own.count + i) * seen.count + j);
      }
      const int64_t each = Count(weights) / Count(seed->dims);
      return DropoutFactor(seed->cells()[at / each].integer, rate, at % each);
    };
    links.resize(seen.count);
    for (int64_t j : llvm::seq(seen.count)) {
      const int64_t at =
          (matrix * queries + own.first + i) * keys + seen.first + j;
      Link& link = links[j];
      link.row = (batch * keys + seen.first + j) * key_heads +
                 head / (heads / key_heads);
      link.weight =
          scale * Dot(query, row, key, link.row, op.getRoundsScores());
      link.dropout_factor = seed == nullptr ? 1 : dropout_factor(j, at);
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
  };
  for (auto [segment, own] : llvm::enumerate(*query_rows)) {
    for (int64_t matrix : llvm::seq(batches * heads)) {
      for (int64_t i : llvm::seq(own.count)) attend(segment, matrix, i);
    }
  }
  return nullptr;
}

}  // namespace

const char* Compute(ir::AttentionOp op, const Frame& frame) {
  const Tensor& value = frame[op.getValue()];
  return ForEachQuery(op, frame, [&](int64_t row, llvm::ArrayRef<Link> links) {
    for (const Link& link : links) {
      AddScaled(frame.results[0], row, link.weight * link.dropout_factor, value,
                link.row, op.getRoundsValues());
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
      return Dot(g, row, value, link.row, op.getRoundsValues()) *
             link.dropout_factor;
    };
    double expected = 0;
    for (const Link& link : links) expected += link.weight * of_weight(link);
    for (const Link& link : links) {
      const double of_score = link.weight * (of_weight(link) - expected);
      AddScaled(frame.results[0], row, of_score * scale, key, link.row,
                op.getRoundsScores());
      AddScaled(frame.results[1], link.row, of_score * scale, query, row,
                op.getRoundsScores());
      AddScaled(frame.results[2], link.row, link.weight * link.dropout_factor,
                g, row, op.getRoundsValues());
      if (op.getBias()) Real(frame.results[3], link.bias_position) += of_score;
    }
  });
}

}  // namespace lithe::interpreter
