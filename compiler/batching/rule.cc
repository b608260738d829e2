#include "compiler/batching/rule.h"

#include "runtime/system/fork.h"

namespace lithe::batching {

const RuleTable::Rule* RuleTable::Find(mlir::OperationName op) {
  // Never destroyed, since a compilation may outlast main.
  static constinit std::atomic<RuleTable*> shared = nullptr;
  const RuleTable& all = core::MadeOnce(shared, [] {
    auto* table = new RuleTable;
#define LITHE_FILE(name, Name) Add##Name##Rules(*table);
#include "batching_rules.inc"
#undef LITHE_FILE
    return table;
  });
  auto found = all.rules_.find(op.getTypeID());
  return found == all.rules_.end() ? nullptr : &found->second;
}

}  // namespace lithe::batching
