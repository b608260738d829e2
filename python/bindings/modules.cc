#include "python/bindings/modules.h"

#include "python/bindings/boxed.h"
#include "python/bindings/objects.h"
#include "training/weights.h"

namespace lithe::python {

using internal::Weights;
using Object = nb::handle;

void BindModules(nb::module_& core) {
  Def(core, "held_variables", [](Object module) {
    nb::list all;
    for (const auto& held : Check(Weights::List(Unwrap<nn::Module>(module)))) {
      all.append(nb::make_tuple(TextToPython(held.name),
                                ToPython(held.variable), held.is_weight,
                                held.shared, held.fan_in, held.maker));
    }
    return all;
  });
  Def(core, "hold_variable",
      [](Object module, Object name, Object variable, bool is_weight,
         bool shared, int64_t fan_in, size_t maker) {
        Weights::Hold(Unwrap<nn::Module>(module),
                      {nb::cast<std::string>(name), From<Variable>(variable),
                       is_weight, shared, fan_in, maker});
      });
  Def(core, "generator_states", [](Object module) {
    return Weights::GeneratorStates(Unwrap<nn::Module>(module));
  });
  Def(core, "set_own_options",
      [](Object module, bool trainable, uint64_t seed) {
        Weights::SetOwnOptions(Unwrap<nn::Module>(module), trainable, seed);
      });
}

}  // namespace lithe::python
