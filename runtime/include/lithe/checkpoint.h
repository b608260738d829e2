// Saving and restoring the state of a training run.
//
//   Checkpoint checkpoint;
//   checkpoint.Add(model).Add(adam).Add("words", vocabulary);
//   LITHE_RETURN_IF_ERROR(checkpoint.Save("tagger.safetensors"));

#ifndef LITHE_CHECKPOINT_H_
#define LITHE_CHECKPOINT_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "lithe/any_int.h"
#include "lithe/tensor.h"
#include "lithe/variable.h"

namespace lithe {

namespace internal {
class StateCodec;
}

// Holds values that were restored before their variables were made. Whatever
// makes variables on first use owns one, and lists it with AddDeferred().
class DeferredValues {
 public:
  // Call before making the variable `name`. Gives its restored value, or
  // nothing if it should get its usual initial value. Fails if the checkpoint
  // lacked it, or had another type or shape. Changes nothing.
  absl::StatusOr<std::optional<Tensor>> Find(std::string_view name, DType dtype,
                                             ShapeView shape) const;

  // Call once the variable exists, to drop the held value.
  void Release(std::string_view name);

  // Call once all the owner's variables exist. Fails, naming them, if values
  // are left over; else ends the restore, so later variables start afresh.
  absl::Status Finish();

  // Whether no restored value is waiting.
  bool empty() const { return values_.empty(); }

 private:
  friend class internal::StateCodec;

  std::map<std::string, Tensor, std::less<>> values_;
  std::string source_;
  bool allow_missing_ = true;
  bool allow_unused_ = true;
  bool allow_mismatched_ = true;
};

// What a Stateful fills in. Names are paths, such as "encoder/dense/kernel".
class StateList {
 public:
  // Checks a saved value without changing anything, and returns the action,
  // which cannot fail, that installs it once the whole restore is known to fit.
  using Install = std::function<void()>;
  template <typename T>
  using Loader = std::function<absl::StatusOr<Install>(const T& saved)>;

  // A variable, under its own name or another. It may be listed repeatedly.
  void Add(const Variable& variable);
  void Add(std::string_view name, const Variable& variable);

  // A counter on the host, which a restore overwrites.
  void AddCount(std::string_view name, int64_t& count);

  // State outside variables, whose saved size may differ from its present one.
  void AddTensor(std::string_view name, Tensor value, Loader<Tensor> loader);
  void AddBytes(std::string_view name, std::string value,
                Loader<std::string> loader);

  // A restore does not need the entry `name`, and leaves it alone if the file
  // lacks it. A save writes it only if it is `in_use`.
  void MarkOptional(std::string_view name, bool in_use);

  // UTF-8 text about the state, kept in the file's metadata unless it is empty.
  // No restore fails over a note. After each, `take` gets the saved text, which
  // is empty if there was none.
  void AddNote(std::string_view name, std::string text,
               std::function<void(const std::string& saved)> take);

  // Variables that are not made yet. A restore puts in `values`, under their
  // full names, the saved entries "`path`/leaf" that nothing else lists; with
  // `nested`, deeper ones too. A save writes whatever `values` still holds.
  void AddDeferred(std::string_view path, DeferredValues& values,
                   bool nested = false);

 private:
  friend class Checkpoint;
  friend class internal::StateCodec;

  struct Entry {
    std::string name;
    std::optional<Variable> variable;
    std::optional<Tensor> tensor;
    std::string bytes;
    Loader<Tensor> tensor_loader;
    Loader<std::string> bytes_loader;
  };
  struct Deferred {
    std::string scope;
    std::string path;
    DeferredValues* values;
    bool nested;
  };

  struct Note {
    std::string name;
    std::string text;
    std::function<void(const std::string&)> take;
  };

  std::string scope_;  // Empty, or ends in '/'.
  std::vector<Entry> entries_;
  std::vector<Deferred> deferred_;
  std::vector<Note> notes_;
  std::map<std::string, bool, std::less<>> optional_in_use_;
};

// Something that a checkpoint can hold: a module, an optimiser, a vocabulary, a
// position in a dataset, or a type of your own.
class Stateful {
 public:
  virtual ~Stateful() = default;

