#include "tests/fuzz/program.h"

#include <numeric>

#include "lithe/status_macros.h"
#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

constexpr int kMaxNesting = 3;

std::vector<Step> GenerateSteps(int count, int depth, Random& random) {
  static const std::vector<Rule> kUrn = [] {
    std::vector<Rule> urn;
    const auto add = [&](const std::vector<Rule>& family) {
      for (const Rule& rule : family) urn.insert(urn.end(), rule.weight, rule);
    };
#define LITHE_FILE(name, Name) add(Name##Rules());
#include "fuzz_rules.inc"
#undef LITHE_FILE
    return urn;
  }();
  std::vector<Step> steps;
  while (std::ssize(steps) < count) {
    Step step{kUrn[random.Below(kUrn.size())], random.Seed()};
    if (step.rule.has_body) {
      if (depth == kMaxNesting) continue;
      step.body = GenerateSteps(random.Between(1, 3), depth + 1, random);
    }
    steps.push_back(std::move(step));
  }
  return steps;
}

Signature SignatureOf(const Program& program, DType dtype) {
  Random random(program.seed);
  const int64_t width = random.Width();
  const std::vector<Dim> nested[] = {{"rows", Ragged},
                                     {"rows", Ragged, Ragged},
                                     {"rows", Ragged, "columns"},
                                     {"rows", 2, Ragged},
                                     {"rows", Ragged, 2, Ragged}};
  return {TensorSpec("x", dtype, {"rows", width}),
          TensorSpec("y", dtype,
                     random.OneIn(2)
                         ? std::vector<Dim>{"rows", "columns"}
                         : std::vector<Dim>{"rows", "columns", random.Width()}),
          RaggedTensorSpec("steps", dtype, {"rows", Ragged, width}),
          RaggedTensorSpec("nested", dtype, nested[random.Below(5)]),
          TensorArraySpec("list", dtype, {None, width}),
          TensorSpec("ids", random.Of({kInt32, kInt64}), {"count"})};
}

Value MakeArgument(const Spec& spec, const Sizes& sizes, Random& random) {
  auto length = [&] { return random.Below(sizes.longest + 1); };
  auto size_of = [&](const Dim& dim) -> int64_t {
    if (dim.is_static()) return dim.size();
    if (dim.name() == "rows") return sizes.rows;
    return dim.name() == "columns" ? sizes.columns : length();
  };
  if (spec.kind() == Spec::Kind::kTensorArray) {
    TensorArray array;
    for (int i = length(); i > 0; --i) {
      array.Append(
          random.Fill(spec.dtype(), {length(), spec.dims()[1].size()}));
    }
    return array;
  }
  std::vector<RaggedTensor::Partition> partitions;
  std::vector<int64_t> shape;
  for (const Dim& dim : spec.dims()) {
    if (!dim.is_ragged()) {
      shape.push_back(size_of(dim));
      continue;
    }
    std::vector<int64_t> splits = {0};
    for (int64_t rows = std::reduce(shape.begin(), shape.end(), int64_t{1},
                                    std::multiplies());
         rows > 0; --rows) {
      splits.push_back(splits.back() + length());
    }
    partitions.push_back(
        {{shape.begin() + (partitions.empty() ? 0 : 1), shape.end()},
         Tensor::Vector(splits).Cast(random.Of({kInt32, kInt64}))});
    shape = {splits.back()};
  }
  const bool integers = spec.dtype() == kInt32 || spec.dtype() == kInt64;
  const Tensor values = random.Fill(spec.dtype(), shape, integers ? 1000 : 1);
  if (partitions.empty()) return values;
  return *RaggedTensor::FromPartitions(values, partitions);
}

std::vector<AnyExpr> TraceProgram(const Program& program,
                                  const std::vector<AnyExpr>& arguments,
                                  Instance& instance) {
  Builder builder(program.seed, arguments, instance);
  const std::vector<Expr> ends = builder.Run(program.steps);
  Random random(program.seed);
  Expr loss = Constant(0, builder.dtype());
  std::vector<AnyExpr> shown;
  for (const Expr& end : ends) {
    // The sine gives each element its own cotangent.
    loss += ReduceSum(Sin(end.flat_values() + random.Real()));
    if (!random.OneIn(3)) shown.push_back(end);
  }
  shown.push_back(builder.Any());
  shown.push_back(builder.Array());

  std::vector<GradientSource> sources;
  for (int i = 0; i < kFloatArguments; ++i) {
    std::visit([&](const auto& value) { sources.emplace_back(value); },
               arguments[i]);
  }
  sources.insert(sources.end(), instance.weights.begin(),
                 instance.weights.end());
  std::vector<AnyExpr> results = VectorJacobianProduct({loss}, {}, sources);
  for (size_t i = 0; i < instance.weights.size(); ++i) {
    const Expr* gradient = std::get_if<Expr>(&results[kFloatArguments + i]);
    if (gradient != nullptr && !random.OneIn(3)) {
      AssignSub(instance.weights[i], 0.1 * *gradient);
    }
  }
  results.insert(results.begin(), loss);
  results.insert(results.end(), shown.begin(), shown.end());
  return results;
}

}  // namespace

Program Generate(uint64_t seed) {
  Random random(seed);
  return {random.Seed(), random.OneIn(3) ? kFloat64 : kFloat32,
          GenerateSteps(random.Between(2, 8), 0, random)};
}

std::vector<Value> MakeArguments(const Program& program, DType dtype,
                                 const Sizes& sizes, Random& random) {
  std::vector<Value> arguments;
  for (const Spec& spec : SignatureOf(program, dtype)) {
    arguments.push_back(MakeArgument(spec, sizes, random));
  }
  return arguments;
}

absl::Status Instantiate(const Program& program, DType dtype,
                         const TraceOptions& options, Instance& instance) {
  auto body = [&](const std::vector<AnyExpr>& arguments) {
    return TraceProgram(program, arguments, instance);
  };
  LITHE_ASSIGN_OR_RETURN(instance.function,
                         Trace(SignatureOf(program, dtype), body, options));
  return absl::OkStatus();
}

}  // namespace lithe::fuzz
