// What a checkpoint says about the run that wrote it, so that another run is
// not taken for the same one.

#ifndef LITHE_TRAINING_FIT_RUN_RECORD_H_
#define LITHE_TRAINING_FIT_RUN_RECORD_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "training/fit/batches.h"
#include "training/fit/reading.h"
#include "training/fit/steps.h"

namespace lithe::internal {

// A record as it is saved: a note for each fact. All are empty after a restore
// of a checkpoint that has no record.
struct RunFacts : Stateful {
  void ListState(StateList& state) override;

  std::string fields;
  std::string size;
  std::string split;
  std::string order;
  std::string seed;
  // The learning rate that the program stated.
  std::string rate;
  // Fingerprints compare only if `tracer`, the code that made them, is the
  // same.
  std::string tracer;
  std::string model;
  std::string loss;
  // Each is a Reading.
  std::string training_data;
  std::string validation_data;
  std::string epochs;
  // "within a pass", "stopped" or "between epochs".
  std::string place;
};

struct Progress {
  int64_t epochs;
  bool mid_pass;
  bool stopped;
};

class RunRecord {
 public:
  // It refers to `data`, `batches` and `options`.
  static absl::StatusOr<RunRecord> Describe(const Steps& steps,
                                            const Dataset& data,
                                            const Batches& batches,
                                            const FitOptions& options,
                                            Location loc);

  // Data is digested as training first reads it. `batch` is this rank's share
  // of the one that `position` has just given.
  absl::Status NoteBatch(const DatasetIterator& position, const Fields& batch);
  void NoteEndOfPass(int64_t pass);
  absl::Status NoteValidation();

  RunFacts Facts(const Progress& progress) const;

  // How this run differs from the saved one, in ways that matter, in words. It
  // reads again the data that the saved run digested. If there are none, the
  // saved digests become this run's.
  absl::StatusOr<std::vector<std::string>> Compare(const RunFacts& saved);

 private:
  RunRecord(const Dataset& data, const Batches& batches,
            const FitOptions& options);

  absl::StatusOr<bool> StillReads(const Reading& saved, bool validation) const;
  absl::Status CompareData(const RunFacts& saved,
                           std::vector<std::string>& differences);

  const Dataset& data_;
  const Batches& batches_;
  const FitOptions& options_;
  RunFacts facts_;
  // The fields that the training and the validation steps take.
  std::vector<std::string> training_fields_;
  std::vector<std::string> validation_fields_;
  Reading training_;
  Reading validation_;
  // In a distributed fit, reads the batches of all ranks.
  DatasetIterator whole_;
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_RUN_RECORD_H_
