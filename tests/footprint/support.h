// What the tests of a call's memory share.

#ifndef LITHE_TESTS_FOOTPRINT_SUPPORT_H_
#define LITHE_TESTS_FOOTPRINT_SUPPORT_H_

#include <functional>

#include "runtime/call/fault_injection.h"
#include "runtime/values/variable_state.h"
#include "tests/tracer/harness.h"

namespace lithe::harness {

// Multiples of 1/8 in [-1, 1], whose short sums are exact.
inline Tensor Pattern(AnyShape shape, int seed = 0) {
  Tensor tensor = Must(Tensor::Uninitialized(kFloat32, shape));
  float* data = tensor.mutable_data<float>();
  for (int64_t i = 0, size = tensor.size(); i < size; ++i) {
    data[i] = static_cast<float>((i * 7 + i / 19 + seed) % 17 - 8) / 8;
  }
  return tensor;
}

// The results of a call that may hold at most `bytes`.
inline absl::StatusOr<std::vector<Value>> CallWithin(
    int64_t bytes, const Function& function,
    const std::vector<Value>& arguments) {
  EXPECT_TRUE(SetMemoryLimit(bytes).ok());
  auto results = function.Call<std::vector<Value>>(arguments);
  EXPECT_TRUE(SetMemoryLimit(0).ok());
  return results;
}

inline void ExpectClose(const std::vector<Value>& found,
                        const std::vector<Value>& wanted) {
  ASSERT_EQ(found.size(), wanted.size());
  for (size_t i = 0; i < found.size(); ++i) {
    EXPECT_TRUE(AreClose(found[i], wanted[i]))
        << "result " << i << " is " << found[i] << ", not " << wanted[i];
  }
}

// One step on two equal variables: compiled, and on the interpreter.
class TwinSteps {
 public:
  using In = const std::vector<Expr>&;
  using Body = std::function<std::vector<Expr>(const Variable&, In)>;

  TwinSteps(const Tensor& initial, const Signature& signature, const Body& body)
      : compiled_("table", initial),
        reference_("table", initial),
        step_(Must(Trace(signature, [&](In in) { return body(compiled_, in); },
                         {.backend = Backend::kJit}))),
        reference_step_(
            Must(Trace(signature, [&](In in) { return body(reference_, in); },
                       {.backend = Backend::kInterpreter}))) {}

  const Function& step() const { return step_; }
  const Variable& variable() const { return compiled_; }

  void ExpectAgreement(const std::vector<Value>& arguments,
                       int64_t limit = 0) const {
    ExpectClose(Must(CallWithin(limit, step_, arguments)),
                Must(CallWithin(0, reference_step_, arguments)));
    EXPECT_TRUE(AreClose(compiled_.Read(), reference_.Read()));
  }

  // The call has no room for an index of the rows, and stages no second buffer.
  void ExpectInPlace(const std::vector<Value>& arguments) const {
    ExpectAgreement(arguments, compiled_.size() / 2);
    EXPECT_EQ(internal::VariableState::Of(compiled_).spare.data(), nullptr);
  }

  // Fails the call at each of its allocations and checks in turn.
  void ExpectFailuresChangeNothing(const std::vector<Value>& arguments) const {
    const Tensor before = compiled_.Read();
    int64_t nth = 1;
    for (; core::InjectFailure(nth), !step_.Call(arguments).ok(); ++nth) {
      ASSERT_FALSE(core::InjectedFailureIsPending());
      ASSERT_TRUE(compiled_.Read() == before) << "after failure " << nth;
    }
    core::InjectFailure(0);
    EXPECT_GT(nth, 2);
    EXPECT_TRUE(reference_step_.Call(arguments).ok());
    EXPECT_TRUE(AreClose(compiled_.Read(), reference_.Read()));
  }

 private:
  Variable compiled_;
  Variable reference_;
  Function step_;
  Function reference_step_;
};

}  // namespace lithe::harness

#endif  // LITHE_TESTS_FOOTPRINT_SUPPORT_H_
