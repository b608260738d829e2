// Figures that accumulate inside a compiled step, and are read on the host.
// Make them outside the traced body.

#ifndef LITHE_METRICS_H_
#define LITHE_METRICS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lithe/checkpoint.h"
#include "lithe/expr.h"
#include "lithe/losses.h"
#include "lithe/variable.h"

namespace lithe {

// Named float64 totals: what every metric is made of.
class Accumulator : public Stateful {
 public:
  explicit Accumulator(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  const std::vector<Variable>& variables() const { return totals_; }

  // The figure over every update since the last reset.
  virtual double Result() const = 0;
  // Sets the totals to 0.
  void Reset();

  void ListState(StateList& state) override;

 protected:
  // A variable that starts at 0, named "`name()`/`total`". By default it is a
  // scalar.
  Variable AddTotal(const std::string& total,
                    const std::vector<int64_t>& shape = {});
  // The elements of the totals at one moment, in the order in which those were
  // added.
  std::vector<double> ReadTotals() const;

 private:
  std::string name_;
  std::vector<Variable> totals_;
};

// The weighted mean of all the real elements that it is given; 0 with none.
class RunningMean : public Accumulator {
 public:
  explicit RunningMean(std::string name = "mean");

  // `weights` and the mask of `values` cover its leading axes.
  void Update(const Expr& values, const Expr& weights = {},
              Location loc = Location::current());
  double Result() const override;
};

// Which values of a figure are the better ones, as early stopping asks.
enum class Better { kUnknown, kLower, kHigher };

// A figure of labels and predictions. To write one, derive from this or give
// MeanMetric a function.
class Metric : public Accumulator {
 public:
  explicit Metric(std::string name, Better better = Better::kUnknown)
      : Accumulator(std::move(name)), better_(better) {}

  Better better() const { return better_; }

  void Update(const Expr& labels, const Expr& predictions,
              const Expr& weights = {}, Location loc = Location::current());

 protected:
  // `weights` may be empty, and the other two may carry masks.
  virtual void Accumulate(const Expr& labels, const Expr& predictions,
                          const Expr& weights) = 0;

 private:
  Better better_;
};

// The weighted mean over real elements of a loss, or of any function with a
// value for each element: `MeanMetric mae("mae", MeanAbsoluteError);`
class MeanMetric : public Metric {
 public:
  // Of a supplied loss, lower is known to be better.
  MeanMetric(std::string name, Loss per_element,
             Better better = Better::kUnknown);

  double Result() const override;

 protected:
  void Accumulate(const Expr& labels, const Expr& predictions,
                  const Expr& weights) override;

 private:
  Loss per_element_;
};

// How often the largest of `predictions` [..., classes] is the label, which is
// an integer [...] or one-hot. A label of `ignore_index` is left out.
class Accuracy : public MeanMetric {
 public:
  explicit Accuracy(std::string name = "accuracy",
                    std::optional<int64_t> ignore_index = {});
};

// How often a prediction is above `threshold` just where its label is 1. The
// default suits logits; probabilities need 0.5.
class BinaryAccuracy : public MeanMetric {
 public:
  explicit BinaryAccuracy(std::string name = "accuracy", double threshold = 0);
};

}  // namespace lithe

#endif  // LITHE_METRICS_H_
