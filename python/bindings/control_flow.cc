// Control flow and gradients on flat lists, and what a body can ask of its
// trace. The package turns nests into such lists. A Python exception passes
// through the tracer as a C++ one.

#include "lithe/control_flow.h"

#include "compiler/function/embedding.h"
#include "lithe/gradients.h"
#include "python/bindings/boxed.h"

namespace lithe::python {
namespace {

using internal::Flat;
using Object = nb::handle;

Flat FlatFrom(Object list) { return ListFrom<AnyExpr>(list); }

template <typename T>
nb::object Traced(const std::vector<T>& values) {
  CheckTrace();
  nb::list list;
  for (const T& value : values) list.append(ToPython(value));
  return list;
}

internal::FlatBody BodyFrom(Object body) {
  return [body](const Flat& values) { return FlatFrom(body(Traced(values))); };
}

std::function<Flat()> BranchFrom(Object body) {
  return [body] {
    CheckTrace();
    return FlatFrom(body());
  };
}

void BindLoops(nb::module_& core) {
  Def(core, "cond", [](Object condition, Object on_true, Object on_false) {
    return Traced(internal::TraceCond(
        From<Operand>(condition), BranchFrom(on_true), BranchFrom(on_false)));
  });
  Def(core, "while_loop",
      [](Object state, Object condition, Object body, Object changing) {
        WhileOptions options;
        for (Object each : changing) {
          options.changing.push_back(
              {nb::cast<int>(each[0]), nb::cast<int>(each[1])});
        }
        return Traced(internal::TraceWhile(FlatFrom(state), BodyFrom(condition),
                                           BodyFrom(body), options,
                                           CallerLocation()));
      });
  Def(core, "scan",
      [](Object state, Object inputs, Object body, bool reverse, bool ragged) {
        auto* stepper =
            ragged ? internal::TraceRaggedScan : internal::TraceScan;
        const internal::Step last = stepper(
            FlatFrom(state), FlatFrom(inputs),
            [&](const Flat& current, const Flat& slices) {
              const nb::object step = body(Traced(current), Traced(slices));
              return internal::Step{FlatFrom(step[0]), FlatFrom(step[1])};
            },
            {.reverse = reverse}, CallerLocation());
        return nb::make_tuple(Traced(last.state), Traced(last.outputs));
      });
  Def(core, "map", [](Object inputs, Object body) {
    return Traced(
        internal::TraceMap(FlatFrom(inputs), BodyFrom(body), CallerLocation()));
  });
  Def(core, "assert_",
      [](Object condition, std::string_view message, Object shown) {
        Assert(From<Operand>(condition), message, ListFrom<Operand>(shown));
        CheckTrace();
      });
  Def(core, "print", [](std::string_view message, Object shown) {
    Print(message, ListFrom<Operand>(shown), CallerLocation());
    CheckTrace();
  });
}

GradientSource SourceFrom(Object source) {
  if (Is<Variable>(source)) return From<Variable>(source);
  if (Is<TensorArrayExpr>(source)) return From<TensorArrayExpr>(source);
  return Boxed<Expr>::Get(source);
}

void BindGradients(nb::module_& core) {
  Def(core, "vector_jacobian_product",
      [](Object outputs, Object cotangents, Object list) {
        std::vector<GradientSource> sources;
        for (Object each : list) sources.push_back(SourceFrom(each));
        return Traced(VectorJacobianProduct(FlatFrom(outputs),
                                            FlatFrom(cotangents), sources,
                                            CallerLocation()));
      });
  Def(core, "gradients", [](Object output, Object sources, bool variables) {
    const Expr of = From<Expr>(output);
    const Location loc = CallerLocation();
    return Traced(variables ? Gradients(of, ListFrom<Variable>(sources), loc)
                            : Gradients(of, ListFrom<Expr>(sources), loc));
  });
  Def(core, "gradient_reaches", [](Object output, Object variables) {
    std::vector<bool> reaches = GradientReaches(
        From<Expr>(output), ListFrom<Variable>(variables), CallerLocation());
    CheckTrace();
    return reaches;
  });
  Def(core, "stop_gradient", [](Object x) {
    Expr stopped = StopGradient(From<Operand>(x));
    CheckTrace();
    return stopped;
  });
  Def(core, "custom_gradients", [](Object inputs, Object outputs, Object rule) {
    return Traced(CustomGradients(
        ListFrom<Expr>(inputs), ListFrom<Expr>(outputs),
        [&](const std::vector<Expr>& cotangents) {
          return ListFrom<Expr>(rule(Traced(cotangents)));
        },
        CallerLocation()));
  });
  Def(core, "recompute", [](Object body) {
    return Traced(internal::TraceRecompute(BranchFrom(body), CallerLocation()));
  });
}

}  // namespace

void BindControlFlow(nb::module_& core) {
  BindLoops(core);
  BindGradients(core);
  Def(core, "trace_id", [] { return internal::CurrentTraceId(); });
  Def(core, "trace_ok", [] { return TraceOk(); });
  Def(core, "current_mode", [] { return static_cast<int>(CurrentMode()); });
  Def(core, "fail_trace", [](std::string_view message) {
    FailTrace(message, CallerLocation());
    CheckTrace();
  });
  Def(core, "warn_trace",
      [](std::string_view message) { WarnTrace(message, CallerLocation()); });
  Def(core, "on_trace_failure", [](Object undo) {
    OnTraceFailure([undo = Share(undo)] {
      // It runs in a destructor, perhaps while an exception is on its way.
      try {
        Object(undo.get())();
      } catch (nb::python_error& error) {
        error.discard_as_unraisable(undo.get());
      }
    });
  });
}

}  // namespace lithe::python
