#include "tests/fuzz/builder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"

namespace lithe::fuzz {
namespace {

constexpr double kMaxElements = 100'000;
constexpr double kMaxTrips = 120;
constexpr int kFewRows = 5;
constexpr int kMaxValueRank = 4;
constexpr int64_t kMaxWidth = 70;

// A guess at a size in the largest call.
double Estimate(const SizeExpr& size) {
  if (size.static_value()) return std::max<double>(*size.static_value(), 1);
  const std::string text = size.ToString();
  const double factors = std::count(text.begin(), text.end(), '*');
  auto has = [&](const char* word) { return text.find(word) != text.npos; };
  if (text.starts_with("min(")) return kFewRows;
  const double base = has("total") || has("kept") ? 500
                      : has("rows")               ? 100
                                                  : 20;
  return base * std::pow(5, factors);
}

double Estimate(const Expr& x) {
  double count = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    count *= x.is_ragged_axis(axis) ? 4 : Estimate(x.dim(axis));
  }
  return count;
}

bool HasFeatures(const Expr& x) {
  if (FirstInnerAxis(x) == x.rank()) return false;
  const std::optional<int64_t> width = x.dim(-1).static_value();
  return width && *width > 0 && *width <= kMaxWidth;
}

bool IsOneRaggedAxis(const Expr& x) {
  return x.ragged_rank() == 1 && x.is_ragged_axis(1);
}

}  // namespace

int FirstInnerAxis(const Expr& x) {
  int axis = x.rank();
  while (axis > 0 && !x.is_ragged_axis(axis - 1)) --axis;
  return axis;
}

Expr Average(const Expr& x, const std::vector<int>& axes, bool keepdims) {
  if (axes.empty()) return x;
  SizeExpr count = 1;
  for (int axis : axes) count = count * x.dim(axis);
  return ReduceSum(x, axes, {.keepdims = keepdims}) /
         Sqrt(Cast(count + 1, x.dtype()));
}

Expr Chance(const Expr& x) { return Sin(x * 3.1 + 0.37); }

Expr IntegersFrom(const Expr& x, const SizeExpr& limit, DType dtype) {
  return FloorMod(Cast(Chance(x) * 7.3, dtype), limit);
}

Builder::Builder(uint64_t seed, const std::vector<AnyExpr>& arguments,
                 Instance& instance)
    : instance_(instance),
      random_(seed),
      dtype_(std::get<Expr>(arguments.front()).dtype()),
      ids_(std::get<Expr>(arguments.back())) {
  for (int i = kFloatArguments - 1; i >= 0; --i) {
    if (const Expr* value = std::get_if<Expr>(&arguments[i])) {
      scope_.items.push_back({*value});
    } else {
      Add(std::get<TensorArrayExpr>(arguments[i]));
    }
  }
  std::swap(scope_.items.back(),
            scope_.items[random_.Below(scope_.items.size())]);
}

std::vector<Expr> Builder::Run(std::span<const Step> steps) {
  const size_t first = scope_.items.size();
  const Random outer_random = random_;
  const std::span<const Step> outer_body = body_;
  for (const Step& step : steps) {
    if (!TraceOk()) break;
    absl::StrAppend(&instance_.listing, "\n", std::string(2 * depth_, ' '),
                    step.rule.name);
    random_ = Random(step.seed);
    body_ = step.body;
    step.rule.apply(*this);
  }
  random_ = outer_random;
  body_ = outer_body;
  std::vector<Expr> ends;
  for (size_t i = first; i < scope_.items.size(); ++i) {
    if (!scope_.items[i].used) ends.push_back(scope_.items[i].value);
  }
  if (ends.empty()) ends.push_back(scope_.items.back().value);
  return ends;
}

Expr Builder::Nest(std::span<const Step> steps, const std::vector<Expr>& locals,
                   const Expr& over) {
  const Scope outer = scope_;
  if (!over.empty()) scope_.trips *= Estimate(over.dim(0));
  for (const Expr& local : locals) scope_.items.push_back({local});
  ++depth_;
  std::vector<Expr> ends = Run(steps);
  --depth_;
  Expr result = ends.back();
  ends.pop_back();
  for (const Expr& end : ends) result += Fit(end, result);
  scope_ = outer;
  return result;
}

Expr Builder::NestAlone(std::span<const Step> steps,
                        const std::vector<Expr>& locals) {
  const Scope outer = scope_;
  scope_ = {.trips = outer.trips * 20, .in_ragged_scan = true};
  const Expr result = Nest(steps, locals);
  scope_ = outer;
  return result;
}

bool Builder::Affords(const Expr& x, const SizeExpr& times) const {
  return Estimate(x) * Estimate(times) * scope_.trips <= kMaxElements;
}

Expr Builder::ForLoop(const Expr& x) const {
  const bool quick = Estimate(x.dim(0)) * scope_.trips <= kMaxTrips;
  return quick ? x : x[Slice(0, kFewRows)];
}

void Builder::Add(const Expr& value) {
  absl::StrAppend(&instance_.listing, " -> ", value.ToString());
  const bool fits = value.rank() <= kMaxValueRank && Affords(value);
  scope_.items.push_back({fits ? value : Fit(value, Zeros({1}))});
}

