#include "examples/common/classifier.h"

#include <iomanip>
#include <iostream>
#include <optional>
#include <vector>

#include "absl/flags/flag.h"
#include "lithe/training.h"

ABSL_FLAG(std::string, id_column, "series", "The column that groups the rows");
ABSL_FLAG(std::string, label_column, "label", "The column of classes");
ABSL_FLAG(std::vector<std::string>, value_columns, {},
          "The channels, between commas; by default every other column");
ABSL_FLAG(std::optional<float>, missing_value, std::nullopt,
          "What an empty cell stands for; by default it is an error");
ABSL_FLAG(std::string, decimal_mark, "", "'.' or ','; by default it is found");
ABSL_FLAG(std::string, encoding, "UTF-8", "Of files with no byte-order mark");
ABSL_FLAG(std::vector<std::string>, missing_text, lithe::UsualMissingText(),
          "What stands for a missing id or label, between commas");
ABSL_FLAG(bool, exact_labels, false, "Takes Up and up for two classes");
ABSL_FLAG(bool, multiline_cells, false,
          "Takes a quoted cell whose lines look like rows");

namespace lithe::example {
namespace {

SeriesCsvOptions CsvOptionsFromFlags() {
  return {.id_column = absl::GetFlag(FLAGS_id_column),
          .label_column = absl::GetFlag(FLAGS_label_column),
          .value_columns = absl::GetFlag(FLAGS_value_columns),
          .missing_value = absl::GetFlag(FLAGS_missing_value),
          .decimal_mark = absl::GetFlag(FLAGS_decimal_mark)[0],
          .encoding = absl::GetFlag(FLAGS_encoding),
          .missing_text = absl::GetFlag(FLAGS_missing_text),
          .exact_labels = absl::GetFlag(FLAGS_exact_labels),
          .multiline_cells = absl::GetFlag(FLAGS_multiline_cells)};
}

// Learnt from the training file and saved with the model, so that any later
// file is read the same way.
struct Preprocessing {
  Checkpoint State() {
    return Checkpoint()
        .Add("columns", columns)
        .Add("classes", classes)
        .Add("standardizer", standardizer);
  }

  // Finds the channels by name, in whatever order the file has them.
  absl::StatusOr<SeriesCsvFile> Read(const std::string& path,
                                     bool labelled) const {
    SeriesCsvOptions options = CsvOptionsFromFlags();
    options.require_labels = labelled;
    if (options.value_columns.empty()) options.value_columns = columns.tokens();
    LITHE_ASSIGN_OR_RETURN(SeriesCsvFile file, ReadSeriesCsv(path, options));
    const auto standard = standardizer.Apply(file.values);
    LITHE_RETURN_IF_ERROR(InFile(path, standard.status()));
    file.values = *standard;
    return file;
  }

  absl::StatusOr<Dataset> Examples(const SeriesCsvFile& file) const {
    LITHE_ASSIGN_OR_RETURN(Tensor labels, classes.Encode(file.labels));
    return Dataset::FromTensors({{"values", file.values}, {"label", labels}});
  }

