// Users' own ops, by JIT, on the interpreter and through exports.

#include "lithe/export.h"
#include "tests/numerics/own_exp.h"
#include "tests/numerics/support.h"

extern "C" lithe_op_function ExpInC;  // NOLINT: a function.

namespace lithe::harness {
namespace {

class OwnOp : public OpTest {
  void SetUp() override {
    ASSERT_TRUE(RegisterCustomOp("ExpInC", ExpInC).ok());
  }
};
LITHE_ON_BOTH_BACKENDS(OwnOp);

Expr WithoutGradient(const Expr& x, const CustomOpOptions& options = {}) {
  return CustomOp("ExpInC", {x}, {{x.dtype(), x.shape()}, {kInt64}},
                  options)[0];
}

int CountInputs(const lithe_op_call* call) {
  *static_cast<int64_t*>(call->outputs[0].data) = call->input_count;
  return 0;
}

TEST_P(OwnOp, FillsOutputsThatStartAsZeros) {
  EXPECT_EQ(Show({F64({{0, 0, 0}, {0, 0, 0}})}, FORMULA(OwnExp(x)[1])), "6");
  EXPECT_EQ(Show({F64({0, -INFINITY})}, FORMULA(OwnExp(x)[0] + 1)), "[2, 1]");
  EXPECT_EQ(Show({Noise({0, 2})}, FORMULA(OwnExp(x)[1])), "0");
  EXPECT_EQ(
      Show({Rows({{1, 2}, {}, {3}})},
           FORMULA(Map(
               x, [](Expr row) { return OwnExp(Cast(row, kFloat64))[1]; }))),
      "[2, 0, 1]");
}

TEST_P(OwnOp, HasTwoDerivativesThroughItsOutputsOrItself) {
  ExpectDerivatives({Noise({2, 3})}, FORMULA(OwnExp(x)[0]));
  CustomOpOptions again;
  again.gradient = [&](auto& inputs, auto&, auto& cotangents) {
    return std::vector{WithoutGradient(inputs[0], again) * cotangents[0]};
  };
  ExpectDerivatives({Noise({3})}, FORMULA(WithoutGradient(x, again)));
}

TEST_P(OwnOp, WithNoGradientRefusesOne) {
  EXPECT_TRUE(
      Refuses({F64({0})}, FORMULA(Gradient(WithoutGradient(x), x)),
              {"custom_op_test.cc:", "ExpInC: a gradient", "`gradient`"}));
  EXPECT_EQ(Show({F64({0})},
                 FORMULA(Gradient(WithoutGradient(StopGradient(x)) * x, x))),
            "[1]");
}

TEST_P(OwnOp, AFailureChangesNothing) {
  const Variable total("total", F64(0));
  const Function add = Traced({TensorSpec(kFloat64, {None})}, [&](Expr x) {
    AssignAdd(total, 1);
    return OwnExp(x)[0];
  });
  EXPECT_TRUE(Fails(add.Call<Tensor>(F64({0, 200})),
                    {"own_exp.h:", "ExpInC: {200} is too large"}));
  EXPECT_EQ(total.Read(), F64(0));
  EXPECT_TRUE(Gives(add, {F64({0})}, {F64({1})}));
  EXPECT_TRUE(Refuses({F32({0})}, FORMULA(OwnExp(x)[0]), {"returned 7"}));
}

TEST_P(OwnOp, AFailureInAMapNamesItsRow) {
  const Function nested =
      Traced({TensorSpec(kFloat64, {None, None})}, [](Expr rows) {
        return Map(rows, [](Expr row) {
          return Map(row, [](Expr x) { return OwnExp(x)[0]; });
        });
      });
  EXPECT_TRUE(Gives(nested, {F64({{0, 0}})}, {F64({{1, 1}})}));
  EXPECT_TRUE(Fails(nested.Call(F64({{1, 2, 3}, {4, 5, 200}})),
                    {"{200} is too large\n  note: in row 2 of the Map at ",
                     "in row 1 of the Map"}));
  ExpectDerivatives({Noise({2, 3})},
                    FORMULA(Map(x, [](Expr row) { return OwnExp(row)[0]; })));
}

TEST_P(OwnOp, InAMapSeesOnlyItsOwnInputs) {
  ASSERT_TRUE(RegisterCustomOp("CountInputs", CountInputs).ok());
  EXPECT_EQ(Show({F64({1, 2})}, FORMULA(Map(x,
                                            [](Expr row) {
                                              return CustomOp("CountInputs",
                                                              {row},
                                                              {{kInt64}})[0];
                                            }))),
            "[1, 1]");
}

TEST_P(OwnOp, ALoadedExportSaysWhatToRegister) {
  const char* name =
      GetParam() == Backend::kJit ? "late_jit" : "late_interpreter";
  const std::string path = testing::TempDir() + name + ".lithe";
  const Function traced = Traced({TensorSpec(kFloat64, {None})}, [&](Expr x) {
    return Gradient(OwnExp(x, name)[0], x);
  });
  ASSERT_TRUE(Export({{"slope", traced}}, path).ok());
  const Function slope =
      Must(Must(LoadedExport::Load(path, {.backend = GetParam()}))
               .GetFunction("slope"));
  std::remove(path.c_str());
  EXPECT_TRUE(Fails(slope.Call<Tensor>(F64({0})),
                    {"RegisterCustomOp(\"" + std::string(name)}));
  ASSERT_TRUE(RegisterCustomOp(name, ExpInC).ok());
  EXPECT_TRUE(Gives(slope, {F64({0})}, {F64({1})}));
}

TEST_P(OwnOp, RefusesBadNamesAndArguments) {
  for (const char* name : {"", "2x", "a b", "a.b", "lithe_create"}) {
    EXPECT_TRUE(Fails(RegisterCustomOp(name, ExpInC), {"C identifier"}));
    EXPECT_TRUE(
        Refuses({F64({0})}, FORMULA(OwnExp(x, name)[0]), {"C identifier"}));
  }
  EXPECT_TRUE(Fails(RegisterCustomOp("nothing", nullptr), {"is null"}));
  EXPECT_TRUE(
      Fails(RegisterCustomOp("ExpInC", [](const lithe_op_call*) { return 0; }),
            {"another function"}));
  EXPECT_TRUE(Refuses({Rows({{1}, {}})}, FORMULA(CustomOp("f", {x}, {{}})[0]),
                      {"f: input 0", "flat_values()"}));
  const CustomOpOptions none = {
      .gradient = [](auto&...) { return std::vector<Expr>(); }};
  EXPECT_TRUE(Refuses({F64({0})}, FORMULA(WithoutGradient(x, none)),
                      {"1 inputs, but its gradient returns 0"}));
}

}  // namespace
}  // namespace lithe::harness
