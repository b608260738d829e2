#ifndef LITHE_TESTS_CONFORMANCE_WEIGHTS_H_
#define LITHE_TESTS_CONFORMANCE_WEIGHTS_H_

#include "lithe/module.h"
#include "tests/conformance/registry.h"

namespace lithe::conformance {

// Lists the variables of `module`, which has been called, in `outcome`.
inline Outcome WithWeights(Outcome outcome, const nn::Module& module) {
  for (const Variable& variable : module.variables()) {
    outcome.weights.emplace(variable.name(), variable);
  }
  return outcome;
}

}  // namespace lithe::conformance

#endif  // LITHE_TESTS_CONFORMANCE_WEIGHTS_H_