  Vocabulary columns;
  Vocabulary classes;
  Standardizer standardizer;
};

struct Data {
  Dataset train;
  Dataset test;
};

// Fits `preprocessing` to the training file, and holds some of that out unless
// there is a test file.
absl::StatusOr<Data> Prepare(const SeriesCsvFile& file,
                             const Settings& settings,
                             Preprocessing& preprocessing) {
  LITHE_ASSIGN_OR_RETURN(preprocessing.columns,
                         Vocabulary::FromTokens(file.columns));
  preprocessing.classes = Vocabulary::FromLabels(file.labels);
  if (preprocessing.classes.size() < 2) {
    return absl::InvalidArgumentError(
        settings.train + ": training needs series of two or more labels");
  }
  Data data;
  LITHE_ASSIGN_OR_RETURN(data.train, preprocessing.Examples(file));
  if (settings.test.empty()) data.test = HoldOut(data.train, settings.seed);
  LITHE_ASSIGN_OR_RETURN(preprocessing.standardizer,
                         Standardizer::Fit(data.train, "values"));
  for (Dataset* part : {&data.train, &data.test}) {
    LITHE_ASSIGN_OR_RETURN(*part,
                           preprocessing.standardizer.Apply(*part, "values"));
  }
  return data;
}

absl::Status PrintLabels(nn::Sequential& model, const Vocabulary& classes,
                         const SeriesCsvFile& file, int64_t batch) {
  const ModelRef with_softmax(model, [&](const std::vector<Expr>& inputs) {
    return Softmax(model(inputs[0]));
  });
  LITHE_ASSIGN_OR_RETURN(
      Value predicted,
      Predict(with_softmax, Dataset::FromTensors({{"values", file.values}}),
              {.batch_size = batch}));
  LITHE_ASSIGN_OR_RETURN(Tensor probabilities, predicted.As<Tensor>());
  LITHE_ASSIGN_OR_RETURN(Tensor best, probabilities.ArgMax());
  std::cout << "series,label,probability\n"
            << std::fixed << std::setprecision(4);
  for (int64_t i = 0; i < best.size(); ++i) {
    const int64_t id = best.data<int64_t>()[i];
    std::cout << std::quoted(file.ids[i], '"', '"') << ','
              << std::quoted(classes.tokens()[id], '"', '"') << ','
              << probabilities.data<float>()[i * classes.size() + id] << '\n';
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunClassifier(const Settings& settings,
                           const AddLayers& add_layers,
                           const std::function<std::string()>& generate) {
  const bool trains = settings.load.empty();
  Preprocessing preprocessing;
  Data data;
  if (trains) {
    LITHE_ASSIGN_OR_RETURN(
        SeriesCsvFile file,
        settings.train.empty()
            ? ParseSeriesCsv(generate(), "the generated data")
            : ReadSeriesCsv(settings.train, CsvOptionsFromFlags()));
    LITHE_ASSIGN_OR_RETURN(data, Prepare(file, settings, preprocessing));
  } else {
    // This part comes first, as it gives the number of classes.
    LITHE_RETURN_IF_ERROR(
        preprocessing.State().Restore(settings.load, {.allow_unused = true}));
  }

  // Read the other files now, so that a bad one does not waste a training run.
  if (!settings.test.empty()) {
    LITHE_ASSIGN_OR_RETURN(SeriesCsvFile file,
                           preprocessing.Read(settings.test, true));
    const absl::StatusOr<Dataset> examples = preprocessing.Examples(file);
    LITHE_RETURN_IF_ERROR(InFile(settings.test, examples.status()));
    data.test = *examples;
  }
  SeriesCsvFile unlabelled;
  if (!settings.predict.empty()) {
    LITHE_ASSIGN_OR_RETURN(unlabelled,
                           preprocessing.Read(settings.predict, false));
  }

  nn::Sequential model;
  add_layers(model, preprocessing.classes.size());
  model.set_seed(settings.seed);
  Checkpoint saved = preprocessing.State().Add(model);

  Accuracy accuracy;
  Report report;
  if (trains) {
    Adam adam;
    FitOptions options = FitOptionsFrom(settings);
    options.metrics = {&accuracy};
    LITHE_ASSIGN_OR_RETURN(History history, Fit(model, adam, SparseCrossEntropy,
                                                data.train, options));
    report = ReportOf(history);
  } else {
    LITHE_RETURN_IF_ERROR(saved.Restore(settings.load));
  }
  if (!settings.save.empty()) LITHE_RETURN_IF_ERROR(saved.Save(settings.save));

  if (data.test.size() != 0) {
    LITHE_ASSIGN_OR_RETURN(Figures figures,
                           Evaluate(model, SparseCrossEntropy, data.test,
                                    {.batch_size = settings.batch,
                                     .metrics = {&accuracy},
                                     .precision = settings.precision}));
    report.test_score = figures.at("accuracy");
  }
  LITHE_RETURN_IF_ERROR(Publish(report, settings));
  if (settings.predict.empty()) return absl::OkStatus();
  return PrintLabels(model, preprocessing.classes, unlabelled, settings.batch);
}

}  // namespace lithe::example
