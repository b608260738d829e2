// Pipelines of examples and batches, each a record of named fields.
//
//   Dataset batches = Dataset::FromTensors({{"words", words}, {"tags", tags}})
//                         .Shuffle({.seed = 1})
//                         .RaggedBatch(10);
//   absl::Status status = batches.ForEach(
//       [&](const Fields& batch) { return step.Call<Tensor>(batch).status(); },
//       epoch);

#ifndef LITHE_DATASET_H_
#define LITHE_DATASET_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/any_int.h"
#include "lithe/checkpoint.h"
#include "lithe/spec.h"
#include "lithe/value.h"

namespace lithe {
namespace internal {
class Stage;
class Cursor;
}  // namespace internal

struct FromSafetensorsOptions {
  // For each ragged field, the tensor that holds its row splits.
  std::map<std::string, std::string> splits = {};
  // If any are given, other tensors are ignored.
  std::vector<std::string> fields = {};
};

struct ShuffleOptions {
  AnyInt seed = 0;
  // How many elements are drawn from at a time; 0 is all of them.
  AnyInt buffer = 0;
};

struct WindowOptions {
  // The distance between the starts of windows.
  AnyInt shift = 1;
  // The distance between the elements of one window.
  AnyInt stride = 1;
};

struct BatchOptions {
  // Drops a last batch that is short, which makes the batch size static.
  bool drop_remainder = false;
};

struct RaggedBatchOptions {
  bool drop_remainder = false;
  // Fields whose first axis is ragged even though the signature fixes its size.
  std::vector<std::string> sequences = {};
};

struct PaddedBatchOptions {
  bool drop_remainder = false;
  // Fields whose first axis is padded even though the signature fixes its size.
  std::vector<std::string> sequences = {};
  // The padded length of each sequence; 0 is the longest in the batch.
  AnyInt length = 0;
  // Cuts the end off a sequence above `length`, which is otherwise an error.
  bool truncate = false;
  // The value to pad each field with, where that is not 0.
  std::map<std::string, double> padding = {};
};

// The mask that PaddedBatch adds for the field "x" is named "x_mask".
inline constexpr char kMaskSuffix[] = "_mask";

// An immutable, cheap handle to a recipe for elements. Each epoch is one pass,
// and depends only on the epoch's number, so a run can be repeated or resumed.
// An element is a copy: changing it never changes the source or a later epoch.
//
// A bad argument makes a dataset that holds the error. Later steps pass it on,
// and status(), signature() and iteration return it.
class Dataset {
 public:
  // The next element, or nothing at the end.
  using Generator = std::function<absl::StatusOr<std::optional<Fields>>()>;
  using Mapper = std::function<absl::StatusOr<Fields>(Fields)>;
  using RandomMapper =
      std::function<absl::StatusOr<Fields>(Fields, uint64_t seed)>;

  // No elements.
  Dataset();

  // An element for each position of the first axis, which the fields share.
  static Dataset FromTensors(Fields fields);
  static Dataset FromExamples(std::vector<Fields> examples);
  // Streams what a generator gives. `start` makes a new one for each pass.
  // Elements are checked against `signature` and copied, so a generator may
  // reuse its buffers.
  static Dataset FromGenerator(
      Signature signature,
      std::function<absl::StatusOr<Generator>(int64_t epoch)> start);
  // FromTensors, over a file's tensors.
  static Dataset FromSafetensors(const std::string& path,
                                 const FromSafetensorsOptions& options = {});
  // FromTensors, over a .npy file for each field.
  static Dataset FromNpy(const std::map<std::string, std::string>& paths);
  // Joins the fields of datasets, which must be of one length.
  static Dataset Zip(const std::vector<Dataset>& parts);

