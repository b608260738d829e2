#include "compiler/interpreter/rules.h"

#include "runtime/system/fork.h"

namespace lithe::interpreter {

const RuleTable::Rule* RuleTable::Find(mlir::OperationName op) {
  // Never destroyed, since a call may outlast main.
  static constinit std::atomic<RuleTable*> shared = nullptr;
  const RuleTable& all = core::MadeOnce(shared, [] {
    auto* table = new RuleTable;
#define LITHE_FILE(name, Name) Add##Name##Ops(*table);
#include "interpreter_ops.inc"
#undef LITHE_FILE
    return table;
  });
  auto found = all.rules_.find(op.getTypeID());
  return found == all.rules_.end() ? nullptr : &found->second;
}

}  // namespace lithe::interpreter
