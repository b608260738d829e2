// Calling a library that `lithe compile` made, from C++ and with no compiler.
//
//   #include "tagger.h"
//   LITHE_ASSIGN_OR_RETURN(Instance tagger, Instance::Create(tagger_library));
//   LITHE_ASSIGN_OR_RETURN(std::vector<Value> loss, tagger.Call("step",
//   batch));

#ifndef LITHE_LIBRARY_H_
#define LITHE_LIBRARY_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/checkpoint.h"
#include "lithe/spec.h"
#include "lithe/value.h"
#include "lithe/variable.h"

extern "C" {
struct lithe_library;  // NOLINT: a C name.
}

namespace lithe {
namespace internal {
struct ExportedState;
struct InstanceCode;
}  // namespace internal

// The variables that the functions of one export share, and its extras: state
// such as a vocabulary, which no function uses. A checkpoint holds both, under
// the names that they had in the exporting program. Copies share the state.
class ProgramState : public Stateful {
 public:
  const std::vector<Variable>& variables() const;
  absl::StatusOr<Variable> GetVariable(std::string_view name) const;

  // Restarts every random stream, as Module::set_seed does.
  void Seed(uint64_t seed) const;

  // Fills in `parts` from the extras:
  //   state.ReadExtras(Checkpoint().Add("words", vocabulary))
  absl::Status ReadExtras(Checkpoint parts) const;

  void ListState(StateList& state) override;

 protected:
  explicit ProgramState(std::shared_ptr<internal::ExportedState> state)
      : state_(std::move(state)) {}

 private:
  friend internal::ExportedState;

  std::shared_ptr<internal::ExportedState> state_;
};

struct InstanceOptions {
  // A checkpoint to start from, as a file or in memory. A library that was
  // compiled with separate weights needs one.
  std::string weights_path = {};
  std::string_view weights = {};
};

// A library's functions with a set of variables of their own. It is a cheap
// handle, for any number of threads.
class Instance : public ProgramState {
 public:
  // Picks the best of the library's targets that this CPU can run, or fails.
  static absl::StatusOr<Instance> Create(const lithe_library& library,
                                         const InstanceOptions& options = {});

  // The target that was picked, such as "x86-64-v3".
  const char* target() const;

  std::vector<std::string> function_names() const;
  absl::StatusOr<Signature> signature(std::string_view function) const;

  // Runs one transaction: after an error no variable has changed.
  absl::StatusOr<std::vector<Value>> Call(
      std::string_view function, const std::vector<Value>& arguments) const;
  // Takes each argument from the field of its name.
  absl::StatusOr<std::vector<Value>> Call(std::string_view function,
                                          const Fields& arguments) const;

 private:
  friend internal::InstanceCode;

  Instance(std::shared_ptr<internal::ExportedState> state,
           std::shared_ptr<const internal::InstanceCode> code)
      : ProgramState(std::move(state)), code_(std::move(code)) {}

  std::shared_ptr<const internal::InstanceCode> code_;
};

}  // namespace lithe

#endif  // LITHE_LIBRARY_H_
