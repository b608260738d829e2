// Gradient requests, which autodiff expands later.

#include "lithe/gradients.h"

#include "absl/strings/str_cat.h"
#include "compiler/autodiff/activity.h"
#include "compiler/tracer/any_traced.h"
#include "compiler/tracer/distributed.h"
#include "compiler/tracer/gradient_sources.h"
#include "compiler/tracer/masked_gradients.h"
#include "compiler/tracer/tracer.h"
#include "lithe/control_flow.h"

namespace lithe {
namespace {

using internal::AnyTraced;
using internal::AnyTracedList;
using internal::Flat;
using internal::OpContext;
using internal::Traced;
using internal::Tracer;

AnyTracedList GetFloats(OpContext& op, const Flat& handles, const char* role) {
  AnyTracedList values = GetAll(op, handles);
  for (const AnyTraced& value : values) {
    if (!op.ok() || value.tensor_type().IsFloat()) continue;
    op.Fail(absl::StrCat(role, " must be float, but is ", Describe(value)));
  }
  return values;
}

llvm::SmallVector<mlir::Value> ValuesOf(llvm::ArrayRef<AnyTraced> values) {
  return llvm::map_to_vector(values,
                             [](const AnyTraced& each) { return each.values; });
}

// Types do not give an array's length, nor the shapes of its elements.
mlir::Value MatchElements(OpContext& op, const AnyTraced& cotangent,
                          const AnyTraced& output, const std::string& what) {
  ir::Emitter& emit = op.emit();
  mlir::Value found = internal::ArraySize(emit, cotangent.values);
  mlir::Value needed = internal::ArraySize(emit, output.values);
  mlir::Value array = op.Check(
      emit.Compare(ir::Predicate::kEq, found, needed), cotangent.values,
      what + " must have {v1} elements, but has {v0}", {found, needed});
  if (llvm::none_of(output.tensor_type().getShape(),
                    std::mem_fn(&ir::Size::IsVarying))) {
    return array;
  }
  auto fits = [&](const AnyExpr& given, const AnyExpr& element) {
    mlir::Value same =
        op.emit().Fill(ir::TensorType::get({}, emit.getI1Type()), 1);
    const AnyTracedList pair = GetAll(op, {given, element});
    if (!op.ok()) return Expr();
    for (auto [a, b] : llvm::zip_equal(pair[0].shape(), pair[1].shape())) {
      mlir::Value dim = emit.SizeValue(a);
      same =
          emit.Binary(ir::BinaryKind::kAnd, same,
                      emit.Compare(ir::Predicate::kEq, dim, emit.SizeValue(b)));
    }
    return op.Result(same);
  };
  const Expr each = Map(AllResults(op, {Traced(array), output}),
                        [&](const Flat& row) { return fits(row[0], row[1]); });
  return op.Check(op.Get(each).values, array,
                  "element {i} of " + what + " must have its output's shape");
}

llvm::SmallVector<mlir::Value> GetCotangents(
    OpContext& op, const Flat& handles, llvm::ArrayRef<AnyTraced> outputs) {
  if (!handles.empty() && handles.size() != outputs.size()) {
    return op.Fail(absl::StrCat("there are ", outputs.size(), " outputs, but ",
                                handles.size(), " cotangents"));
  }
  llvm::SmallVector<mlir::Value> cotangents;
  for (auto [i, output] : llvm::enumerate(outputs)) {
    if (!op.ok()) break;
    if (handles.empty()) {
      if (output.is_array()) return op.Fail("an array needs a cotangent");
      cotangents.push_back(op.emit().FillLike(output.values, 1));
      continue;
    }
    const std::string what = absl::StrCat("cotangent ", i);
    AnyTraced given = GetAny(op, handles[i]);
    given.fixed_size = output.fixed_size;
    given = Conform(op, given, output, what);
    cotangents.push_back(op.ok() && output.is_array()
                             ? MatchElements(op, given, output, what)
                             : given.values);
  }
  return cotangents;
}

Flat Request(const char* name, const Flat& output_handles,
             const Flat& cotangent_handles, std::vector<GradientSource> sources,
             Location loc) {
  OpContext op(name, loc);
  ResolveSources(op, output_handles, sources);
  if (internal::NeedsMaskRule(op, output_handles, cotangent_handles, sources)) {
    return internal::MaskedGradients(
        output_handles, cotangent_handles, sources,
        [&](const Flat& outputs, const Flat& cotangents,
            const std::vector<GradientSource>& bare) {
          return Request(name, outputs, cotangents, bare, loc);
        });
  }
  // What the caller gets if the trace fails.
  Flat gradients;
  Flat value_handles;
  std::vector<Variable> variables;
  for (const GradientSource& source : sources) {
    gradients.emplace_back();
    if (const auto* variable = std::get_if<Variable>(&source)) {
      variables.push_back(*variable);
    } else if (const auto* expr = std::get_if<Expr>(&source)) {
      value_handles.push_back(*expr);
    } else {
      value_handles.push_back(std::get<TensorArrayExpr>(source));
      gradients.back() = TensorArrayExpr();
    }
  }
  const AnyTracedList outputs = GetFloats(op, output_handles, "an output");
  const AnyTracedList values = GetFloats(op, value_handles, "a source");
  const auto cotangents = GetCotangents(op, cotangent_handles, outputs);
  for (const Variable& variable : variables) {
    if (IsFloat(variable.dtype())) continue;
    op.Fail("variable \"" + variable.name() + "\" must be float, but is " +
            internal::Describe(variable.dtype()));
  }
  if (!op.ok()) return gradients;

  ir::Emitter& emit = op.emit();
  llvm::SmallVector<mlir::Type> types;
  for (const AnyTraced& value : values) types.push_back(value.values.getType());
  llvm::SmallVector<int64_t> numbers;
  for (const Variable& variable : variables) {
    numbers.push_back(op.tracer().UseVariable(variable));
    types.push_back(internal::VariableType(variable, emit.getContext()));
    op.tracer().set_trains();
  }
  auto request = ir::GradientOp::create(emit, types, ValuesOf(outputs),
                                        cotangents, ValuesOf(values), numbers);
  const auto results = JoinGradients(op, request);

  size_t next_value = 0;
  size_t next_variable = values.size();
  for (auto [source, gradient] : llvm::zip_equal(sources, gradients)) {
    if (std::holds_alternative<Variable>(source)) {
      gradient = op.Result(results[next_variable++]);
      continue;
    }
    mlir::Value result = results[next_value];
    const AnyTraced& like = values[next_value++];
    if (like.is_array()) {
      result =
          ir::ArrayFillOp::create(emit, result.getType(), result, like.values);
    }
    gradient = AnyResult(op, {like.WithValues(result), like.fixed_size});
  }
  return gradients;
}

std::vector<Expr> ToExprs(const Flat& values, size_t count) {
  return internal::Unflatten(std::vector<Expr>(count), values);
}

}  // namespace

Expr Gradient(const Expr& output, const Expr& source, Location loc) {
  return std::get<Expr>(Request("Gradient", {output}, {}, {source}, loc)[0]);
}

Expr Gradient(const Expr& output, const Variable& source, Location loc) {
  return std::get<Expr>(Request("Gradient", {output}, {}, {source}, loc)[0]);
}

TensorArrayExpr Gradient(const Expr& output, const TensorArrayExpr& source,
                         Location loc) {
  return std::get<TensorArrayExpr>(
      Request("Gradient", {output}, {}, {source}, loc)[0]);
}

std::vector<Expr> Gradients(const Expr& output,
                            const std::vector<Expr>& sources, Location loc) {
  return ToExprs(
      Request("Gradients", {output}, {}, {sources.begin(), sources.end()}, loc),
      sources.size());
}

std::vector<Expr> Gradients(const Expr& output,
                            const std::vector<Variable>& sources,
                            Location loc) {
  return ToExprs(
      Request("Gradients", {output}, {}, {sources.begin(), sources.end()}, loc),
      sources.size());
}

std::vector<Expr> Gradients(
    const Expr& output,
    std::initializer_list<std::variant<Expr, Variable>> sources, Location loc) {
  std::vector<GradientSource> all;
  for (const auto& source : sources) {
    std::visit([&](const auto& each) { all.emplace_back(each); }, source);
  }
  return ToExprs(Request("Gradients", {output}, {}, all, loc), all.size());
}

std::vector<AnyExpr> VectorJacobianProduct(
    const std::vector<AnyExpr>& outputs, const std::vector<AnyExpr>& cotangents,
    const std::vector<GradientSource>& sources, Location loc) {
  return Request("VectorJacobianProduct", outputs, cotangents, sources, loc);
}

std::vector<bool> GradientReaches(const Expr& output,
                                  const std::vector<Variable>& variables,
                                  Location loc) {
  OpContext op("GradientReaches", loc);
  const Traced start = op.Get(output);
  if (!op.ok()) return std::vector<bool>(variables.size());
  llvm::DenseSet<int64_t> reached;
  for (mlir::Value value : autodiff::Dependences::Behind(start.values)) {
    auto read = value.getDefiningOp<ir::ReadVariableOp>();
    if (!read || !read.getType().IsFloat()) continue;
    reached.insert(op.tracer().variables()[read.getVariable()].variable.id());
  }
  std::vector<bool> reaches;
  for (const Variable& variable : variables) {
    reaches.push_back(reached.contains(variable.id()));
    op.tracer().RelyOnTrainable(variable, variable.trainable());
  }
  return reaches;
}

Expr StopGradient(const Operand& x) {
  OpContext op("StopGradient", x.location());
  if (internal::HasMask(x) || internal::ProbabilitiesOf(x))
    return internal::MaskedStopGradient(*x.expr());
  const Traced input = op.Get(x);
  if (!op.ok()) return {};
  return op.Result(input.WithValues(ir::StopGradientOp::create(
      op.emit(), input.values.getType(), input.values)));
}

Expr CustomGradient(
    const std::vector<Expr>& inputs, const Expr& output,
    const std::function<std::vector<Expr>(const Expr& cotangent)>& backward,
    Location loc) {
  return CustomGradients(
      inputs, {output},
      [&](const std::vector<Expr>& cotangents) {
        return backward(cotangents[0]);
      },
      loc)[0];
}

std::vector<Expr> CustomGradients(
    const std::vector<Expr>& input_handles,
    const std::vector<Expr>& output_handles,
    const std::function<std::vector<Expr>(const std::vector<Expr>& cotangents)>&
        backward,
    Location loc) {
  if (internal::AnyHasMask(input_handles) ||
      internal::AnyHasMask(output_handles)) {
    return internal::MaskedCustomGradients(input_handles, output_handles,
                                           backward, loc);
  }
  OpContext op("CustomGradient", loc);
  const size_t count = output_handles.size();
  const AnyTracedList inputs =
      GetFloats(op, internal::Flatten(input_handles), "an input");
  AnyTracedList outputs =
      GetFloats(op, internal::Flatten(output_handles), "an output");
  if (!op.ok()) return std::vector<Expr>(count);

  Tracer::Region region(op);
  std::vector<Expr> cotangents;
  for (const AnyTraced& output : outputs) {
    cotangents.push_back(
        op.Result(output.WithValues(region.block()->addArgument(
            output.values.getType(), op.emit().getLoc()))));
  }
  const std::vector<Expr> gradients = backward(cotangents);
  if (gradients.size() != inputs.size()) {
    op.Fail(absl::StrCat("there are ", inputs.size(),
                         " inputs, but the rule returns ", gradients.size(),
                         " gradients"));
  }
  llvm::SmallVector<mlir::Value> yielded;
  for (auto [input, gradient] : llvm::zip(inputs, gradients)) {
    const std::string what = absl::StrCat("gradient ", yielded.size());
    yielded.push_back(gradient.empty()
                          ? op.emit().FillLike(input.values, 0)
                          : Conform(op, op.Get(gradient), input, what).values);
  }
  region.Close();
  if (!op.ok()) return std::vector<Expr>(count);
  bool assigns = false;
  region.block()->walk([&](ir::AssignVariableOp) { assigns = true; });
  if (assigns) {
    op.Fail("a gradient rule cannot assign a variable");
    return std::vector<Expr>(count);
  }

  const llvm::SmallVector<mlir::Value> values = ValuesOf(outputs);
  auto custom = ir::CustomGradientOp::create(
      op.emit(), mlir::ValueRange(values).getTypes(), ValuesOf(inputs), values);
  region.MoveTo(custom.getBackward(), yielded);
  for (auto [output, result] : llvm::zip_equal(outputs, custom.getResults())) {
    output.values = result;
  }
  return ToExprs(AllResults(op, outputs), count);
}

}  // namespace lithe
