// What a rule works with: the values in scope, and ways to make them fit.

#ifndef LITHE_TESTS_FUZZ_BUILDER_H_
#define LITHE_TESTS_FUZZ_BUILDER_H_

#include <functional>
#include <span>

#include "lithe/lithe.h"
#include "tests/fuzz/program.h"

namespace lithe::fuzz {

// Every value in scope is a float of one type. Rules keep them finite and
// small, so that a wrong element shows.
class Builder {
 public:
  Builder(uint64_t seed, const std::vector<AnyExpr>& arguments,
          Instance& instance);

  // Applies the steps, and returns the values that no later one used.
  std::vector<Expr> Run(std::span<const Step> steps);

  // Applies steps in a scope that starts with `locals`, and that runs once for
  // each row of `over`, if that is given. Returns a value that depends on all.
  Expr Nest(std::span<const Step> steps, const std::vector<Expr>& locals,
            const Expr& over = {});
  // The same for the body of a ragged scan, which cannot see per-row values.
  Expr NestAlone(std::span<const Step> steps, const std::vector<Expr>& locals);

  Random& random() { return random_; }
  DType dtype() const { return dtype_; }
  // The steps inside the one being applied.
  std::span<const Step> body() const { return body_; }
  bool in_ragged_scan() const { return scope_.in_ragged_scan; }

  // Each picks a value in scope, most often a recent one, and adapts it.
  Expr Any();
  Expr Dense(int min_rank = 0);
  // Its last dim is static.
  Expr Features(int min_rank = 1);
  // With a ragged axis.
  Expr AnyRagged();
  // `[rows, ragged, static]`.
  Expr Sequences();
  // Its elements have rank 1 or more, and differ at most in their first dim.
  TensorArrayExpr Array();
  // A value that broadcasts to `like`.
  Expr Partner(const Expr& like) { return Fit(Any(), like); }
  // A bool scalar that depends on data or on a size.
  Expr Condition();
  // A vector of indices below `limit`, which is empty if that is 0.
  Expr Indices(const SizeExpr& limit);

  // Averages `x` over the axes that keep it from broadcasting to `like`.
  Expr Fit(const Expr& x, const Expr& like) const;
  // A new variable, which gets a gradient.
  Expr Weight(const std::vector<int64_t>& shape);
  // A variable of shape [3], which rules may assign.
  Variable State();
  Generator NewGenerator();
  void NoteStoppedGradient() { instance_.stops_gradients = true; }

  // Whether a value `times` as large as `x` would still be quick to compute.
  bool Affords(const Expr& x, const SizeExpr& times = 1) const;

  // `x`, or its first rows if a loop over all of them would be slow.
  Expr ForLoop(const Expr& x) const;

  void Add(const Expr& value);
  void Add(const TensorArrayExpr& array) { scope_.arrays.push_back(array); }

 private:
  struct Item {
    Expr value;
    bool used = false;
  };
  struct Scope {
    std::vector<Item> items;
    std::vector<TensorArrayExpr> arrays;
    double trips = 1;
    bool in_ragged_scan = false;
  };

  // Empty if no value fits.
  Expr Pick(const std::function<bool(const Expr&)>& fits);
  Variable NewVariable(const std::vector<int64_t>& shape, double scale);

  Instance& instance_;
  Random random_;
  DType dtype_;
  Expr ids_;
  Scope scope_;
  std::span<const Step> body_;
  int depth_ = 0;
};

// The first of the uniform axes that end the shape of `x`.
int FirstInnerAxis(const Expr& x);

// Like a mean, but 0 over nothing.
Expr Average(const Expr& x, const std::vector<int>& axes, bool keepdims = true);

// A pseudo-random function of each element, clear of round numbers.
Expr Chance(const Expr& x);
Expr IntegersFrom(const Expr& x, const SizeExpr& limit, DType dtype = kInt64);

}  // namespace lithe::fuzz

#endif  // LITHE_TESTS_FUZZ_BUILDER_H_
