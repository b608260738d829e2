// What the code around and inside a body may do on the host, in any language.

#include <future>

#include "tests/tracer/harness.h"

namespace lithe {
namespace {

using namespace harness;  // NOLINT

class Host : public OnBackend {
 protected:
  const Signature vector_ = {TensorSpec("x", kFloat32, {None})};
};
LITHE_ON_BOTH_BACKENDS(Host);

TEST_P(Host, ErrorsNameAnyFileAndLine) {
  auto at = [](uint32_t line) {
    return Location::At(std::string("/training/{net}.py"), line);
  };
  EXPECT_TRUE(
      Fails(Trace(vector_, [&](Expr x) { return Concat({x, x}, 3, at(7)); }),
            {"{net}.py:7: Concat"}));
  const Function f =
      Traced(vector_, [&](Expr x) { return Reshape(Operand(x, at(12)), {2}); });
  EXPECT_TRUE(Fails(f.Call<Tensor>(F32({1, 2, 3})), {"{net}.py:12: Reshape"}));
}

TEST_P(Host, AnExceptionUndoesTheTraceAndComesOutAsItself) {
  int undone = 0;
  bool throws = true;
  const Function f = TraceOnCall(
      [&](Expr x) {
        OnTraceFailure([&] { ++undone; });
        const Scope scope("layer");
        return Cond(
            ReduceSum(x) > 0,
            [&] {
              const Expr y = x * 2;
              if (throws) throw std::domain_error("from the body");
              return y;
            },
            [&] { return x; });
      },
      Options());
  EXPECT_THROW(f.Call<Tensor>(F32({1})).IgnoreError(), std::domain_error);
  EXPECT_EQ(undone, 1);
  EXPECT_FALSE(TraceOk());
  EXPECT_EQ(f.trace_count(), 0);

  throws = false;
  EXPECT_TRUE(Gives(f, {F32({1})}, {F32({2})}));
  EXPECT_EQ(undone, 1);
}

TEST_P(Host, ABodyCannotGoOnAfterAnExceptionLeftABranch) {
  const auto traced = Trace(vector_, [](Expr x) {
    try {
      Cond(ReduceSum(x) > 0, [] { throw std::domain_error("halfway"); }, [] {});
    } catch (const std::domain_error&) {
    }
    return x;
  });
  EXPECT_TRUE(Fails(traced, {"Cond", "an exception left"}));
}

TEST_P(Host, OtherThreadsUseAFunctionWhileItsBodyRuns) {
  Function f;
  f = TraceOnCall(
      [&](Expr x) {
        if (x.dtype() == kFloat64) {
          std::async(std::launch::async, [&] {
            EXPECT_EQ(f.trace_count(), 1);
            EXPECT_TRUE(Gives(f, {F32({3})}, {F32({6})}));
            // A second new trace waits for this one, until it is cancelled.
            CancelToken token;
            token.Cancel();
            const CancelScope scope(token);
            EXPECT_TRUE(absl::IsCancelled(f.Call<Tensor>(I32({1})).status()));
          }).get();
        }
        return x + x;
      },
      Options());
  EXPECT_TRUE(Gives(f, {F32({1})}, {F32({2})}));
  EXPECT_TRUE(Gives(f, {F64({1})}, {F64({2})}));
  EXPECT_EQ(f.trace_count(), 2);
}

TEST_P(Host, ABodyCannotFreezeAVariable) {
  const Variable w("w", F32({1}));
  const Function bump = Traced({}, [&] { AssignAdd(w, 1); });
  auto trace = [&](auto effect) {
    return Trace(vector_, [&](Expr x) {
      effect();
      return x;
    });
  };
  EXPECT_TRUE(Fails(trace([&] { w.Read(); }), {Here(), "\"w\" is read"}));
  EXPECT_TRUE(Fails(trace([&] { ReadVariables({w}); }), {"\"w\" is read"}));
  EXPECT_TRUE(Fails(trace([&] { EXPECT_FALSE(w.Assign(F32({5})).ok()); }),
                    {"\"w\" is assigned", "Assign(variable, value)"}));
  EXPECT_TRUE(Fails(trace([&] { EXPECT_FALSE(bump.Call().ok()); }),
                    {"\"w\" is called on the host", "Apply"}));
  EXPECT_EQ(w.Read(), F32({1}));

  EXPECT_TRUE(trace([&] {
                const VariableCreationScope creation;
                const Variable copy("copy", w.Read());
              }).ok());
}

}  // namespace
}  // namespace lithe
