// Metrics of classifiers, over all updates together and not a mean of batches.
// They take labels as Accuracy does, and honour masks and weights.

#ifndef LITHE_CLASSIFICATION_METRICS_H_
#define LITHE_CLASSIFICATION_METRICS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lithe/any_int.h"
#include "lithe/expr.h"
#include "lithe/metrics.h"
#include "lithe/tensor.h"

namespace lithe {

// How the classes make one figure.
enum class Average {
  // That of the positive class of a yes or no.
  kBinary,
  // From the counts of all classes together.
  kMicro,
  // The mean over the classes that occur among the labels or the predictions.
  kMacro,
  // The mean in which a class weighs as often as it is the label.
  kWeighted,
};

struct ClassMetricOptions {
  // kBinary takes a prediction for each label, or one for each of two classes.
  // The others take predictions [..., classes], of which the largest counts.
  Average average = Average::kBinary;
  // Needed unless the average is kBinary.
  AnyInt classes = 0;
  // Each class is a yes or no of its own, and the labels are [..., classes].
  bool multi_label = false;
  // A prediction above it is a yes. The default suits logits; probabilities
  // need 0.5.
  double threshold = 0;
  // Elements with this label are left out.
  std::optional<int64_t> ignore_index = {};
  // The default is its kind: "precision", "recall" or "f1".
  std::string name = {};
};

// What PrecisionScore, RecallScore and F1Score share. A ratio of nothing is 0.
class ClassMetric : public Metric {
 public:
  double Result() const override;
  // The figure of each class; for kBinary, of the positive one alone.
  std::vector<double> PerClass() const;

 protected:
  // The figure is hits / (share * predicted + (1 - share) * labelled).
  ClassMetric(const std::string& kind, double share,
              ClassMetricOptions options);

  void Accumulate(const Expr& labels, const Expr& predictions,
                  const Expr& weights) override;

 private:
  double share_;
  ClassMetricOptions options_;
};

// Of the elements predicted to be of a class, the share that are.
class PrecisionScore : public ClassMetric {
 public:
  explicit PrecisionScore(ClassMetricOptions options = {});
};

// Of the elements of a class, the share that are predicted to be.
class RecallScore : public ClassMetric {
 public:
  explicit RecallScore(ClassMetricOptions options = {});
};

// The harmonic mean of precision and recall.
class F1Score : public ClassMetric {
 public:
  explicit F1Score(ClassMetricOptions options = {});
};

enum class AucCurve {
  kRoc,
  // The area is the average precision.
  kPrecisionRecall,
};

struct AucOptions {
  AucCurve curve = AucCurve::kRoc;
  // False if the predictions are probabilities.
  bool from_logits = true;
  // 0 for a yes or no. Else the predictions are [..., classes], and the figure
  // is the mean area of each class against the rest.
  AnyInt classes = 0;
  // Each class is a yes or no of its own, and the labels are [..., classes].
  bool multi_label = false;
  // Predictions are counted in this many bins, within which they tie. By
  // default a bin spans a change of 0.2% in the logit.
  AnyInt bins = 16384;
  // Elements with this label are left out.
  std::optional<int64_t> ignore_index = {};
  std::string name = "auc";
};

// The area under a curve over all thresholds. A class counts once it has met
// both a yes and a no; before any has, the figure is 0.
class Auc : public Metric {
 public:
  explicit Auc(AucOptions options = {});

  double Result() const override;

 protected:
  void Accumulate(const Expr& labels, const Expr& predictions,
                  const Expr& weights) override;

 private:
  AucOptions options_;
};

struct TopKAccuracyOptions {
  AnyInt k = 5;
  // Elements with this label are left out.
  std::optional<int64_t> ignore_index = {};
  // The default is as in "top_5_accuracy".
  std::string name = {};
};

// How often the label is among the `k` largest of `predictions` [..., classes].
// Among ties the lower class is first.
class TopKAccuracy : public MeanMetric {
 public:
  explicit TopKAccuracy(const TopKAccuracyOptions& options = {});
};

struct PerplexityOptions {
  // False if the predictions are probabilities.
  bool from_logits = true;
  // Elements with this label are left out.
  std::optional<int64_t> ignore_index = {};
  std::string name = "perplexity";
};

// e to the mean SparseCrossEntropy of all tokens.
class Perplexity : public MeanMetric {
 public:
  explicit Perplexity(const PerplexityOptions& options = {});

  double Result() const override;
};

struct ConfusionMatrixOptions {
  // With 2, it also takes one prediction for each label.
  AnyInt classes = 2;
  // Such a prediction above it is class 1. The default suits logits.
  double threshold = 0;
  // Elements with this label are left out.
  std::optional<int64_t> ignore_index = {};
  std::string name = "confusion";
};

// How often each class is taken for each other.
class ConfusionMatrix : public Metric {
 public:
  explicit ConfusionMatrix(ConfusionMatrixOptions options = {});

  // Float64 [classes, classes], with a row for each label and a column for each
  // predicted class.
  Tensor Counts() const;
  // The share on the diagonal, which is the accuracy.
  double Result() const override;

 protected:
  void Accumulate(const Expr& labels, const Expr& predictions,
                  const Expr& weights) override;

 private:
  ConfusionMatrixOptions options_;
};

}  // namespace lithe

#endif  // LITHE_CLASSIFICATION_METRICS_H_
