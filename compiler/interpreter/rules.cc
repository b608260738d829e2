#include "compiler/interpreter/rules.h"

namespace lithe::interpreter {

const RuleTable::Rule* RuleTable::Find(mlir::OperationName op) {
  // Never destroyed, since a call may outlast main.
  static const RuleTable* const kTable = [] {
    auto* table = new RuleTable;
#define LITHE_FILE(name, Name) Add##Name##Ops(*table);
#include "interpreter_ops.inc"
#undef LITHE_FILE
    return table;
  }();
  auto found = kTable->rules_.find(op.getTypeID());
  return found == kTable->rules_.end() ? nullptr : &found->second;
}

}  // namespace lithe::interpreter