  // Lists the state as it is now. Called at each save and each restore.
  virtual void ListState(StateList& state) = 0;
};

// By default a checkpoint must fit exactly. These opt in to a partial load.
struct RestoreOptions {
  // State that the file lacks keeps its present, or initial, value.
  bool allow_missing = false;
  // Entries of the file that match no state are ignored.
  bool allow_unused = false;
  // State that has another type or shape in the file is left as it is.
  bool allow_mismatched = false;
};

inline constexpr RestoreOptions kPartialRestore = {true, true, true};

// Sorted names.
struct RestoreReport {
  std::vector<std::string> loaded;
  // Kept for variables that are not made yet, and checked when they are.
  std::vector<std::string> deferred;
  std::vector<std::string> missing;
  std::vector<std::string> unused;
  std::vector<std::string> mismatched;

  std::string ToString() const;
};

// A set of things to save and restore together. It refers to them, so they must
// outlive it. The file is safetensors, with a format version and a checksum.
class Checkpoint : public Stateful {
 public:
  Checkpoint& Add(Stateful& part);
  // Puts "`scope`/" before each of the part's names.
  Checkpoint& Add(std::string scope, Stateful& part);
  Checkpoint& Add(const Variable& variable);
  Checkpoint& Add(const std::vector<Variable>& variables);

  // Replaces `path` atomically and durably. The variables are read at one
  // moment between calls, even while another thread trains.
  absl::Status Save(const std::string& path) const;
  absl::StatusOr<std::string> SaveToBuffer() const;
  // As Save(), but keeps the other entries of the checkpoint that is at `path`.
  absl::Status Update(const std::string& path) const;

  // All or nothing: an error names every mismatch, and nothing has changed.
  // A damaged file gives DataLoss.
  absl::StatusOr<RestoreReport> Restore(const std::string& path,
                                        const RestoreOptions& options = {});
  absl::StatusOr<RestoreReport> RestoreFromBuffer(
      std::string_view bytes, const RestoreOptions& options = {});
  // The same, from weights that came from elsewhere. Errors mention `source`.
  absl::StatusOr<RestoreReport> RestoreFromTensors(
      const std::map<std::string, Tensor>& tensors, std::string_view source,
      const RestoreOptions& options = {});

  // Fails, naming them, if restored values still wait for their variables.
  // Call it after tracing, to be sure that an early restore was used in full.
  absl::Status CheckRestoreComplete() const;

  void ListState(StateList& state) override;

 private:
  StateList List() const;

  std::vector<std::function<void(StateList&)>> parts_;
};

struct CheckpointManagerOptions {
  // How many of the newest checkpoints stay on disk; 0 keeps them all.
  AnyInt keep = 3;
  // Files are named "<prefix>-<number>.safetensors".
  std::string prefix = "checkpoint";
};

// Numbered checkpoints in one directory, which has one writer at a time.
class CheckpointManager {
 public:
  CheckpointManager(Checkpoint checkpoint, std::string directory,
                    CheckpointManagerOptions options = {});

  // Makes the directory now, so that a bad path shows before any training.
  absl::Status MakeDirectory() const;

  // Saves under the next number, making the directory if needed, and returns
  // the path. Older files are removed only once the new one is on disk.
  absl::StatusOr<std::string> Save();

  // Restores the newest checkpoint and returns its path, or nothing if there is
  // none. If that one is damaged, the error names the one before it.
  absl::StatusOr<std::optional<std::string>> RestoreLatest(
      const RestoreOptions& options = {});

  // Oldest first.
  absl::StatusOr<std::vector<std::string>> Paths() const;

 private:
  Checkpoint checkpoint_;
  std::string directory_;
  CheckpointManagerOptions options_;
};

}  // namespace lithe

#endif  // LITHE_CHECKPOINT_H_
