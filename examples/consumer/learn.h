// Trains on points that no straight line divides. It needs no compiler.

#ifndef LITHE_EXAMPLES_CONSUMER_LEARN_H_
#define LITHE_EXAMPLES_CONSUMER_LEARN_H_

#include <functional>
#include <iostream>
#include <random>
#include <vector>

#include "lithe/dataset.h"
#include "lithe/status_macros.h"

using Step = std::function<absl::StatusOr<std::vector<lithe::Value>>(
    const lithe::Fields&)>;

// Fails unless the loss falls from about ln 2 to under 0.15.
inline absl::Status Learn(const Step& step) {
  constexpr int kPoints = 500;
  std::mt19937 random;
  std::uniform_real_distribution<float> coordinate(-1, 1);
  std::vector<std::vector<float>> points;
  std::vector<int32_t> labels;
  for (int i = 0; i < kPoints; ++i) {
    points.push_back({coordinate(random), coordinate(random)});
    labels.push_back(points[i][0] * points[i][1] > 0);
  }
  LITHE_ASSIGN_OR_RETURN(const lithe::Tensor table,
                         lithe::Tensor::FromList<float>(points));
  // The last batch of each epoch is short, and needs no code of its own.
  const lithe::Dataset batches =
      lithe::Dataset::FromTensors(
          {{"points", table}, {"labels", lithe::Tensor::Vector(labels)}})
          .Shuffle()
          .Batch(32);
  double loss = 0;
  for (int epoch = 0; epoch < 30; ++epoch) {
    loss = 0;
    LITHE_RETURN_IF_ERROR(batches.ForEach(
        [&](const lithe::Fields& batch) -> absl::Status {
          LITHE_ASSIGN_OR_RETURN(const auto results, step(batch));
          loss += *results[0].tensor()->Item<double>() / *batches.size();
          return absl::OkStatus();
        },
        epoch));
  }
  std::cout << "The last epoch's loss is " << loss << "\n";
  return loss < 0.15 ? absl::OkStatus()
                     : absl::UnknownError("it did not learn");
}

inline int ExitCode(const absl::Status& status) {
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}

#endif  // LITHE_EXAMPLES_CONSUMER_LEARN_H_
