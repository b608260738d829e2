// The variables that a module or an optimiser makes while it is traced.

#ifndef LITHE_TRAINING_VARIABLE_STORE_H_
#define LITHE_TRAINING_VARIABLE_STORE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lithe/checkpoint.h"
#include "lithe/expr.h"
#include "lithe/initializers.h"
#include "lithe/variable.h"

namespace lithe::internal {

// A trace that fails takes back what it did here, since its shapes may have
// been the mistake.
class VariableStore : public std::enable_shared_from_this<VariableStore> {
 public:
  struct Entry {
    Variable variable;
    // Whether it is trainable when its module is not frozen.
    bool is_weight;
    // Tells two users of one name apart.
    int64_t owner;
  };

  const std::vector<Entry>& entries() const { return entries_; }
  const Entry* Find(std::string_view name) const;

  // Makes a variable from its restored value, or else by `initializer`. Gives
  // nothing if that fails the trace.
  std::optional<Variable> Make(const std::string& name,
                               const init::Request& request,
                               const init::Initializer& initializer,
                               bool is_weight, int64_t owner, Location loc);

  // States that every variable exists. Restored values that are left over fail
  // the trace.
  void Finish();

  // Lists the variables. If `may_grow`, and Finish() has not come, a restore
  // may also leave values for those under `path` that are not made yet.
  void ListState(StateList& state, std::string_view path, bool may_grow,
                 bool nested);

 private:
  void UndoOnFailure();

  std::vector<Entry> entries_;
  DeferredValues restored_;
  bool finished_ = false;
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_VARIABLE_STORE_H_
