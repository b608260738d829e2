// Runs a scenario by JIT, on the interpreter and as a compiled library.

#ifndef LITHE_TESTS_SCENARIOS_SCENARIO_H_
#define LITHE_TESTS_SCENARIOS_SCENARIO_H_

#include "tests/conformance/ahead_of_time.h"
#include "tests/tracer/harness.h"

namespace lithe::harness {

enum class Form { kJit, kInterpreter, kAheadOfTime };

// A traced function, or the library made from it, called as a Function is.
class Program {
 public:
  Program(const Function& function, Form form) : function_(function) {
    if (form == Form::kAheadOfTime) {
      library_ = Must(conformance::CompileAheadOfTime(function));
    }
  }

  template <typename... Results, typename... Arguments>
  auto Call(const Arguments&... arguments) const {
    if (!library_) return function_.Call<Results...>(arguments...);
    const auto& held = internal::HoldArguments(arguments...);
    absl::StatusOr<std::vector<Value>> all =
        library_({held.begin(), held.end()});
    if constexpr (sizeof...(Results) == 0) {
      return absl::Status(all.status());
    } else if constexpr ((std::same_as<Results, std::vector<Value>> && ...)) {
      return all;
    } else {
      std::array<Value, sizeof...(Results)> results;
      for (size_t i = 0; all.ok() && i < results.size(); ++i) {
        results[i] = all->at(i);
      }
      return internal::TakeResults<Results...>(all.status(), results);
    }
  }

  const Function& function() const { return function_; }
  int64_t compile_count() const {
    return function_.compile_count() + (library_ ? 1 : 0);
  }

 private:
  Function function_;
  conformance::Caller library_;
};

class Scenario : public testing::TestWithParam<Form> {
 protected:
  Backend backend() const {
    return GetParam() == Form::kInterpreter ? Backend::kInterpreter
                                            : Backend::kJit;
  }

  template <typename Body>
  Program Traced(const Signature& signature, Body body) const {
    return {Must(Trace(signature, body,
                       {.mode = Mode::kTraining, .backend = backend()})),
            GetParam()};
  }
};

inline std::string FormName(const testing::TestParamInfo<Form>& form) {
  if (form.param == Form::kAheadOfTime) return "AheadOfTime";
  return form.param == Form::kJit ? "Jit" : "Interpreter";
}

}  // namespace lithe::harness

#define LITHE_IN_EVERY_FORM(Suite)                                         \
  INSTANTIATE_TEST_SUITE_P(                                                \
      , Suite,                                                             \
      testing::Values(Form::kJit, Form::kInterpreter, Form::kAheadOfTime), \
      FormName)

#endif  // LITHE_TESTS_SCENARIOS_SCENARIO_H_
