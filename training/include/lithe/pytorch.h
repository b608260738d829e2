// Loading the weights of a PyTorch model.

#ifndef LITHE_PYTORCH_H_
#define LITHE_PYTORCH_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "lithe/checkpoint.h"
#include "lithe/module.h"

namespace lithe {

// Loads a `state_dict` that was saved as safetensors, in any float type, into a
// model whose variables exist: build or trace it first. `path` is one file, the
// JSON index of shards, or a folder with either.
//
// `names` maps the path of a layer from `model` to the name of its PyTorch
// module: {{"lstm", "encoder.rnn"}, {"logits", "head"}}. For one layer of a
// stacked LSTM or GRU, add its number, as in "encoder.rnn:1". Layouts and gate
// orders are converted for each of Lithe's layers. In any other module,
// children and variables go by their own names, so {{"", ""}} loads a model
// whose names are PyTorch's. A path that names a variable is copied as it is.
// Tied weights may be stored once or under each name.
//
// It is all or nothing, and by default every weight of both sides must be used.
absl::StatusOr<RestoreReport> ImportPyTorch(
    const std::string& path, nn::Module& model,
    const std::map<std::string, std::string>& names,
    const RestoreOptions& options = {});

}  // namespace lithe

#endif  // LITHE_PYTORCH_H_
