#include "tests/fuzz/check.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "compiler/interpreter/rounding.h"
#include "lithe/settings.h"
#include "lithe/status_macros.h"

namespace lithe::fuzz {
namespace {

using Values = std::vector<Value>;
using Numbers = std::vector<double>;

// Empty and single rows, primes, both sides of the vector widths, and enough
// work for threads.
constexpr Sizes kCalls[] = {{3, 5, 3}, {0, 3, 2},  {1, 1, 1},   {2, 0, 0},
                            {7, 9, 9}, {8, 16, 4}, {17, 15, 2}, {101, 19, 7}};
constexpr Sizes kGradientCalls[] = {{3, 2, 3}, {1, 3, 1}, {0, 2, 2}};

template <typename... Arguments>
absl::Status Failure(const absl::FormatSpec<Arguments...>& format,
                     const Arguments&... arguments) {
  return absl::InternalError(absl::StrFormat(format, arguments...));
}

std::string Text(const Sizes& sizes) {
  return absl::StrFormat("%d rows, %d columns and lengths to %d", sizes.rows,
                         sizes.columns, sizes.longest);
}

// The tensors that hold the elements of a value.
std::vector<Tensor> Parts(const Value& value) {
  if (value.array()) return value.array()->elements();
  return {value.tensor() ? *value.tensor() : value.ragged()->values()};
}

Numbers Elements(const Value& value) {
  Numbers all;
  for (const Tensor& part : Parts(value)) {
    for (double x : part.ToVector<double>()) all.push_back(x);
  }
  return all;
}

// `value` with each element replaced, in order.
Value MapElements(const Value& value,
                  const std::function<double(double)>& map) {
  std::vector<Tensor> parts = Parts(value);
  for (Tensor& part : parts) {
    Numbers elements = part.ToVector<double>();
    for (double& x : elements) x = map(x);
    part = Tensor::FromSpan<double>(elements, part.shape())->Cast(part.dtype());
  }
  if (value.array()) return parts;
  if (value.tensor()) return parts[0];
  return *value.ragged()->WithValues(parts[0]);
}

bool SameShape(const Value& lhs, const Value& rhs) {
  auto blank = [](const Value& x) {
    return MapElements(x, [](double) { return 0; });
  };
  return blank(lhs) == blank(rhs);
}

bool SameBits(const Value& lhs, const Value& rhs) {
  return std::ranges::equal(
      Parts(lhs), Parts(rhs), [](const Tensor& a, const Tensor& b) {
        return a.shape() == b.shape() &&
               (a.size() == 0 ||
                std::memcmp(a.data(), b.data(), a.byte_size()) == 0);
      });
}

bool IsFloat(const Value& value) {
  return value.dtype() == kFloat32 || value.dtype() == kFloat64;
}

// A program as a pure function. It takes the float arguments, the weights, then
// the other arguments, and returns its results, then all its variables, then a
// hash of what it printed.
class Runner {
 public:
  absl::Status Prepare(const Program& program, DType dtype,
                       const TraceOptions& options) {
    absl::Status status = Instantiate(program, dtype, options, instance_);
    if (!status.ok()) return Failure("trace: %s", status.message());
    status = instance_.function.Compile();
    if (!status.ok()) return Failure("compile: %s", status.message());
    variables_ = instance_.weights;
    for (const Variable& each : instance_.state) variables_.push_back(each);
    initial_ = ReadVariables(variables_);
    return absl::OkStatus();
  }

  const Instance& instance() const { return instance_; }
  size_t sources() const { return kFloatArguments + instance_.weights.size(); }

  Values Inputs(Values arguments) const {
    arguments.insert(arguments.begin() + kFloatArguments, initial_.begin(),
                     initial_.begin() + instance_.weights.size());
    return arguments;
  }

