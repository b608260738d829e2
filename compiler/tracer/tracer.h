// The state of one trace in progress.

#ifndef LITHE_COMPILER_TRACER_TRACER_H_
#define LITHE_COMPILER_TRACER_TRACER_H_

#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "compiler/tracer/op_context.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringMap.h"
#include "runtime/executable/executable.h"
#include "runtime/values/variable_observer.h"

namespace lithe::internal {

// "model.cc:41".
std::string Describe(Location location);

// While it lives it is this thread's current trace, which appends to `body`.
class Tracer {
 public:
  struct Symbol {
    // Completes "n is ...".
    std::string meaning;
    int64_t region;
    // If not empty, why the symbol may never be checked equal to another size.
    std::string unmatchable;
    // Whether it is compared with another size at run time.
    bool matched = false;
  };

  // Collects the ops of a branch or a loop body in a block of its own. The
  // user's ops in it are their own, not parts of `op`.
  class Region {
   public:
    explicit Region(OpContext& op);
    ~Region();
    Region(const Region&) = delete;
    Region& operator=(const Region&) = delete;

    mlir::Block* block() const { return block_; }
    // Goes back to the enclosing block.
    void Close();
    // Ends the closed block with a yield, and gives it to an op.
    void MoveTo(mlir::Region& region, mlir::ValueRange yielded);

   private:
    Tracer& tracer_;
    mlir::Block* block_;
    mlir::Block* enclosing_;
    const OpContext* suspended_;
    const OpContext& op_;
    const int exceptions_ = std::uncaught_exceptions();
  };

  Tracer(mlir::Block* body, Mode mode, Location location);
  ~Tracer();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  static Tracer* Current();

  // Unique in the process, and never 0.
  uint64_t id() const { return id_; }
  ir::Emitter& emitter() { return emitter_; }

  // The first error.
  const absl::Status& status() const { return status_; }
  void Fail(const std::string& message);
  void Warn(const std::string& message);
  const std::vector<std::string>& warnings() const { return warnings_; }

  void OnFailure(std::function<void()> undo) { undos_.push_back(undo); }

  // The outermost op in progress, or null.
  const OpContext* active_op() const { return active_op_; }
  void set_active_op(const OpContext* op) { active_op_ = op; }

  void PushScope(std::string_view name, Location caller);
  void PopScope() { scopes_.pop_back(); }
  const std::string& scope_path() const { return scopes_.back().path; }
  // `location`, or if that is inside Lithe, the nearest line of the user's.
  Location Blame(Location location) const;
  // A note for each call of an open scope that is not at `blamed` itself.
  std::string NoteCallers(Location blamed) const;

  Mode mode() const { return mode_; }
  void set_mode(Mode mode) { mode_ = mode; }
  Precision precision() const { return precision_; }
  void set_precision(Precision precision) { precision_ = precision; }

  int64_t region() const { return open_regions_.back(); }
  bool IsOpen(int64_t region) const;

  // Counts one of the user's ops, and fails it if it is past a limit.
  void Admit(OpContext& op);

  // Belongs to the current region. `stem` is any text.
  ir::Size FreshSymbol(std::string_view stem, std::string meaning);
  Symbol* FindSymbol(llvm::StringRef name);
  // Whether all of its symbols belong to open regions.
  bool InScope(const ir::Size& size);
  // Whether any belongs to the current region.
  bool IsLocal(const ir::Size& size);

  // Notes that a handle holds `value`, and says whether it is the first.
  bool Hold(mlir::Value value) { return held_.insert(value).second; }

  // The variable's number in this function.
  int64_t UseVariable(const Variable& variable);
  // Makes the function stale once the variable's flag is not `trainable`.
  void RelyOnTrainable(const Variable& variable, bool trainable);
  std::vector<core::VariableUse>& variables() { return variables_; }
  // Whether the trace may have been shaped by which variables are frozen.
  bool trains() const { return trains_; }
  void set_trains() { trains_ = true; }

 private:
  struct OpenScope {
    std::string path;
    Location caller;
  };

  int64_t NumberOf(const Variable& variable);

  const uint64_t id_;
  Tracer* const enclosing_;
  const int exceptions_ = std::uncaught_exceptions();
  ir::Emitter emitter_;
  // Owns the blocks that no op has yet.
  mlir::Region unfinished_;
  absl::Status status_;
  std::vector<std::string> warnings_;
  std::vector<std::function<void()>> undos_;
  const OpContext* active_op_ = nullptr;
  std::vector<OpenScope> scopes_;
  Mode mode_;
  Precision precision_ = Precision::kUnspecified;
  std::vector<int64_t> open_regions_ = {0};
  int64_t region_count_ = 1;
  llvm::StringMap<Symbol> symbols_;
  llvm::DenseSet<mlir::Value> held_;
  std::vector<core::VariableUse> variables_;
  llvm::DenseMap<int64_t, int64_t> variable_numbers_;  // By Variable::id().
  bool trains_;
  int64_t op_count_ = 0;
};

ir::TensorType VariableType(const Variable& variable,
                            mlir::MLIRContext* context);

// Fails the current trace, if any, outside a VariableCreationScope.
core::VariableObserver RefuseHostAccess;
// The same for a call on the host of a function that uses variables.
absl::Status RefuseHostCall(const core::Interface& callee);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_TRACER_H_
