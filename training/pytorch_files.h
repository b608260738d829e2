// Reading the files of a PyTorch model.

#ifndef LITHE_TRAINING_PYTORCH_FILES_H_
#define LITHE_TRAINING_PYTORCH_FILES_H_

#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "lithe/tensor.h"

namespace lithe::internal {

// The tensors of a model by name, and which of them have been asked for.
class StateDict {
 public:
  // From a safetensors file, the JSON index of its shards, or a folder with
  // either.
  static absl::StatusOr<StateDict> Read(const std::string& path);

  // Null if there is none. A tied tensor answers to each of its names.
  const Tensor* Take(const std::string& name);

  // Those that were not taken, and are no copy of one that was.
  std::map<std::string, Tensor> Unused() const;

  // Whether a config.json beside the files ties the output layer to the table
  // of tokens, so that they hold only the table.
  bool ties_output() const { return ties_output_; }

 private:
  absl::Status AddFile(const std::string& path);
  absl::Status AddShards(const std::string& index);

  std::map<std::string, Tensor> tensors_;
  // From a name that was left out to the one that holds its tensor.
  std::map<std::string, std::string> aliases_;
  std::set<std::string> used_;
  bool ties_output_ = false;
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_PYTORCH_FILES_H_
