// Random draws in traced functions.

#ifndef LITHE_RANDOM_H_
#define LITHE_RANDOM_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>

#include "lithe/dtype.h"
#include "lithe/expr.h"
#include "lithe/variable.h"

namespace lithe {

// The shape of a draw: dims such as `{x.dim(0), 3}`, or `DrawShape::Like(x)`,
// which may be ragged.
class DrawShape {
 public:
  // NOLINTBEGIN: implicit.
  DrawShape(ShapeExpr dims) : dims_(std::move(dims)) {}
  DrawShape(std::initializer_list<SizeExpr> dims) : dims_(dims) {}
  // NOLINTEND
  static DrawShape Like(const Expr& x) {
    DrawShape shape{};
    shape.like_ = x;
    return shape;
  }

  const ShapeExpr& dims() const { return dims_; }
  const std::optional<Expr>& like() const { return like_; }

 private:
  ShapeExpr dims_;
  std::optional<Expr> like_;
};

struct UniformOptions {
  double low = 0;
  double high = 1;
  DType dtype = kFloat32;
};

struct NormalOptions {
  double mean = 0;
  double stddev = 1;
  DType dtype = kFloat32;
};

// A stream of random numbers. Its state is a variable that each draw advances,
// so every call draws afresh, a failed call draws nothing, and a checkpoint of
// state() resumes the stream. The numbers depend on the seed and the order of
// the draws, not on the number of threads. Copies share the stream.
//
// Like any variable, a generator is made outside the traced body. Draws have no
// gradient.
class Generator {
 public:
  explicit Generator(uint64_t seed = 0, std::string name = "generator",
                     Location loc = Location::current());

  // Restarts the stream, between calls. It needs no new trace.
  void Seed(uint64_t seed) const;
  // An int64 scalar that is not trainable.
  const Variable& state() const { return state_; }

  // Floats in [low, high).
  Expr Uniform(const DrawShape& shape, const UniformOptions& options = {},
               Location loc = Location::current()) const;
  // int64 values in [0, limit).
  Expr Integers(const DrawShape& shape, const SizeExpr& limit,
                Location loc = Location::current()) const;
  Expr Normal(const DrawShape& shape, const NormalOptions& options = {},
              Location loc = Location::current()) const;
  // A normal draw, given that it is within two `stddev` of the mean.
  Expr TruncatedNormal(const DrawShape& shape,
                       const NormalOptions& options = {},
                       Location loc = Location::current()) const;
  // Bools that are true with a probability in [0, 1]. A traced probability
  // broadcasts to `shape`.
  Expr Bernoulli(const DrawShape& shape, double probability,
                 Location loc = Location::current()) const;
  Expr Bernoulli(const DrawShape& shape, const Expr& probability,
                 Location loc = Location::current()) const;
  // An int64 class for each Softmax(logits) over the last axis, which it
  // removes.
  Expr Categorical(const Operand& logits) const;

 private:
  Variable state_;
};

}  // namespace lithe

#endif  // LITHE_RANDOM_H_
