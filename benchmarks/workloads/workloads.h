// The training workloads of peers/workloads.json, on the public layers.

#ifndef LITHE_BENCHMARKS_WORKLOADS_WORKLOADS_H_
#define LITHE_BENCHMARKS_WORKLOADS_WORKLOADS_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lithe/training.h"
#include "nlohmann/json_fwd.hpp"

namespace lithe::benchmark {

struct Model : nn::Module {
  // From every argument of a step but the last, which is the labels.
  virtual Expr Logits(const std::vector<Expr>& inputs) = 0;
};

// All that is ready before the clock starts.
struct Workload {
  Signature signature;
  std::vector<std::vector<Value>> batches;
  // The random weights. The constant ones are the layers' own defaults.
  std::map<std::string, Tensor> weights;
  std::function<std::unique_ptr<Model>()> make_model;
};

// `entry` is the file's entry for `name`. A missing key throws, as json does.
absl::StatusOr<Workload> PrepareWorkload(const std::string& name,
                                         const nlohmann::json& entry);

}  // namespace lithe::benchmark

#endif  // LITHE_BENCHMARKS_WORKLOADS_WORKLOADS_H_
