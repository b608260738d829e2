// Moves listed state to and from the entries of a checkpoint file.

#ifndef LITHE_RUNTIME_FILES_STATE_CODEC_H_
#define LITHE_RUNTIME_FILES_STATE_CODEC_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lithe/checkpoint.h"
#include "runtime/files/safetensors_layout.h"

namespace lithe::internal {

class StateCodec {
 public:
  explicit StateCodec(StateList state) : state_(std::move(state)) {}

  // The result points into this object.
  absl::StatusOr<SafetensorsLayout> Capture();

  // `owner`, which may be null, keeps the elements of `saved` alive.
  absl::StatusOr<RestoreReport> Restore(
      const SafetensorsLayout& saved, const std::shared_ptr<const void>& owner,
      std::string_view source, const RestoreOptions& options) const;

  absl::Status CheckNothingDeferred() const;

  // Each variable that is listed, with its name in a checkpoint.
  std::vector<std::pair<std::string, Variable>> NamedVariables() const;

 private:
  using Entries = std::map<std::string_view, const StateList::Entry*>;
  struct Plan;

  absl::StatusOr<Entries> EntriesByName() const;
  // Whether a save leaves the entry out.
  bool IsIdle(std::string_view name) const;
  static absl::Status PlanEntry(const StateList::Entry& entry,
                                const StoredTensor& saved,
                                const std::shared_ptr<const void>& owner,
                                Plan& plan);

  StateList state_;
  std::vector<Tensor> snapshots_;
};

}  // namespace lithe::internal

#endif  // LITHE_RUNTIME_FILES_STATE_CODEC_H_
