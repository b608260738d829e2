#include "runtime/executable/executable.h"

#include "lithe/status_macros.h"
#include "runtime/executable/transaction.h"
#include "runtime/values/errors.h"
#include "runtime/values/sink_scope.h"

namespace lithe::core {
namespace {

// This thread's transaction, while no call is using it. A plain pointer needs
// no guard on each use, and stays readable while the thread is being torn down.
thread_local Transaction* idle_transaction = nullptr;

// Lends out the thread's transaction, or a new one to a nested call.
class Lease {
 public:
  Lease() : transaction_(std::exchange(idle_transaction, nullptr)) {
    if (transaction_ == nullptr) transaction_ = NewTransaction();
    transaction_->arguments().clear();
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { delete std::exchange(idle_transaction, transaction_); }

  Transaction* operator->() const { return transaction_; }

 private:
  [[gnu::noinline]] static Transaction* NewTransaction() {
    thread_local struct Reaper {
      ~Reaper() { delete std::exchange(idle_transaction, nullptr); }
    } reaper;
    return new Transaction;
  }

  Transaction* transaction_;
};

absl::Status CheckInterface(const Interface& interface) {
  LITHE_RETURN_IF_ERROR(Validate(interface.signature));
  std::vector<int64_t> ids;
  for (const VariableUse& use : interface.variables) {
    ids.push_back(use.variable.id());
  }
  std::ranges::sort(ids);
  if (std::ranges::adjacent_find(ids) != ids.end()) {
    return internal::Invalid("a function must list each variable once");
  }
  return absl::OkStatus();
}

}  // namespace

struct Executable::State : Callee {
  using Callee::Callee;
};

int LeafCount(const Spec& spec) {
  if (spec.kind() == Spec::Kind::kTensorArray) return 2;
  return 2 * spec.ragged_rank() + 1;
}

absl::StatusOr<Executable> Executable::Create(Interface interface, Entry* entry,
                                              std::shared_ptr<void> memory) {
  if (entry == nullptr) return internal::Invalid("the entry is null");
  LITHE_RETURN_IF_ERROR(CheckInterface(interface));
  auto state = std::make_shared<State>(std::move(interface));
  state->entry = entry;
  state->memory = std::move(memory);
  return Executable(std::move(state));
}

absl::StatusOr<Executable> Executable::Create(
    Interface interface, std::shared_ptr<const Interpreter> interpreter) {
  if (!interpreter) return internal::Invalid("the interpreter is null");
  LITHE_RETURN_IF_ERROR(CheckInterface(interface));
  auto state = std::make_shared<State>(std::move(interface));
  state->interpreter = std::move(interpreter);
  return Executable(std::move(state));
}

const Interface& Executable::interface() const { return state_->interface; }

absl::Status Executable::Call(absl::Span<const Value> arguments,
                              absl::Span<Value> results) const {
  if (print_sink_status != nullptr) return CheckOutsidePrintSink();
  Lease transaction;
  for (const Value& each : arguments) transaction->arguments().push_back(&each);
  return transaction->Run(*state_, nullptr, results);
}

absl::Status Executable::Call(const Fields& arguments,
                              absl::Span<Value> results) const {
  if (print_sink_status != nullptr) return CheckOutsidePrintSink();
  Lease transaction;
  for (const Spec& spec : state_->interface.signature) {
    transaction->arguments().push_back(
        spec.name().empty() ? nullptr : arguments.Find(spec.name()));
  }
  return transaction->Run(*state_, &arguments, results);
}

absl::Status Executable::Match(absl::Span<const Value> arguments) const {
  Lease transaction;
  for (const Value& each : arguments) transaction->arguments().push_back(&each);
  return transaction->Match(*state_, nullptr);
}

}  // namespace lithe::core
