// What lithe/exports.py is built on.

#include "lithe/export.h"
#include "python/bindings/boxed.h"
#include "python/bindings/objects.h"

namespace lithe::python {
namespace {

using Held = Boxed<LoadedExport>;
using Object = nb::handle;

}  // namespace

Stateful* StatefulOf(nb::handle object) {
  if (LoadedExport* loaded = Held::Find(object)) return loaded;
  return Boxed<DatasetIterator>::Find(object);
}

void BindPrograms(nb::module_& core) {
  Held::Define(core, "lithe._lithe.core.LoadedExportBase");
  Def(core, "export",
      [](Object named, Object file, Object state, int precision) {
        std::vector<NamedFunction> functions;
        for (Object each : named) {
          functions.push_back(
              {nb::cast<std::string>(each[0]), From<Function>(each[1])});
        }
        const std::string path = PathFrom(file);
        ExportOptions options = {.precision =
                                     static_cast<Precision>(precision)};
        if (!state.is_none()) options.state = Unwrap<Checkpoint>(state);
        absl::Status status;
        WithoutLock([&] { status = Export(functions, path, options); });
        Check(status);
      });
  Def(core, "load", [](Object file, int backend) {
    const std::string path = PathFrom(file);
    absl::StatusOr<LoadedExport> loaded;
    WithoutLock([&] {
      loaded = LoadedExport::Load(path, {static_cast<Backend>(backend)});
    });
    return Held::Make(Check(std::move(loaded)));
  });
  Def(core, "loaded_functions", [](Object x) {
    nb::dict functions;
    for (const auto& [name, function] : Held::Get(x).functions()) {
      functions[TextToPython(name)] = ToPython(function);
    }
    return functions;
  });
  Def(core, "loaded_variables",
      [](Object x) { return Held::Get(x).variables(); });
  Def(core, "loaded_get_variable", [](Object x, std::string_view name) {
    return Check(Held::Get(x).GetVariable(name));
  });
  Def(core, "loaded_seed", [](Object x, uint64_t seed) {
    const LoadedExport& loaded = Held::Get(x);
    WithoutLock([&] { loaded.Seed(seed); });
  });
  Def(core, "loaded_read_extras", [](Object x, Object state) {
    const LoadedExport& loaded = Held::Get(x);
    const Checkpoint parts = Unwrap<Checkpoint>(state);
    absl::Status status;
    WithoutLock([&] { status = loaded.ReadExtras(parts); });
    Check(status);
  });
}

}  // namespace lithe::python
