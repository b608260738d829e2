// How each op is batched.

#ifndef LITHE_COMPILER_BATCHING_RULE_H_
#define LITHE_COMPILER_BATCHING_RULE_H_

#include <functional>

#include "compiler/batching/batcher.h"

namespace lithe::batching {

class RuleTable {
 public:
  using Rule = std::function<bool(mlir::Operation*, Batcher&)>;

  // Null for an op that has neither a rule nor says that it runs as a loop.
  static const Rule* Find(mlir::OperationName op);

  // `rule` is called for an op that depends on the row. It sets every result
  // and returns true, or declines, and the op then runs in a loop over rows. It
  // should decline before it asks for a value, which ends the loop that makes
  // that value.
  template <typename Op>
  void Add(bool (*rule)(Op, Batcher&)) {
    rules_[mlir::TypeID::get<Op>()] = [rule](mlir::Operation* op, Batcher& b) {
      return rule(mlir::cast<Op>(op), b);
    };
  }
  // One rule for several ops.
  template <typename... Ops>
  void AddForAll(bool (*rule)(mlir::Operation*, Batcher&)) {
    ((rules_[mlir::TypeID::get<Ops>()] = rule), ...);
  }
  // These have no batched form.
  template <typename... Ops>
  void RunAsLoop() {
    AddForAll<Ops...>([](mlir::Operation*, Batcher&) { return false; });
  }

 private:
  llvm::DenseMap<mlir::TypeID, Rule> rules_;
};

// Each file NAME_rules.cc of this folder defines AddNameRules.
#define LITHE_FILE(name, Name) void Add##Name##Rules(RuleTable& rules);
#include "batching_rules.inc"
#undef LITHE_FILE

}  // namespace lithe::batching

#endif  // LITHE_COMPILER_BATCHING_RULE_H_
