// What a model remembers of the fits that trained it.

#ifndef LITHE_TRAINING_FIT_MEMORY_H_
#define LITHE_TRAINING_FIT_MEMORY_H_

#include <cstdint>
#include <string>
#include <vector>

#include "lithe/module.h"

namespace lithe::internal {

struct FitMemory {
  static FitMemory& Of(nn::Module& module) { return *module.fit_memory_; }

  // Saves the inputs as the note `name`. A restore forgets the rest, which
  // describes the weights that it replaces.
  void ListState(StateList& state, const std::string& name);

  // The fields that the model took, in order, if there were several.
  std::vector<std::string> inputs = {};
  // The passes over data so far. The next has an order of its own.
  int64_t passes = 0;
  // The data that a validation_fraction last split, and how.
  std::string split_data = {};
  std::string split = {};
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_MEMORY_H_