  // With no `signature`, one is inferred from the first 64 results: a dim is
  // static if it is the same in all, and does not follow an unknown input dim.
  Dataset Map(Mapper function, Signature signature = {}) const;
  // For augmentation. `function` also gets a seed of its own for each element
  // and epoch, so a resumed run draws the same numbers.
  Dataset MapRandom(uint64_t seed, RandomMapper function,
                    Signature signature = {}) const;
  Dataset Filter(std::function<bool(const Fields&)> keep) const;
  // After Shuffle, this is a new sample in each epoch.
  Dataset Take(AnyInt count) const;
  // An error after Shuffle, where its part would overlap Take's: use Split.
  Dataset Skip(AnyInt count) const;
  // With no count, for ever. A shuffle before it differs in each repeat.
  Dataset Repeat(std::optional<int64_t> count = std::nullopt) const;
  // Reads epoch 0 into memory on first use, and gives that in every epoch.
  Dataset Cache() const;
  // A new order in each epoch.
  Dataset Shuffle(ShuffleOptions options = {}) const;
  // The leading `fraction` of epoch 0, and the rest. The two never overlap, so
  // shuffle before for a random split, and after for a new order each epoch.
  // An error after Repeat or MapRandom.
  std::pair<Dataset, Dataset> Split(double fraction) const;
  // Stacks each full run of `size` elements on a new first axis.
  Dataset Window(AnyInt size, WindowOptions options = {}) const;

  // Stacks elements of equal shape on a new first axis, named "batch".
  Dataset Batch(AnyInt size, BatchOptions options = {}) const;
  // Each dim that is not static in the signature becomes a ragged axis.
  Dataset RaggedBatch(AnyInt size, RaggedBatchOptions options = {}) const;
  // Each such dim is padded at its end. A padded field gains a bool mask, true
  // on real elements, over its axes up to the last padded one.
  Dataset PaddedBatch(AnyInt size, PaddedBatchOptions options = {}) const;
  Dataset Unbatch() const;

  // Every `ranks`-th element, from the one at `rank`. An error after Shuffle.
  Dataset Shard(AnyInt ranks, AnyInt rank) const;
  // This rank's rows of each batch. All ranks get the same number of batches,
  // some perhaps empty, and a saved position suits any number of ranks.
  Dataset ShardBatches(AnyInt ranks, AnyInt rank) const;
  // Prepares up to `count` elements ahead, on another thread.
  Dataset Prefetch(AnyInt count = 2) const;

  absl::Status status() const;
  // A named spec for each field: all of them, or `fields` in that order.
  absl::StatusOr<Signature> signature() const;
  absl::StatusOr<Signature> signature(
      const std::vector<std::string>& fields) const;
  // The elements in an epoch, if that is finite and known without reading.
  std::optional<int64_t> size() const;
  bool endless() const;
  // Whether a shuffle or a random map makes epochs differ.
  bool varies_by_epoch() const;
  // Whether one of the batching steps made the elements.
  bool batched() const;

  // Each stops at the first error.
  absl::Status ForEach(const std::function<absl::Status(const Fields&)>& visit,
                       int64_t epoch = 0) const;
  absl::StatusOr<std::vector<Fields>> ToVector(int64_t epoch = 0) const;

 private:
  friend class DatasetIterator;
  friend class internal::Stage;

  explicit Dataset(std::shared_ptr<const internal::Stage> stage);

  std::shared_ptr<const internal::Stage> stage_;
};

// A position in a dataset. Add it to a Checkpoint, and a restore goes on from
// the next element. One thread uses it at a time.
class DatasetIterator : public Stateful {
 public:
  explicit DatasetIterator(Dataset dataset, int64_t epoch = 0);
  DatasetIterator(DatasetIterator&&);
  DatasetIterator& operator=(DatasetIterator&&);
  ~DatasetIterator() override;

  // Nothing at the end of the epoch. An error is never followed by an end: it
  // is returned again until the position is set.
  absl::StatusOr<std::optional<Fields>> Next();

  int64_t epoch() const { return epoch_; }
  // How many elements this epoch has given.
  int64_t index() const { return index_; }
  void NextEpoch() { Seek(epoch_ + 1, 0); }
  void Seek(int64_t epoch, int64_t index);

  // One entry, "position".
  void ListState(StateList& state) override;

 private:
  absl::StatusOr<std::optional<Fields>> Advance();

  Dataset dataset_;
  int64_t epoch_;
  int64_t index_ = 0;
  std::unique_ptr<internal::Cursor> cursor_;
  bool ended_ = false;
  absl::Status error_;
};

}  // namespace lithe

#endif  // LITHE_DATASET_H_