  absl::StatusOr<Values> Run(Values inputs) const {
    std::vector<Tensor> before = initial_;
    for (size_t i = kFloatArguments; i < sources(); ++i) {
      before[i - kFloatArguments] = *inputs[i].tensor();
    }
    inputs.erase(inputs.begin() + kFloatArguments, inputs.begin() + sources());
    LITHE_RETURN_IF_ERROR(AssignVariables(variables_, before));
    std::string printed;
    SetPrintSink([&](std::string_view line) { (printed += line) += '\n'; });
    absl::StatusOr<Values> results = instance_.function.Call<Values>(inputs);
    SetPrintSink(nullptr);
    const std::vector<Tensor> after = ReadVariables(variables_);
    if (results.ok()) {
      results->insert(results->end(), after.begin(), after.end());
      results->push_back(
          Tensor::Scalar<int64_t>(std::hash<std::string>()(printed)));
    } else if (after != before) {
      return Failure("a failed call changed a variable");
    }
    return results;
  }

 private:
  Instance instance_;
  std::vector<Variable> variables_;
  std::vector<Tensor> initial_;
};

bool IsPlanned(const absl::Status& status) {
  return absl::StrContains(status.message(), kPlannedFailure);
}

// The largest difference between elements that correspond, and its position.
std::pair<double, size_t> Distance(const Value& lhs, const Value& rhs) {
  if (!SameShape(lhs, rhs)) return {INFINITY, SIZE_MAX};
  if (!IsFloat(lhs) && lhs != rhs) return {INFINITY, 0};
  const Numbers a = Elements(lhs);
  const Numbers b = Elements(rhs);
  std::pair<double, size_t> worst;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    const double gap = std::fabs(a[i] - b[i]);
    worst = std::max(worst, {std::isnan(gap) ? INFINITY : gap, i});
  }
  return worst;
}

double Tolerance(const Value& expected, DType dtype) {
  double largest = 1;
  for (double x : Elements(expected)) {
    if (std::isfinite(x)) largest = std::max(largest, std::fabs(x));
  }
  return largest * (dtype == kFloat32 ? 1e-4 : 1e-10);
}

// How far each result moves when the inputs move by a few roundings, or when
// every operation rounds up, or down. Back ends round differently, which shows
// where a result is that sensitive, or jumps.
Numbers Sensitivity(const Runner& reference, const Values& inputs,
                    const Values& expected, DType dtype) {
  const double noise = dtype == kFloat32 ? 1e-6 : 1e-14;
  Numbers moves(expected.size());
  auto note_moves = [&](const Values& from, double times) {
    const absl::StatusOr<Values> results = reference.Run(from);
    for (size_t i = 0; results.ok() && i < moves.size(); ++i) {
      moves[i] = std::max(moves[i],
                          times * Distance((*results)[i], expected[i]).first);
    }
  };
  Random random(0);
  for (int trial = 0; trial < 8; ++trial) {
    Values nearby = inputs;
    for (size_t i = 0; i < reference.sources(); ++i) {
      nearby[i] = MapElements(
          inputs[i], [&](double x) { return x * (1 + noise * random.Real()); });
    }
    note_moves(nearby, 1);
  }
  // This moves each op by under one unit in the last place, and compiled sums
  // and functions are only good to a few.
  constexpr double kUnits = 4;
  for (int direction : {FE_UPWARD, FE_DOWNWARD}) {
    interpreter::rounding = direction;
    note_moves(inputs, kUnits);
  }
  interpreter::rounding = FE_TONEAREST;
  return moves;
}

// The interpreter, and for bfloat16 products also the same without them.
struct References {
  Runner same;
  std::optional<Runner> unrounded;
};

// Compiled code sums the cotangents of a product that it computes once, and
// rounds them together. That moves a result about as far as rounding does.
bool IsRegrouped(const References& references, const Values& inputs,
                 const Values& expected, size_t i, double gap) {
  if (!references.unrounded) return false;
  const absl::StatusOr<Values> full = references.unrounded->Run(inputs);
  return full.ok() && gap <= 4 * Distance((*full)[i], expected[i]).first;
}

absl::Status CompareResults(const References& references, const Values& inputs,
                            const Values& expected, const Values& found,
                            DType dtype, Counts& counts) {
  Numbers moves;
  bool is_regrouped = false;
  for (size_t i = 0; i < expected.size(); ++i) {
    const auto [gap, place] = Distance(found[i], expected[i]);
    if (gap <= Tolerance(expected[i], dtype)) continue;
    if (moves.empty())
      moves = Sensitivity(references.same, inputs, expected, dtype);
    if (gap <= 2 * moves[i]) continue;
    if (IsRegrouped(references, inputs, expected, i, gap)) {
      is_regrouped = true;
      continue;
    }
    if (place == SIZE_MAX) {
      return Failure("shapes: result %d is %s, but should be %s", i,
                     found[i].TypeString(), expected[i].TypeString());
    }
    // Two stages, so that reducing a wrong value cannot end at a rounding.
    const bool is_slight = gap <= 10 * Tolerance(expected[i], dtype);
    return Failure(
        "%s: element %d of result %d, %s, is %.9g, but should be %.9g; "
        "rounding "
        "moves the result by %.2g",
        is_slight ? "digits" : "values", place, i, expected[i].TypeString(),
        Elements(found[i])[place], Elements(expected[i])[place], moves[i]);
  }
  counts.sensitive += !moves.empty() && !is_regrouped;
  counts.regrouped += is_regrouped;
  return absl::OkStatus();
}

absl::Status CheckCall(const References& references, const Runner& compiled,
                       const Values& inputs, DType dtype, Counts& counts) {
  const absl::StatusOr<Values> expected = references.same.Run(inputs);
  if (absl::IsResourceExhausted(expected.status())) {
    ++counts.too_large;
    return absl::OkStatus();
  }
  if (!expected.ok() && !IsPlanned(expected.status())) {
    return Failure("interpreter: %s", expected.status().message());
  }
  ++counts.calls;
  counts.rounded += references.unrounded.has_value();
  std::optional<Values> first;
  for (int threads : {1, 2, 4}) {
    LITHE_RETURN_IF_ERROR(SetThreadCount(threads));
    const absl::StatusOr<Values> found = compiled.Run(inputs);
    if (found.status() != expected.status()) {
      return Failure("status: %s, but should be %s", found.status().ToString(),
                     expected.status().ToString());
    }
    if (!found.ok()) continue;
    if (!first) {
      first = *found;
      LITHE_RETURN_IF_ERROR(
          CompareResults(references, inputs, *expected, *found, dtype, counts));
    } else if (!std::ranges::equal(*first, *found, SameBits)) {
      return Failure("threads: %d give other bits than 1", threads);
    }
  }
  return absl::OkStatus();
}

// Compares one gradient with the slope of the loss in a random direction.
absl::Status CheckSlope(const Runner& runner, const Values& inputs,
                        const Values& results, size_t source, Random& random,
                        Counts& counts) {
  constexpr double kStep = 1e-6;
  if (!SameShape(results[1 + source], inputs[source])) {
    return Failure("gradient: %d has another shape than its source", source);
  }
  Numbers direction;
  double slope = 0;
  for (double each : Elements(results[1 + source])) {
    slope += each * direction.emplace_back(random.Real());
  }
  if (direction.empty()) return absl::OkStatus();
  const double loss = Elements(results[0])[0];
  Numbers sides;
  for (double step : {kStep, -kStep, kStep / 2}) {
    Values moved = inputs;
    size_t i = 0;
    moved[source] = MapElements(
        inputs[source], [&](double x) { return x + step * direction[i++]; });
    const absl::StatusOr<Values> there = runner.Run(moved);
    if (!there.ok())
      return Failure("interpreter: %s", there.status().message());
    sides.push_back((Elements((*there)[0])[0] - loss) / step);
  }
  const double measured = (sides[0] + sides[1]) / 2;
  const double error = std::fabs(measured - slope);
  if (error <= 1e-6 * (1 + std::fabs(slope)) + 1e-8 * std::fabs(loss)) {
    ++counts.slopes;
  } else if (error <= std::fabs(sides[0] - sides[1]) +
                          2 * std::fabs(sides[0] - sides[2])) {
    // At a tie or a branch flip the two sides disagree by more than that, or,
    // if the loss jumps on both, the slope depends on the step.
    ++counts.skipped_at_kinks;
  } else {
    return Failure("gradient: %d gives the slope %g, but it is %g", source,
                   slope, measured);
  }
  return absl::OkStatus();
}

absl::Status At(const Sizes& sizes, const absl::Status& status) {
  if (status.ok()) return status;
  return Failure("%s\n  with %s", status.message(), Text(sizes));
}

absl::Status CheckGradients(const Program& program, Counts& counts) {
  Runner runner;
  LITHE_RETURN_IF_ERROR(
      runner.Prepare(program, kFloat64, {.backend = Backend::kInterpreter}));
  Random random(program.seed);
  for (const Sizes& sizes : kGradientCalls) {
    const Values inputs =
        runner.Inputs(MakeArguments(program, kFloat64, sizes, random));
    const absl::StatusOr<Values> results = runner.Run(inputs);
    if (IsPlanned(results.status())) continue;
    if (!results.ok()) {
      return At(sizes, Failure("interpreter: %s", results.status().message()));
    }
    if (runner.instance().stops_gradients) {
      counts.skipped_at_stops += runner.sources();
      continue;
    }
    for (size_t source = 0; source < runner.sources(); ++source) {
      LITHE_RETURN_IF_ERROR(At(
          sizes, CheckSlope(runner, inputs, *results, source, random, counts)));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckCompiled(const Program& program, Precision precision,
                           const std::string& dump_directory, Counts& counts) {
  const DType dtype = program.dtype;
  References references;
  Runner& reference = references.same;
  Runner compiled;
  LITHE_RETURN_IF_ERROR(reference.Prepare(
      program, dtype,
      {.backend = Backend::kInterpreter, .precision = precision}));
  if (precision == Precision::kBFloat16) {
    if (!absl::StrContains(reference.instance().function.IrText(), "rounds")) {
      return absl::OkStatus();
    }
    LITHE_RETURN_IF_ERROR(references.unrounded.emplace().Prepare(
        program, dtype, {.backend = Backend::kInterpreter}));
  }
  LITHE_RETURN_IF_ERROR(compiled.Prepare(program, dtype,
                                         {.backend = Backend::kJit,
                                          .dump_directory = dump_directory,
                                          .precision = precision}));
  Random random(program.seed);
  for (const Sizes& sizes : kCalls) {
    const Values inputs =
        reference.Inputs(MakeArguments(program, dtype, sizes, random));
    LITHE_RETURN_IF_ERROR(
        At(sizes, CheckCall(references, compiled, inputs, dtype, counts)));
  }
  const Function& function = compiled.instance().function;
  if (function.trace_count() != 1 || function.compile_count() != 1) {
    return Failure("compile: it was traced or compiled again");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckProgram(const Program& program, bool compiled,
                          const std::string& dump_directory, Counts& counts) {
  LITHE_RETURN_IF_ERROR(SetMemoryLimit(int64_t{256} << 20));
  if (compiled) {
    LITHE_RETURN_IF_ERROR(
        CheckCompiled(program, Precision::kFloat32, dump_directory, counts));
  }
  if (compiled && program.dtype == kFloat32) {
    const absl::Status status =
        CheckCompiled(program, Precision::kBFloat16, dump_directory, counts);
    if (!status.ok()) return Failure("bfloat16 %s", status.message());
  }
  return CheckGradients(program, counts);
}

}  // namespace lithe::fuzz
