// Exports a function that needs optional routines and a user's own op.

#include "lithe/export.h"

#include <cstdio>

#include "lithe/function.h"
#include "lithe/gradients.h"
#include "lithe/linalg.h"
#include "lithe/signals.h"
#include "tests/numerics/own_exp.h"

int main(int argc, char** argv) {
  using namespace lithe;  // NOLINT: a short program.
  if (argc != 2) return 2;
  // exp(x / 2) / 2, by a long way.
  const auto run = Trace({TensorSpec("x", kFloat64, {})}, [](Expr x) {
    const Expr y = harness::OwnExp(Reshape(x, {1, 1}))[0];
    return Gradient(Rfft(Cholesky(y)), x);
  });
  const absl::Status status =
      run.ok() ? Export({{"run", *run}}, argv[1]) : run.status();
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