Expr Builder::Pick(const std::function<bool(const Expr&)>& fits) {
  std::vector<Item*> fitting;
  for (Item& item : scope_.items) {
    if (fits(item.value) && Affords(item.value)) fitting.push_back(&item);
  }
  if (fitting.empty()) return {};
  size_t index = fitting.size() - 1;
  if (random_.OneIn(4)) index = random_.Below(fitting.size());
  while (index > 0 && random_.OneIn(3)) --index;
  fitting[index]->used = true;
  return fitting[index]->value;
}

Expr Builder::Any() {
  const Expr x = Pick([](const Expr&) { return true; });
  return x.empty() ? Weight({3}) : x;
}

Expr Builder::Dense(int min_rank) {
  Expr x = Any().flat_values();
  while (x.rank() < min_rank) x = ExpandDims(x, random_.Below(x.rank() + 1));
  return x;
}

Expr Builder::Features(int min_rank) {
  Expr x = Pick(HasFeatures);
  if (x.empty()) x = ExpandDims(Any(), -1) * Weight({random_.Width()});
  while (x.rank() < min_rank) x = ExpandDims(x, 0);
  return x;
}

Expr Builder::AnyRagged() {
  const Expr x = Pick([](const Expr& each) { return each.is_ragged(); });
  if (!x.empty()) return x;
  const Expr padded = Dense(2);
  return RaggedFromPadded(
      padded, FloorMod(Range(padded.dim(0)) * 5 + 1, padded.dim(1) + 1));
}

Expr Builder::Sequences() {
  Expr x = Pick([](const Expr& each) {
    return IsOneRaggedAxis(each) && each.rank() == 3 && HasFeatures(each);
  });
  if (!x.empty()) return x;
  x = AnyRagged();
  const Expr flat = x.flat_values();
  std::vector<int> inner(flat.rank() - 1);
  std::iota(inner.begin(), inner.end(), 1);
  return RaggedFromSplits(
      ExpandDims(Average(flat, inner, false), 1) * Weight({random_.Width()}),
      RowSplits(x));
}

TensorArrayExpr Builder::Array() {
  if (scope_.arrays.empty()) return TensorArrayExpr::Unstack(Dense(2));
  return scope_.arrays[random_.OneIn(2) ? scope_.arrays.size() - 1
                                        : random_.Below(scope_.arrays.size())];
}

Expr Builder::Condition() {
  if (random_.OneIn(8)) return Constant(random_.OneIn(2), kBool);
  const Expr x = Dense(1);
  if (random_.OneIn(3)) return Equal(FloorMod(x.dim(0), 2), random_.Below(2));
  return Chance(Fit(x, Zeros({}))) > 0.123;
}

Expr Builder::Indices(const SizeExpr& limit) {
  const Expr ids = in_ragged_scan() ? Range(5) * 7 : ids_;
  return FloorMod(ids[Slice(0, ids.dim(0) * MinSize(limit, 1))],
                  MaxSize(limit, 1));
}

Expr Builder::Fit(const Expr& x, const Expr& like) const {
  if (x.is_ragged() && like.is_ragged() &&
      x.flat_values().ToString() == like.flat_values().ToString()) {
    return like.WithFlatValues(x.flat_values());
  }
  const bool per_row =
      IsOneRaggedAxis(x) && !like.is_ragged() && like.rank() == x.rank() - 1;
  const Expr dense = per_row ? 0.5 * ReduceSum(x, 1) : x.flat_values();
  const int extra = dense.rank() - like.rank();
  std::vector<int> axes;
  for (int axis = 0; axis < dense.rank(); ++axis) {
    const int place = axis - extra;
    const bool may_stay =
        place >= FirstInnerAxis(like) || (place == 0 && IsOneRaggedAxis(like));
    if (!may_stay || !ProvablyEqual(dense.dim(axis), like.dim(place))) {
      axes.push_back(axis);
    }
  }
  Expr fitted = Average(dense, axes);
  for (int i = 0; i < extra; ++i) fitted = Squeeze(fitted, 0);
  return fitted;
}

Variable Builder::NewVariable(const std::vector<int64_t>& shape, double scale) {
  const VariableCreationScope creating;
  return Variable(
      absl::StrCat("v", instance_.weights.size() + instance_.state.size()),
      random_.Fill(dtype_, shape, scale));
}

Expr Builder::Weight(const std::vector<int64_t>& shape) {
  const double fan_in = shape.size() < 2 ? 1 : shape[shape.size() - 2];
  return instance_.weights.emplace_back(
      NewVariable(shape, 1 / std::sqrt(fan_in)));
}

Variable Builder::State() {
  for (const Variable& variable : instance_.state) {
    if (variable.dtype() == dtype_ && !random_.OneIn(4)) return variable;
  }
  return instance_.state.emplace_back(NewVariable({3}, 1));
}

Generator Builder::NewGenerator() {
  const VariableCreationScope creating;
  const Generator generator(random_.Seed(),
                            absl::StrCat("generator", instance_.state.size()));
  instance_.state.push_back(generator.state());
  return generator;
}

}  // namespace lithe::fuzz
