// The entry of the extension module `lithe._lithe`.

#include "python/bindings/casters.h"
#include "python/bindings/modules.h"

NB_MODULE(_lithe, module) {  // NOLINT: nanobind's names.
  // Objects may be alive at exit, as in any Python program.
  nb::set_leak_warnings(false);
  nb::module_ core = module.def_submodule("core");
  lithe::python::BindErrors(core);
  lithe::python::BindHostValues(core);
  lithe::python::BindTracedValues(core);
  lithe::python::BindControlFlow(core);
  lithe::python::BindCalls(core);
  lithe::python::BindGenerated(module);
  lithe::python::BindModules(core);
  lithe::python::BindDatasets(core);
  lithe::python::BindPrograms(core);
  lithe::python::BindProcess(core);
}
