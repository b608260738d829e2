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

struct LoraState;

// `name`, which is under the path `from`, as it would be under `to`.
std::string Rebased(std::string_view name, std::string_view from,
                    std::string_view to);

// A trace that fails takes back what it did here, since its shapes may have
// been the mistake.
class VariableStore : public std::enable_shared_from_this<VariableStore> {
 public:
  struct Entry {
    Variable variable;
    // Whether it is trainable when its module is not frozen.
    bool is_weight = true;
    // Tells two users of one name apart.
    int64_t owner = 0;
    // The variable's own, unless it is shared.
    std::string name = {};
    // Whether another entry, here or elsewhere, names the variable.
    bool shared = false;
    // As its initialiser was told.
    int64_t fan_in = 0;
  };

  const std::vector<Entry>& entries() const { return entries_; }
  const Entry* Find(std::string_view name) const;

  // Makes a variable from its restored value, or else by `initializer`. Gives
  // nothing if that fails the trace.
  std::optional<Variable> Make(const std::string& name,
                               const init::Request& request,
                               const init::Initializer& initializer,
                               bool is_weight, int64_t owner, Location loc);

  // For a variable that was made elsewhere.
  void Add(Entry entry) { entries_.push_back(std::move(entry)); }
  void Remove(std::string_view name);
  // Gives `name` to the variable of `owner` whose name ends in "/`leaf`".
  void Rename(int64_t owner, std::string_view leaf, const std::string& name);
  // Follows the owner from one path to another.
  void Move(std::string_view from, std::string_view to);

  // Whether a restore has left values for variables that are not made yet.
  bool has_waiting_values() const { return !restored_.empty(); }

  // States that every variable exists. Restored values that are left over fail
  // the trace.
  void Finish();

  // Lists the variables. If `may_grow`, and Finish() has not come, a restore
  // may also leave values for those under `path` that are not made yet. Shared
  // ones are left out, and `listed_path` stands for `path` in the checkpoint.
  void ListState(StateList& state, std::string_view path, bool may_grow,
                 bool nested, std::optional<std::string_view> listed_path = {});

  // Those that change the weights of this store's module and of all below it.
  std::vector<std::weak_ptr<const LoraState>> adapters;

 private:
  void UndoOnFailure();

  std::vector<Entry> entries_;
  DeferredValues restored_;
  // The owner's path, and the one that it has in `restored_`.
  std::string path_;
  std::string restored_path_;
  bool finished_ = false;
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_VARIABLE_STORE_H_
