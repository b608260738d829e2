// A classifier of points in the plane, and its training step.

#ifndef LITHE_EXAMPLES_CONSUMER_MODEL_H_
#define LITHE_EXAMPLES_CONSUMER_MODEL_H_

#include "lithe/training.h"

// The function keeps the variables of the model and the optimiser alive.
inline absl::StatusOr<lithe::Function> TraceStep() {
  using lithe::Expr;
  lithe::nn::Module model;
  lithe::nn::Dense hidden(&model, "hidden", {.units = 16});
  lithe::nn::Dense logits(&model, "logits", {.units = 2});
  lithe::Adam adam({.learning_rate = 0.03});
  return lithe::Trace(
      {lithe::TensorSpec("points", lithe::kFloat32, {"batch", 2}),
       lithe::TensorSpec("labels", lithe::kInt32, {"batch"})},
      [&](const Expr& points, const Expr& labels) {
        Expr loss = lithe::SparseCrossEntropy(
            labels, logits(lithe::Tanh(hidden(points))));
        adam.Minimize(loss, model);
        return loss;
      });
}

#endif  // LITHE_EXAMPLES_CONSUMER_MODEL_H_
