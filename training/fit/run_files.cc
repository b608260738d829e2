#include "training/fit/run_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "lithe/status_macros.h"

namespace lithe::internal {
namespace {

constexpr char kStartAfresh[] =
    "\n  note: to start afresh, use an empty checkpoints.directory, or remove "
    "this one's files";
constexpr char kGoOn[] = ". To go on regardless, set checkpoints.allow_changes";

// Puts advice that suits Fit in place of that of a restore that does not fit.
absl::Status WithAdvice(const absl::Status& status, const std::string& advice) {
  if (!absl::IsFailedPrecondition(status)) return status;
  const std::string message(status.message());
  return absl::FailedPreconditionError(
      message.substr(0, message.rfind("\n  note: ")) + advice);
}

bool HasCallbacks(const FitOptions& options) {
  return !options.callbacks.empty() || options.on_batch_end ||
         options.on_epoch_end;
}

}  // namespace

void RunFiles::ResumeWeights::ListState(StateList& state) {
  constexpr char kName[] = "fit/resume_weights";
  state.AddBytes(kName, bytes, [this](const std::string& saved) {
    return [this, saved] { bytes = saved; };
  });
  state.MarkOptional(kName, /*in_use=*/!bytes.empty());
}

RunFiles::RunFiles(Checkpoint state, RunRecord record, nn::Module& model,
                   Optimizer& optimizer, const FitOptions& options)
    : state_(std::move(state)),
      record_(std::move(record)),
      model_(model),
      optimizer_(optimizer),
      options_(options) {}

RunFiles::~RunFiles() {
  if (locked_directory_ < 0) return;
  // A child of fork() would otherwise keep the lock.
  flock(locked_directory_, LOCK_UN);
  close(locked_directory_);
}

// A file system that has no locks is no reason to fail.
absl::Status RunFiles::LockDirectory() {
  const std::string& path = options_.checkpoints.directory;
  locked_directory_ = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (locked_directory_ < 0 ||
      flock(locked_directory_, LOCK_EX | LOCK_NB) == 0 ||
      errno != EWOULDBLOCK) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(absl::StrFormat(
      "another fit is running in %s, and their checkpoints would mix; wait for "
      "it to end, or give each a checkpoints.directory of its own",
      path));
}

CheckpointManager RunFiles::Manager(Checkpoint checkpoint) const {
  const FitCheckpointOptions& options = options_.checkpoints;
  return {std::move(checkpoint), options.directory, {.keep = options.keep}};
}

absl::StatusOr<std::string> RunFiles::Resume() {
  RunFacts saved;
  CheckpointManager manager = Manager(Checkpoint().Add(saved));
  LITHE_RETURN_IF_ERROR(manager.MakeDirectory());
  LITHE_RETURN_IF_ERROR(LockDirectory());
  LITHE_ASSIGN_OR_RETURN(const auto paths, manager.Paths());
  if (paths.empty()) return "";
  newest_ = paths.back();
  if (!options_.checkpoints.resume) {
    return absl::AlreadyExistsError(absl::StrFormat(
        "%s is from another run; turn resume on, or use an empty directory",
        newest_));
  }
  LITHE_RETURN_IF_ERROR(manager.RestoreLatest({.allow_unused = true}));
  if (!options_.checkpoints.allow_changes) {
    LITHE_RETURN_IF_ERROR(RefuseAnotherRun(saved));
  }
  const double stated_rate = optimizer_.learning_rate();
  LITHE_RETURN_IF_ERROR(Restore());
  // With no record, the saved rate may be a callback's only if there is one.
  if (saved.place.empty() && !HasCallbacks(options_)) {
    LITHE_RETURN_IF_ERROR(optimizer_.set_learning_rate(stated_rate));
  }
  return newest_;
}

absl::Status RunFiles::RefuseAnotherRun(const RunFacts& saved) {
  LITHE_ASSIGN_OR_RETURN(const auto differences, record_.Compare(saved));
  if (differences.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrFormat("%s is from another run:\n  %s%s%s", newest_,
                      absl::StrJoin(differences, "\n  "), kStartAfresh, kGoOn));
}

absl::Status RunFiles::Restore() {
  ResumeWeights weights;
  Checkpoint all = Checkpoint(state_).Add(weights);
  if (options_.checkpoints.allow_changes) {
    // Without all of its weights, the model has not had the saved epochs.
    LITHE_RETURN_IF_ERROR(
        WithAdvice(Checkpoint()
                       .Add(model_)
                       .Restore(newest_, {.allow_unused = true})
                       .status(),
                   kStartAfresh));
    LITHE_RETURN_IF_ERROR(all.Restore(newest_, kPartialRestore));
  } else {
    LITHE_RETURN_IF_ERROR(WithAdvice(all.Restore(newest_).status(),
                                     absl::StrCat(kStartAfresh, kGoOn)));
  }
  newest_has_resume_weights_ = !weights.bytes.empty();
  if (weights.bytes.empty()) return absl::OkStatus();
  return Checkpoint()
      .Add(model_)
      .RestoreFromBuffer(weights.bytes, {.allow_unused = true})
      .status();
}

absl::StatusOr<std::string> RunFiles::Save(const Progress& progress) {
  RunFacts facts = record_.Facts(progress);
  LITHE_ASSIGN_OR_RETURN(newest_,
                         Manager(Checkpoint(state_).Add(facts)).Save());
  newest_has_resume_weights_ = false;
  return newest_;
}

absl::Status RunFiles::KeepChangesToModel(
    absl::FunctionRef<absl::Status()> work) {
  if (options_.callbacks.empty() && !newest_has_resume_weights_ &&
      optimizer_.averaging() == WeightAveraging::kNone) {
    return work();
  }
  Checkpoint model;
  model.Add(model_);
  ResumeWeights before;
  LITHE_ASSIGN_OR_RETURN(before.bytes, model.SaveToBuffer());
  LITHE_RETURN_IF_ERROR(work());
  LITHE_ASSIGN_OR_RETURN(const std::string after, model.SaveToBuffer());
  if (after == before.bytes && !newest_has_resume_weights_) {
    return absl::OkStatus();
  }
  return model.Add(before).Update(newest_);
}

}  // namespace lithe::internal
