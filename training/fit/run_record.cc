#include "training/fit/run_record.h"

#include <limits>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "lithe/status_macros.h"
#include "training/optimizer_record.h"

namespace lithe {
// A digest of the sources that decide what a trace holds. The build makes it.
extern const char kTracerDigest[];
}  // namespace lithe

namespace lithe::internal {
namespace {

constexpr char kWithinPass[] = "within a pass";
constexpr char kStopped[] = "stopped";
constexpr char kBetweenEpochs[] = "between epochs";

std::vector<std::string> NamesOf(const Signature& signature) {
  std::vector<std::string> names;
  for (const Spec& spec : signature) names.push_back(spec.name());
  return names;
}

std::string InWords(const Roles& roles) {
  return absl::CEscape(absl::StrFormat(
      "inputs (%s), label %s%s%s", absl::StrJoin(roles.inputs, ", "),
      roles.label, roles.weights.empty() ? "" : ", weights ", roles.weights));
}

std::string InWords(const Order& order) {
  return absl::StrFormat("batch_size %d, %s", order.batch_size,
                         order.shuffles
                             ? absl::StrFormat("seed %d, shuffle_buffer %d",
                                               order.seed, order.buffer)
                             : "no shuffle");
}

}  // namespace

void RunFacts::ListState(StateList& state) {
  for (const auto& [name, text] :
       {std::pair("fields", &fields), std::pair("size", &size),
        std::pair("split", &split), std::pair("order", &order),
        std::pair("seed", &seed), std::pair("rate", &rate),
        std::pair("tracer", &tracer), std::pair("model", &model),
        std::pair("loss", &loss), std::pair("training_data", &training_data),
        std::pair("validation_data", &validation_data),
        std::pair("epochs", &epochs), std::pair("place", &place)}) {
    state.AddNote(std::string("fit/run/") + name, *text,
                  [text = text](const std::string& saved) { *text = saved; });
  }
}

RunRecord::RunRecord(const Dataset& data, const Batches& batches,
                     const FitOptions& options)
    : data_(data),
      batches_(batches),
      options_(options),
      whole_(batches.whole_training) {}

absl::StatusOr<RunRecord> RunRecord::Describe(const Steps& steps,
                                              const Dataset& data,
                                              const Batches& batches,
                                              const FitOptions& options,
                                              Location loc) {
  RunRecord record(data, batches, options);
  record.training_fields_ = NamesOf(steps.train().signature());
  record.validation_fields_ = NamesOf(steps.validate().signature());
  RunFacts& facts = record.facts_;
  facts.fields = InWords(steps.roles());
  if (data.size()) facts.size = std::to_string(*data.size());
  facts.split =
      batches.split.empty() ? "no validation_fraction" : batches.split;
  facts.order = InWords(Order::Of(options));
  facts.seed = std::to_string(steps.module().seed());
  facts.rate = absl::StrFormat(
      "%.15g", OptimizerRecord::Of(steps.optimizer()).stated_rate);
  facts.tracer = kTracerDigest;
  LITHE_ASSIGN_OR_RETURN(facts.model,
                         steps.Fingerprint(batches.whole_training,
                                           /*with_loss=*/false, loc));
  LITHE_ASSIGN_OR_RETURN(facts.loss,
                         steps.Fingerprint(batches.whole_training,
                                           /*with_loss=*/true, loc));
  return record;
}

absl::Status RunRecord::NoteBatch(const DatasetIterator& position,
                                  const Fields& batch) {
  // Endless data has no whole pass, so an epoch of it must do.
  if (training_.is_whole ||
      (data_.endless() && training_.count >= options_.steps_per_epoch)) {
    return absl::OkStatus();
  }
  const int64_t pass = position.epoch(), index = position.index() - 1;
  if (training_.count == 0 || pass != training_.pass ||
      index != training_.first + training_.count) {
    training_ = {.order = Order::Of(options_), .pass = pass, .first = index};
  }
  if (!options_.distributed) {
    training_.Add(batch, training_fields_);
    return absl::OkStatus();
  }
  if (whole_.epoch() != pass || whole_.index() != index) {
    whole_.Seek(pass, index);
  }
  LITHE_ASSIGN_OR_RETURN(const auto whole, whole_.Next());
  if (whole) training_.Add(*whole, training_fields_);
  return absl::OkStatus();
}

void RunRecord::NoteEndOfPass(int64_t pass) {
  if (training_.count > 0 && training_.pass == pass && training_.first == 0) {
    training_.is_whole = 1;
  }
}

absl::Status RunRecord::NoteValidation() {
  if (validation_.count > 0) return absl::OkStatus();
  const Reading all = {.order = Order::Of(options_),
                       .count = std::numeric_limits<int64_t>::max()};
  LITHE_ASSIGN_OR_RETURN(
      validation_, all.Repeat(*batches_.whole_validation, validation_fields_));
  return absl::OkStatus();
}

RunFacts RunRecord::Facts(const Progress& progress) const {
  RunFacts facts = facts_;
  facts.training_data = training_.ToString();
  facts.validation_data = validation_.ToString();
  facts.epochs = std::to_string(progress.epochs);
  facts.place = progress.mid_pass  ? kWithinPass
                : progress.stopped ? kStopped
                                   : kBetweenEpochs;
  return facts;
}

absl::StatusOr<bool> RunRecord::StillReads(const Reading& saved,
                                           bool validation) const {
  if (saved.count == 0 || (validation && !batches_.validation)) return true;
  const absl::StatusOr<Batches> batches = Prepare(data_, options_, saved.order);
  if (!batches.ok()) return false;
  const auto read = [&] {
    return validation ? saved.Repeat(*batches->validation, validation_fields_)
                      : saved.Repeat(batches->training, training_fields_);
  };
  LITHE_ASSIGN_OR_RETURN(const Reading again, read());
  if (again.digest == saved.digest) return true;
  // Data with randomness of its own does not equal itself, and shows nothing.
  LITHE_ASSIGN_OR_RETURN(const Reading once_more, read());
  return once_more.digest != again.digest;
}

absl::Status RunRecord::CompareData(const RunFacts& saved,
                                    std::vector<std::string>& differences) {
  training_ = Reading::Parse(saved.training_data);
  validation_ = Reading::Parse(saved.validation_data);
  LITHE_ASSIGN_OR_RETURN(bool same,
                         StillReads(training_, /*validation=*/false));
  if (!same) differences.emplace_back("the training data has other values");
  LITHE_ASSIGN_OR_RETURN(same, StillReads(validation_, /*validation=*/true));
  if (!same) differences.emplace_back("the validation data has other values");
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> RunRecord::Compare(
    const RunFacts& saved) {
  std::vector<std::string> differences;
  const auto compare = [&](const char* what, std::string RunFacts::* fact) {
    const std::string &was = saved.*fact, &is = facts_.*fact;
    if (was.empty() || is.empty() || was == is) return;
    differences.push_back(
        absl::StrFormat("%s was %s, but is %s", what, was, is));
  };
  compare("the choice of fields", &RunFacts::fields);
  compare("the size of the training data", &RunFacts::size);
  compare("the held-out data", &RunFacts::split);
  if (differences.empty()) {
    LITHE_RETURN_IF_ERROR(CompareData(saved, differences));
  }
  // Data of other types or shapes changes the fingerprints too.
  const bool data_differs = !differences.empty();
  if (saved.tracer == facts_.tracer && saved.model != facts_.model) {
    differences.emplace_back(
        data_differs ? "the model, or the type of its inputs, differs"
                     : "the model has other layers, options or ops");
  } else if (saved.tracer == facts_.tracer && saved.loss != facts_.loss) {
    differences.emplace_back("the loss or the regularizer differs");
  }
  // These may change between epochs, if more epochs follow to show it.
  int64_t epochs = 0;
  const bool between =
      saved.place == kBetweenEpochs && absl::SimpleAtoi(saved.epochs, &epochs);
  if (!between || epochs >= options_.epochs) {
    compare("the order of the data", &RunFacts::order);
    compare("the model's seed", &RunFacts::seed);
  }
  // With fewer epochs, this may be an earlier phase of the program that saved.
  if (between && epochs == options_.epochs) {
    compare("no epoch is left to run, and the learning rate", &RunFacts::rate);
  }
  return differences;
}

}  // namespace lithe::internal
