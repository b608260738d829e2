// What a model remembers of how it has been trained and called.

#ifndef LITHE_TRAINING_FIT_MEMORY_H_
#define LITHE_TRAINING_FIT_MEMORY_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lithe/module.h"
#include "training/variable_store.h"

namespace lithe::internal {

struct FitMemory {
  static FitMemory& Of(const nn::Module& module) { return *module.fit_memory_; }

  static VariableStore& StoreOf(const nn::Module& module) {
    return *module.store_;
  }

  // The variable that `module` has made under `name`, or null.
  static const VariableStore::Entry* EntryOf(nn::Module& module,
                                             std::string_view name) {
    return module.Holder().store_->Find(module.PathOf(name));
  }
  static const nn::Module* ParentOf(const nn::Module& module) {
    return module.parent_;
  }

  // What `module` and all below it have made.
  static std::vector<VariableStore::Entry> Entries(const nn::Module& module);
  // The variables that are not weights, of `module` and all below it.
  static std::vector<Variable> CarriedState(const nn::Module& module);
  // The `guests` of `module` and all below it, but for those that it shares.
  static std::vector<Variable> AllGuests(const nn::Module& module);

  // Saves the inputs, if there are several, as the note `name`. A restore
  // forgets the rest, which describes the weights that it replaces.
  void ListState(StateList& state, const std::string& name);

  // The fields that the model took, in order.
  std::vector<std::string> inputs = {};
  // The passes over data so far. The next has an order of its own.
  int64_t passes = 0;
  // The data that a validation_fraction last split, and how.
  std::string split_data = {};
  std::string split = {};
  // The variables of the layers that the module calls, but that have another
  // root.
  std::vector<Variable> guests = {};
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_MEMORY_H_
