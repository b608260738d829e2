#include "compiler/tracer/tracer.h"

#include <atomic>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "compiler/tracer/limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

namespace lithe::internal {
namespace {

thread_local Tracer* current_tracer = nullptr;

uint64_t NextTraceId() {
  static std::atomic<uint64_t> count = 0;
  return ++count;
}

// Whether a line is one of Lithe's own, or unknown.
bool IsInsideLithe(Location location) {
  llvm::StringRef top = Location::current().file_name();
  top.consume_back("compiler/tracer/tracer.cc");
  llvm::StringRef file = location.file_name();
  if (location.line() == 0) return true;
  if (!file.ends_with(".cc") && !file.ends_with(".h")) return false;
  return file.contains("include/lithe/") ||
         (file.consume_front(top) &&
          (file.starts_with("compiler/") || file.starts_with("training/")));
}

// An identifier that the size parser cannot take for anything but a symbol.
std::string ToIdentifier(std::string_view text) {
  std::string name(text);
  std::ranges::replace_if(name, [](char c) { return !llvm::isAlnum(c); }, '_');
  if (name.empty() || !llvm::isAlpha(name[0])) name.insert(0, "n");
  if (name == "min" || name == "max" || name == "floordiv") name += "_";
  return name;
}

}  // namespace

std::string Describe(Location location) {
  return llvm::sys::path::filename(location.file_name()).str() + ":" +
         std::to_string(location.line());
}

Tracer::Region::Region(OpContext& op)
    : tracer_(op.tracer()),
      block_(&tracer_.unfinished_.emplaceBlock()),
      enclosing_(tracer_.emitter_.getInsertionBlock()),
      suspended_(tracer_.active_op_),
      op_(op) {
  tracer_.emitter_.setInsertionPointToEnd(block_);
  tracer_.open_regions_.push_back(tracer_.region_count_++);
  if (op.outermost_) tracer_.active_op_ = nullptr;
}

Tracer::Region::~Region() {
  // The op is half built, so a body that catches the exception cannot go on.
  if (std::uncaught_exceptions() > exceptions_) {
    tracer_.Fail(op_.Prefix() +
                 "an exception left this branch or loop body; catch it inside "
                 "the body, or let it end the trace");
  }
  Close();
}

void Tracer::Region::Close() {
  if (enclosing_ == nullptr) return;
  tracer_.emitter_.setInsertionPointToEnd(std::exchange(enclosing_, nullptr));
  tracer_.open_regions_.pop_back();
  tracer_.active_op_ = suspended_;
}

void Tracer::Region::MoveTo(mlir::Region& region, mlir::ValueRange yielded) {
  block_->moveBefore(&region, region.end());
  mlir::OpBuilder builder = mlir::OpBuilder::atBlockEnd(block_);
  ir::YieldOp::create(builder, region.getLoc(), yielded);
}

Tracer::Tracer(mlir::Block* body, Mode mode, Location location)
    : id_(NextTraceId()),
      enclosing_(std::exchange(current_tracer, this)),
      emitter_(body->getParentOp()->getLoc(), body, body->end()),
      scopes_({{"", location}}),
      mode_(mode),
      trains_(mode == Mode::kTraining) {
  core::SetVariableObserver(RefuseHostAccess);
}

Tracer::~Tracer() {
  current_tracer = enclosing_;
  if (status_.ok() && std::uncaught_exceptions() == exceptions_) return;
  for (const std::function<void()>& undo : llvm::reverse(undos_)) undo();
}

Tracer* Tracer::Current() { return current_tracer; }

void Tracer::Fail(const std::string& message) {
  status_.Update(absl::InvalidArgumentError(message));
}

void Tracer::Warn(const std::string& message) {
  if (llvm::is_contained(warnings_, message)) return;
  warnings_.push_back(message);
  std::fprintf(stderr, "warning: %s\n", message.c_str());
}

void Tracer::PushScope(std::string_view name, Location caller) {
  std::string path = scope_path();
  if (name.starts_with('/')) {
    path = name.substr(1);
  } else if (!name.empty()) {
    path.append(path.empty() ? "" : "/").append(name);
  }
  scopes_.push_back({std::move(path), Blame(caller)});
}

Location Tracer::Blame(Location location) const {
  return IsInsideLithe(location) ? scopes_.back().caller : location;
}

std::string Tracer::NoteCallers(Location blamed) const {
  std::string notes;
  std::string last = Describe(blamed);
  for (const OpenScope& scope : llvm::reverse(llvm::drop_begin(scopes_))) {
    const std::string caller = Describe(scope.caller);
    if (std::exchange(last, caller) == caller) continue;
    notes += "\n  note: " + (scope.path.empty() ? "the model" : scope.path) +
             " is called from " + caller;
  }
  return notes;
}

bool Tracer::IsOpen(int64_t region) const {
  return llvm::is_contained(open_regions_, region);
}

void Tracer::Admit(OpContext& op) {
  if (std::ssize(open_regions_) - 1 > kMaxNesting) {
    op.Fail(absl::StrCat("branches and loops are nested more than ",
                         kMaxNesting,
                         " deep. Both sides of a Cond are traced, so it cannot "
                         "end a recursion; use While"));
  } else if (++op_count_ > kMaxOps) {
    op.Fail(absl::StrCat("the function has more than ", kMaxOps,
                         " ops. A C++ loop is traced once for each trip; use "
                         "While or Scan"));
  }
}

ir::Size Tracer::FreshSymbol(std::string_view stem, std::string meaning) {
  const std::string base = ToIdentifier(stem);
  std::string name = base;
  for (int suffix = 2; symbols_.contains(name); ++suffix) {
    name = base + "_" + std::to_string(suffix);
  }
  symbols_[name] = {.meaning = std::move(meaning), .region = region()};
  return ir::Size::Symbol(name);
}

Tracer::Symbol* Tracer::FindSymbol(llvm::StringRef name) {
  auto found = symbols_.find(name);
  return found == symbols_.end() ? nullptr : &found->second;
}

bool Tracer::InScope(const ir::Size& size) {
  bool all = true;
  size.ForEachSymbol([&](llvm::StringRef name) {
    const Symbol* symbol = FindSymbol(name);
    all &= symbol != nullptr && IsOpen(symbol->region);
  });
  return all;
}

bool Tracer::IsLocal(const ir::Size& size) {
  bool any = false;
  size.ForEachSymbol([&](llvm::StringRef name) {
    const Symbol* symbol = FindSymbol(name);
    any |= symbol != nullptr && symbol->region == region();
  });
  return any;
}

int64_t Tracer::NumberOf(const Variable& variable) {
  auto [entry, is_new] =
      variable_numbers_.try_emplace(variable.id(), variables_.size());
  if (is_new) variables_.push_back({.variable = variable, .read = false});
  return entry->second;
}

int64_t Tracer::UseVariable(const Variable& variable) {
  const int64_t number = NumberOf(variable);
  variables_[number].read = true;
  return number;
}

void Tracer::RelyOnTrainable(const Variable& variable, bool trainable) {
  const int64_t number = NumberOf(variable);
  variables_[number].trainable = trainable;
}

}  // namespace lithe::internal
