// Tracing Python functions, and what lithe/functions.py asks of a trace.

#include "compiler/function/embedding.h"
#include "python/bindings/boxed.h"
#include "python/bindings/compiled.h"

namespace lithe::python {

template <>
bool Is<Function>(nb::handle object) {
  return nb::isinstance(object,
                        PackageAttribute("lithe.functions", "Function"));
}
template <>
Function From<Function>(nb::handle object) {
  const nb::object compiled =
      PackageAttribute("lithe.functions", "_compiled_of")(object);
  return Boxed<Compiled>::Get(compiled).function;
}
template <>
nb::object ToPython<Function>(const Function& value) {
  return PackageAttribute("lithe.functions", "_from_compiled")(
      Boxed<Compiled>::Make({value, true}));
}

std::vector<Value> Call(const Compiled& compiled,
                        const std::vector<Value>& arguments) {
  std::vector<Value> results;
  Check(RunTransaction([&] {
    auto called = compiled.function.Call<std::vector<Value>>(arguments);
    if (!called.ok()) return std::move(called).status();
    results = *std::move(called);
    return absl::OkStatus();
  }));
  return results;
}

namespace {

using internal::Flat;
using Object = nb::handle;

const Function& FunctionOf(Object compiled) {
  return Boxed<Compiled>::Get(compiled).function;
}

nb::list FlatToPython(const Flat& values) {
  nb::list list;
  for (const AnyExpr& value : values) list.append(ToPython(value));
  return list;
}

nb::object Trace(Object signature, Object body, Object settings,
                 bool declared) {
  const TraceOptions options = {
      .name = nb::cast<std::string>(settings["name"]),
      .mode = static_cast<Mode>(nb::cast<int>(settings["mode"])),
      .backend = static_cast<Backend>(nb::cast<int>(settings["backend"])),
      .dump_directory = PathFrom(settings["dump_directory"]),
      .distributed = nb::cast<bool>(settings["distributed"]),
      .precision =
          static_cast<Precision>(nb::cast<int>(settings["precision"]))};
  const internal::Body erased = {
      .run =
          [&](const Flat& arguments) {
            return ListFrom<AnyExpr>(body(FlatToPython(arguments)));
          },
      .parameters = {internal::Parameter::kAny},
      .variadic = true};
  return Boxed<Compiled>::Make(
      {Check(internal::TraceNow(ListFrom<Spec>(signature), erased, options,
                                CallerLocation())),
       declared});
}

}  // namespace

void BindCalls(nb::module_& core) {
  Boxed<Compiled>::Define(core, "lithe._lithe.core.Compiled");
  BindQuickCalls(core);
  Def(core, "trace", Trace);
  Def(core, "call", [](Object compiled, Object arguments) {
    return Call(Boxed<Compiled>::Get(compiled), ListFrom<Value>(arguments));
  });
  Def(core, "apply", [](Object compiled, Object arguments) {
    const Flat results = FunctionOf(compiled).Apply<Flat>(
        ListFrom<AnyExpr>(arguments), CallerLocation());
    CheckTrace();
    return FlatToPython(results);
  });
  Def(core, "compile", [](Object compiled) {
    const Function& function = FunctionOf(compiled);
    absl::Status status;
    WithoutLock([&] { status = function.Compile(); });
    Check(status);
  });
  Def(core, "serves", [](Object compiled, Object arguments) {
    return internal::TraceServes(FunctionOf(compiled),
                                 ListFrom<Value>(arguments));
  });
  Def(core, "relax", [](Object exact, Object earlier) {
    return internal::Relax(ListFrom<Spec>(exact), ListFrom<Spec>(earlier));
  });
  Def(core, "describe_change", [](Object earlier, Object exact) {
    return internal::DescribeChange(ListFrom<Spec>(earlier),
                                    ListFrom<Spec>(exact));
  });
  Def(core, "function_name", [](Object f) { return FunctionOf(f).name(); });
  Def(core, "function_signature",
      [](Object f) { return FunctionOf(f).signature(); });
  Def(core, "function_results",
      [](Object f) { return FunctionOf(f).result_specs(); });
  Def(core, "function_variables",
      [](Object f) { return FunctionOf(f).variables(); });
  Def(core, "function_warnings",
      [](Object f) { return FunctionOf(f).warnings(); });
  Def(core, "function_ir", [](Object f) { return FunctionOf(f).IrText(); });
  Def(core, "function_compile_count",
      [](Object f) { return FunctionOf(f).compile_count(); });
}

}  // namespace lithe::python
