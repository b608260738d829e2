// What the reference cases of linear algebra cannot show: failures, masks, hard
// and large matrices, and threads.

#include "tests/numerics/support.h"

namespace lithe::harness {
namespace {

class Linalg : public OpTest {};
LITHE_ON_BOTH_BACKENDS(Linalg);

Expr Eye(const SizeExpr& n, DType dtype) { return OneHot(Range(n), n, dtype); }
Expr Gram(const Expr& x) { return Matmul(x, x, {.transpose_a = true}); }
Expr Orthonormality(const Expr& q) {
  return Distance(Gram(q), Eye(q.dim(-1), q.dtype()));
}

TEST_P(Linalg, AFailureNamesItsMatrixAndAFix) {
  const Tensor stack = F32({{{{2, 0}, {0, 2}}, {{1, 2}, {2, 4}}}});
  EXPECT_TRUE(Refuses({stack}, FORMULA(Cholesky(x)),
                      {"Cholesky: the matrix a[0, 1] is not positive definite",
                       "order 2", "add a small multiple of the identity"}));
  EXPECT_TRUE(Refuses({stack}, FORMULA(Inverse(x)),
                      {"Inverse: the matrix a[0, 1] is singular"}));
  EXPECT_TRUE(
      Refuses({F32({{1, 0}, {NAN, 1}})}, FORMULA(Cholesky(x)),
              {"the matrix a is not positive definite, or not finite"}));
  EXPECT_TRUE(Refuses({Rows({{{{1}}}, {}, {{{2}}, {{0}}}})},
                      FORMULA(SolveTriangular(x, x)),
                      {"a[2, 1] is singular", "0 on its diagonal"}));
}

TEST_P(Linalg, RoundingDoesNotHideASingularMatrixNorScalingMakeOne) {
  const Tensor counting = F64({{1, 2, 3}, {4, 5, 6}, {7, 8, 9}});
  for (const DType dtype : {kFloat32, kFloat64}) {
    EXPECT_TRUE(Refuses({counting.Cast(dtype)}, FORMULA(Solve(x, x[0])),
                        {"Solve: the matrix a is singular"}));
  }
  EXPECT_EQ(Show({F32({{0x1p-80, 0}, {0, 0x1p20}}), F32({0x1p-79, 0x1p20})},
                 FORMULA(Solve(x, y))),
            "[2, 1]");
}

TEST_P(Linalg, RefusesWhatIsNoSystem) {
  const Tensor wide = HostZeros({2, 3});
  const Tensor square = F32({{1, 0}, {0, 1}});
  EXPECT_TRUE(Refuses({wide}, FORMULA(Det(x)), {"Det: needs square"}));
  EXPECT_TRUE(Refuses({F32({1})}, FORMULA(Qr(x).q), {"Qr: ", "f32["}));
  EXPECT_TRUE(Refuses({I32({{1}})}, FORMULA(Svdvals(x)), {"Svdvals: ", "i32"}));
  EXPECT_TRUE(Refuses({square, wide}, FORMULA(Solve(x, Transpose(y))),
                      {"b needs a row for each row", "3 against 2"}));
  EXPECT_TRUE(Refuses({square, F64({1, 2})}, FORMULA(Solve(x, y)), {"Cast"}));
  EXPECT_TRUE(Refuses({Rows({{1, 2}, {3}})}, FORMULA(Inverse(x)), {"Map"}));
}

TEST_P(Linalg, DeterminantsOfAnySign) {
  const Tensor stack = F32({{{0, 1}, {1, 0}}, {{1, 2}, {2, 4}}});
  EXPECT_EQ(Show({stack}, FORMULA(Slogdet(x).sign)), "[-1, 0]");
  EXPECT_EQ(Show({stack}, FORMULA(Slogdet(x).logabsdet)), "[0, -inf]");
  EXPECT_EQ(Show({stack}, FORMULA(Logdet(x))), "[nan, -inf]");
  EXPECT_TRUE(AreClose(Must(Evaluate({stack}, FORMULA(Gradient(Det(x), x)))),
                       F32({{{0, -1}, {-1, 0}}, {{4, -2}, {-2, 1}}})));
}

TEST_P(Linalg, NanStaysInItsMatrix) {
  const Tensor stack = F32({{{2, 0}, {0, 1}}, {{1, NAN}, {NAN, 1}}});
  const auto spoiled = [](const Expr& x) {
    return ReduceAny(IsNan(Reshape(x, {2, -1})), 1);
  };
  EXPECT_EQ(Show({stack}, FORMULA(Stack({spoiled(Qr(x).r), spoiled(Eigvalsh(x)),
                                         spoiled(Svd(x).u), spoiled(Inverse(x)),
                                         spoiled(Det(x))},
                                        1))),
            "[[false, false, false, false, false], "
            "[true, true, true, true, true]]");
}

TEST_P(Linalg, AMaskHidesWholeMatrices) {
  const std::vector<Value> padded = {F32({{{{4}}, {{NAN}}}, {{{0}}, {{1}}}}),
                                     I32({{1, 0}, {0, 1}})};
  EXPECT_EQ(Show(padded, FORMULA(ReduceSum(Cholesky(x.WithMask(y > 0))))), "3");
  EXPECT_EQ(
      Show(padded, FORMULA(Gradient(ReduceSum(Logdet(x.WithMask(y > 0))), x))),
      "[[[[0.25]], [[0]]], [[[0]], [[1]]]]");
  EXPECT_EQ(Show(padded, FORMULA(ReduceMean(
                             Solve(x.WithMask(y > 0), Ones({3, 1, 1, 1, 1}))))),
            "0.625");
  EXPECT_TRUE(Refuses({F32({{{1, 0}, {0, 1}}}), I32({{1, 0}})},
                      FORMULA(Inverse(x.WithMask(y > 0))), {"whole items"}));
}

TEST_P(Linalg, MapGivesEachRaggedRowASystemOfItsOwn) {
  const auto solve = [](const Expr& row) {
    return Solve(Eye(row.dim(0), kFloat32) * row, OnesLike(row));
  };
  EXPECT_EQ(Show({Rows({{2, 4}, {}, {8}})}, FORMULA(Map(x, solve))),
            "[[0.5, 0.25], [], [0.125]]");
}

TEST_P(Linalg, SquareBasesHaveTheGradientOfTheirSpans) {
  const auto rest = [](const Expr& basis) {
    const Expr others = basis[{Slice(), Slice(2, {})}];
    return Sin(3 * Matmul(others, others, {.transpose_b = true}));
  };
  const Tensor tall = Noise({4, 2});
  ExpectDerivatives({tall}, FORMULA(rest(Qr(x, {.complete = true}).q)));
  ExpectDerivatives({tall}, FORMULA(rest(Svd(x).u)));
  ExpectDerivatives({tall}, FORMULA(rest(Transpose(Svd(Transpose(x)).vh))));
}

TEST_P(Linalg, EqualValuesSpoilNoGradientThatIgnoresTheirVectors) {
  const Tensor twins = F32({{1, 0, 0}, {0, 1, 0}, {0, 0, 3}});
  EXPECT_TRUE(AreClose(
      Must(Evaluate({twins},
                    FORMULA(Gradient(Eigh(x).eigenvectors[{0, 2}], x)))),
      F32({{0, 0, 0.25}, {0, 0, 0}, {0.25, 0, 0}})));
}

Function OfMatrices(DType dtype,
                    const std::function<std::vector<Expr>(Expr)>& body) {
  return Must(Trace({TensorSpec(dtype, {None, None, None})}, body));
}

void ExpectBelow(const Function& errors, const Tensor& input, double limit) {
  EXPECT_THAT(Must(errors.Call<std::vector<Value>>(input))[0]
                  .tensor()
                  ->ToVector<double>(),
              testing::Each(testing::Lt(limit)))
      << testing::PrintToString(input.shape());
}

TEST(LinalgBlocks, SystemsOfAnySizeLeaveSmallResidualsOnAnyThreads) {
  for (const auto& [dtype, limit] :
       {std::pair(kFloat32, 1e-4), {kFloat64, 1e-12}}) {
    const Function errors = OfMatrices(dtype, [](Expr noise) {
      const Expr x = noise / Sqrt(Cast(noise.dim(1), noise.dtype()));
      const Expr eye = Eye(x.dim(2), x.dtype());
      const Expr a = Gram(x) + eye;
      const Expr factor = Cholesky(a);
      const Expr shuffled = Reverse(a + x / 4, 1);
      const Expr inverse = Inverse(shuffled);
      const Expr logdet = 2 * Log(ReduceSum(factor * eye, -1));
      const Expr g = Gradient(logdet, a);
      const Expr narrow = x[{Slice(), Slice(0, 3)}];
      return std::vector{
          Stack({Distance(Gram(Transpose(factor)), a),
                 Distance(Matmul(a, CholeskySolve(factor, x)), x),
                 Distance(Matmul(shuffled, inverse), eye),
                 Distance(
                     Matmul(Solve(shuffled, narrow, {.left = false}), shuffled),
                     narrow),
                 Distance(ReduceSum(logdet, -1) / Logdet(a), 1),
                 Distance(Matmul(g, a), eye)}),
          factor, inverse, g};
    });
    for (const int64_t n : {15, 16, 17, 33, 100, 257, 530}) {
      const Tensor noise = Noise({n < 200 ? 7 : 1, n, n}, dtype);
      ExpectBelow(errors, noise, limit);
      EXPECT_TRUE(IgnoresThreads(errors, {noise})) << n;
    }
  }
}

TEST(LinalgBlocks, OrthogonalFactorsRebuildHardMatrices) {
  const Function errors = OfMatrices(kFloat64, [](Expr noise) {
    // Full rank, rank 1, few values, mostly zeros, graded, and extreme scales.
    const Expr grades = Exp(-3 * Cast(Range(noise.dim(2)), kFloat64));
    const Expr x = Concat({noise, OnesLike(noise), Sign(noise),
                           Select(noise > 1.5, 1, 0 * noise), noise * grades,
                           noise * 1e200, noise * 1e-200});
    const Expr scale =
        Maximum(ReduceMax(Abs(x), {1, 2}, {.keepdims = true}), 1e-300);
    const Expr unit = x / scale;
    const auto [q, r] = Qr(x, {.complete = true});
    const auto [u, s, vh] = Svd(x, {.full_matrices = false});
    const SvdResult full = Svd(x);
    const auto [w, v] = Eigh(Gram(unit));
    const Expr values = ExpandDims(s, 1) / scale;
    return std::vector{
        Stack({Distance(Matmul(q, r) / scale, unit), Orthonormality(q),
               Distance(Matmul(u * values, vh), unit), Orthonormality(full.u),
               Orthonormality(full.vh),
               Distance(ExpandDims(Svdvals(x), 1) / scale, values),
               Distance(Sort(Abs(values), -1, {.descending = true}), values),
               Distance(Matmul(Gram(unit), v), v * ExpandDims(w, 1)),
               Orthonormality(v)}),
        q, u, v};
  });
  for (const auto& [rows, columns] : std::vector<std::pair<int, int>>{
           {1, 5}, {2, 2}, {3, 3}, {5, 4}, {8, 8}, {19, 33}, {70, 60}}) {
    const Tensor noise = Noise({rows < 10 ? 200 : 2, rows, columns});
    ExpectBelow(errors, noise, 1e-11);
    EXPECT_TRUE(IgnoresThreads(errors, {noise}));
  }
}

}  // namespace
}  // namespace lithe::harness
