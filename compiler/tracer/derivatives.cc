// Forward mode and second derivatives, as requests for gradients.
//
// A backward pass is linear in its cotangent u: it gives transpose(J) u. Its
// own gradient for u, along a tangent t, is then J t. Only u is active in that
// second pass, so no slope is differentiated and the value of u is not used.

#include "lithe/derivatives.h"

#include "absl/strings/str_cat.h"
#include "compiler/tracer/any_traced.h"
#include "compiler/tracer/masks.h"
#include "lithe/control_flow.h"
#include "lithe/gradients.h"
#include "lithe/masks.h"
#include "lithe/ops.h"

namespace lithe {
namespace {

using internal::Bare;
using internal::OpContext;
using Exprs = std::vector<Expr>;
using Sources = std::vector<GradientSource>;
using MixedSources = std::initializer_list<std::variant<Expr, Variable>>;

template <typename Source>
Sources SourcesOf(const std::vector<Source>& sources) {
  return {sources.begin(), sources.end()};
}

Sources SourcesOf(MixedSources sources) {
  Sources all;
  for (const auto& source : sources) {
    std::visit([&](const auto& each) { all.emplace_back(each); }, source);
  }
  return all;
}

Exprs Pull(const Exprs& outputs, const Exprs& cotangents,
           const Sources& sources, Location loc) {
  return internal::Unflatten(
      Exprs(sources.size()),
      VectorJacobianProduct(internal::Flatten(outputs),
                            internal::Flatten(cotangents), sources, loc));
}

// Zeros like `output`. They are made from it, so that in a distributed trace
// they belong to one rank just if it does.
Expr DummyCotangent(const Expr& output) {
  const Expr values = Bare(output);
  return Select(false, StopGradient(values), 0).WithMask(output.mask());
}

// Each tangent with the type and the rows of its source's gradient.
Exprs ConformTangents(OpContext& op, const Exprs& tangents,
                      const Exprs& gradients) {
  if (tangents.size() != gradients.size()) {
    return op.Fail(absl::StrCat("there are ", gradients.size(),
                                " sources, but ", tangents.size(),
                                " tangents"));
  }
  Exprs conformed;
  for (auto [i, tangent, gradient] : llvm::enumerate(tangents, gradients)) {
    const internal::Traced given = op.Get(FillPadding(tangent));
    const internal::Traced like = op.Get(Bare(gradient));
    if (!op.ok()) return {};
    const internal::AnyTraced fitted =
        Conform(op, given, like, absl::StrCat("tangent ", i));
    if (!op.ok()) return {};
    conformed.push_back(op.Result(fitted).WithMask(gradient.mask()));
  }
  return conformed;
}

Exprs Push(const Exprs& outputs, const Sources& sources, const Exprs& tangents,
           Location loc) {
  OpContext op("JacobianVectorProduct", loc);
  Exprs dummies;
  for (const Expr& output : outputs) dummies.push_back(DummyCotangent(output));
  const Exprs gradients = Pull(outputs, dummies, sources, loc);
  return Pull(gradients, ConformTangents(op, tangents, gradients),
              SourcesOf(dummies), loc);
}

Exprs HessianTimes(const Expr& output, const Sources& sources,
                   const Exprs& tangents, Location loc) {
  OpContext op("HessianVectorProduct", loc);
  const Exprs gradients = Pull({output}, {}, sources, loc);
  return Pull(gradients, ConformTangents(op, tangents, gradients), sources,
              loc);
}

// The flat values of `x`, with zeros for its padding.
Expr Elements(const Expr& x) { return FillPadding(x).flat_values(); }

SizeExpr Count(const ShapeExpr& shape) {
  SizeExpr count = 1;
  for (const SizeExpr& dim : shape) count = count * dim;
  return count;
}

// The Jacobian of the dense `output` as a matrix, a row at a time.
Expr Rows(const Expr& output, const GradientSource& source, Location loc) {
  const Expr places = Range(Count(output.shape()));
  const Expr elements = Reshape(output, {places.dim(0)});
  return Map(
      places,
      [&](const Expr& place) {
        // Unlike a cotangent of 0, a choice hides an infinite slope.
        const Expr one = Select(places == place, elements, 0);
        const Expr row = Elements(Pull({one}, {}, {source}, loc)[0]);
        return Reshape(row, {Count(row.shape())});
      },
      loc);
}

Expr JacobianOf(const Expr& output, const GradientSource& source,
                const JacobianOptions& options, Location loc) {
  OpContext op("Jacobian", loc);
  const Expr elements = Elements(output);
  const Expr dummy = DummyCotangent(elements);
  // This also checks the source where the user's line is, outside the loop.
  const Expr gradient = Elements(Pull({elements}, {dummy}, {source}, loc)[0]);
  if (!op.ok()) return {};
  const Expr matrix =
      options.forward_mode
          ? Cast(Transpose(Rows(gradient, dummy, loc)), gradient.dtype())
          : Rows(elements, source, loc);
  ShapeExpr shape = elements.shape();
  llvm::append_range(shape, gradient.shape());
  return Bare(output).WithFlatValues(Reshape(matrix, shape));
}

Expr HessianOf(const Expr& output, const GradientSource& source, Location loc) {
  OpContext op("Hessian", loc);
  return JacobianOf(Pull({output}, {}, {source}, loc)[0], source, {}, loc);
}

}  // namespace

Expr JacobianVectorProduct(const Expr& output, const Expr& source,
                           const Expr& tangent, Location loc) {
  return Push({output}, {source}, {tangent}, loc)[0];
}

Expr JacobianVectorProduct(const Expr& output, const Variable& source,
                           const Expr& tangent, Location loc) {
  return Push({output}, {source}, {tangent}, loc)[0];
}

Exprs JacobianVectorProducts(const Exprs& outputs, const Exprs& sources,
                             const Exprs& tangents, Location loc) {
  return Push(outputs, SourcesOf(sources), tangents, loc);
}

Exprs JacobianVectorProducts(const Exprs& outputs,
                             const std::vector<Variable>& sources,
                             const Exprs& tangents, Location loc) {
  return Push(outputs, SourcesOf(sources), tangents, loc);
}

Exprs JacobianVectorProducts(const Exprs& outputs, MixedSources sources,
                             const Exprs& tangents, Location loc) {
  return Push(outputs, SourcesOf(sources), tangents, loc);
}

Expr Jacobian(const Expr& output, const Expr& source,
              const JacobianOptions& options, Location loc) {
  return JacobianOf(output, source, options, loc);
}

Expr Jacobian(const Expr& output, const Variable& source,
              const JacobianOptions& options, Location loc) {
  return JacobianOf(output, source, options, loc);
}

Expr Hessian(const Expr& output, const Expr& source, Location loc) {
  return HessianOf(output, source, loc);
}

Expr Hessian(const Expr& output, const Variable& source, Location loc) {
  return HessianOf(output, source, loc);
}

Expr HessianVectorProduct(const Expr& output, const Expr& source,
                          const Expr& tangent, Location loc) {
  return HessianTimes(output, {source}, {tangent}, loc)[0];
}

Expr HessianVectorProduct(const Expr& output, const Variable& source,
                          const Expr& tangent, Location loc) {
  return HessianTimes(output, {source}, {tangent}, loc)[0];
}

Exprs HessianVectorProducts(const Expr& output, const Exprs& sources,
                            const Exprs& tangents, Location loc) {
  return HessianTimes(output, SourcesOf(sources), tangents, loc);
}

Exprs HessianVectorProducts(const Expr& output,
                            const std::vector<Variable>& sources,
                            const Exprs& tangents, Location loc) {
  return HessianTimes(output, SourcesOf(sources), tangents, loc);
}

Exprs HessianVectorProducts(const Expr& output, MixedSources sources,
                            const Exprs& tangents, Location loc) {
  return HessianTimes(output, SourcesOf(sources), tangents, loc);
}

}  // namespace lithe
