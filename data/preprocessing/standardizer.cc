#include <cmath>

#include "absl/strings/str_format.h"
#include "data/datasets/mapping.h"
#include "lithe/preprocessing.h"
#include "lithe/status_macros.h"

namespace lithe {
namespace {

int64_t Channels(const Tensor& values) {
  return values.rank() == 0 ? 1 : values.dim(-1);
}

absl::Status CheckChannels(const Tensor& values, size_t channels) {
  // A vector can be a sequence of one channel.
  if (IsFloat(values.dtype()) &&
      (Channels(values) == static_cast<int64_t>(channels) ||
       (channels == 1 && values.rank() == 1))) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "the standardizer needs floats with %d channels on the last axis, but "
      "got %s",
      channels, values.TypeString()));
}

// A last axis counts steps if it varies, and examples if it is also the first
// axis of something that `has_rows`.
bool HasOneChannel(const Spec& spec, bool has_rows) {
  return spec.rank() > 0 &&
         (!spec.dims().back().is_static() || (has_rows && spec.rank() == 1));
}

// Welford's method, which stays accurate when the mean dwarfs the deviation.
struct Moments {
  absl::Status Add(const Value& value) {
    if (value.array()) {
      for (const Tensor& each : *value.array())
        LITHE_RETURN_IF_ERROR(Add(each));
      return absl::OkStatus();
    }
    Tensor values = value.ragged() ? value.ragged()->values() : *value.tensor();
    if (one_channel) values = *values.Reshape({values.size(), 1});
    if (rows == 0) mean = squares = std::vector<double>(Channels(values));
    LITHE_RETURN_IF_ERROR(CheckChannels(values, mean.size()));
    if (values.dtype() == kBFloat16) values = values.Cast(kFloat32);
    const float* narrow = values.data<float>();
    const double* wide = values.data<double>();
    for (int64_t i = 0; i < values.size(); ++i) {
      const size_t channel = i % mean.size();
      const double x = narrow != nullptr ? narrow[i] : wide[i];
      if (channel == 0) ++rows;
      if (!std::isfinite(x)) {
        return absl::InvalidArgumentError(
            absl::StrFormat("cannot standardise: row %d has %g in channel %d",
                            rows - 1, x, channel));
      }
      const double step = x - mean[channel];
      mean[channel] += step / static_cast<double>(rows);
      squares[channel] += step * (x - mean[channel]);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<double>> Scales() const {
    if (rows == 0) {
      return absl::InvalidArgumentError(
          "cannot fit a standardizer to no values");
    }
    if (rows == 1 && mean.size() > 1) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "cannot fit a standardizer to one row of %d channels, which would "
          "all become 0; channels are on the last axis, so pass more rows, or "
          "a vector for one channel",
          mean.size()));
    }
    std::vector<double> scales;
    for (double sum : squares) {
      if (!std::isfinite(sum)) {
        return absl::InvalidArgumentError(absl::StrFormat(
            "cannot standardise channel %d, whose variance overflows float64; "
            "scale it down first",
            scales.size()));
      }
      scales.push_back(sum > 0 ? std::sqrt(sum / static_cast<double>(rows))
                               : 1);
    }
    return scales;
  }

  bool one_channel = false;
  int64_t rows = 0;
  std::vector<double> mean;
  std::vector<double> squares;
};

template <typename Function>
absl::StatusOr<RaggedTensor> OnValues(const RaggedTensor& ragged,
                                      Function function) {
  // With no axis after the ragged one, there is a single channel.
  Tensor values = ragged.values();
  if (values.rank() == 1) values = *values.Reshape({values.size(), 1});
  LITHE_ASSIGN_OR_RETURN(values, function(values));
  LITHE_ASSIGN_OR_RETURN(values, values.Reshape(ragged.values().shape()));
  return ragged.WithValues(std::move(values));
}

}  // namespace

absl::StatusOr<Standardizer> Standardizer::Fit(const Value& values) {
  Moments moments = {.one_channel = HasOneChannel(values.ToSpec(),
                                                  values.tensor() != nullptr)};
  LITHE_RETURN_IF_ERROR(moments.Add(values));
  Standardizer standardizer;
  LITHE_ASSIGN_OR_RETURN(standardizer.scale_, moments.Scales());
  standardizer.mean_ = std::move(moments.mean);
  return standardizer;
}

absl::StatusOr<Standardizer> Standardizer::Fit(const Dataset& dataset,
                                               const std::string& field) {
  if (dataset.endless()) {
    return absl::InvalidArgumentError(
        "cannot fit a standardizer to an endless dataset; do it before Repeat");
  }
  LITHE_ASSIGN_OR_RETURN(const Signature spec, dataset.signature({field}));
  Moments moments = {.one_channel = HasOneChannel(spec[0], dataset.batched())};
  LITHE_RETURN_IF_ERROR(dataset.ForEach([&](const Fields& element) {
    if (element.Find(field + kMaskSuffix)) {
      return absl::InvalidArgumentError(
          "a standardizer would count padding; fit it before PaddedBatch");
    }
    const absl::StatusOr<Value> value = element.Get(field);
    return value.ok() ? moments.Add(*value) : value.status();
  }));
  Standardizer standardizer;
  LITHE_ASSIGN_OR_RETURN(standardizer.scale_, moments.Scales());
  standardizer.mean_ = std::move(moments.mean);
  return standardizer;
}

absl::StatusOr<Tensor> Standardizer::Transform(const Tensor& values,
                                               bool invert) const {
  if (mean_.empty()) {
    return absl::FailedPreconditionError(
        "the standardizer is empty; fit it, or restore it from a checkpoint");
  }
  LITHE_RETURN_IF_ERROR(CheckChannels(values, mean_.size()));
  if (values.dtype() == kBFloat16)
    return Transform(values.Cast(kFloat32), invert);
  LITHE_ASSIGN_OR_RETURN(Tensor result,
                         Tensor::Uninitialized(values.dtype(), values.shape()));
  const auto convert = [&]<typename T>(const T* from, T* to) {
    for (int64_t i = 0; i < values.size(); ++i) {
      const size_t c = i % mean_.size();
      to[i] = static_cast<T>(invert ? from[i] * scale_[c] + mean_[c]
                                    : (from[i] - mean_[c]) / scale_[c]);
    }
  };
  if (values.dtype() == kFloat32) {
    convert(values.data<float>(), result.mutable_data<float>());
  } else {
    convert(values.data<double>(), result.mutable_data<double>());
  }
  return result;
}

absl::StatusOr<Tensor> Standardizer::Apply(const Tensor& values) const {
  return Transform(values, /*invert=*/false);
}

absl::StatusOr<RaggedTensor> Standardizer::Apply(
    const RaggedTensor& values) const {
  return OnValues(values, [this](const Tensor& flat) { return Apply(flat); });
}

absl::StatusOr<Dataset> Standardizer::Apply(const Dataset& dataset,
                                            const std::string& field) const {
  const auto apply = [self = *this,
                      field](Fields element) -> absl::StatusOr<Fields> {
    LITHE_ASSIGN_OR_RETURN(Value value, element.Get(field));
    if (value.ragged()) {
      LITHE_ASSIGN_OR_RETURN(value, self.Apply(*value.ragged()));
    } else {
      LITHE_ASSIGN_OR_RETURN(const Tensor dense, value.As<Tensor>());
      LITHE_ASSIGN_OR_RETURN(value, self.Apply(dense));
    }
    return element.Set(field, std::move(value));
  };
  LITHE_ASSIGN_OR_RETURN(const Signature signature, dataset.signature());
  if (dataset.size() == 0) return dataset;
  LITHE_ASSIGN_OR_RETURN(const Signature spec, dataset.signature({field}));
  // Stacking vectors of one channel would make their steps look like channels.
  const bool rowwise =
      spec[0].rank() == 0 || spec[0].dims().back() == Dim(std::ssize(mean_));
  const Dataset result = rowwise
                             ? internal::MapRowwise(dataset, apply, signature)
                             : dataset.Map(apply, signature);
  LITHE_RETURN_IF_ERROR(result.Take(1).ToVector());
  return result;
}

absl::StatusOr<Tensor> Standardizer::Invert(const Tensor& values) const {
  return Transform(values, /*invert=*/true);
}

absl::StatusOr<RaggedTensor> Standardizer::Invert(
    const RaggedTensor& values) const {
  return OnValues(values, [this](const Tensor& flat) { return Invert(flat); });
}

void Standardizer::ListState(StateList& state) {
  state.AddTensor(
      "mean_and_scale",
      *Tensor::Stack({Tensor::Vector(mean_), Tensor::Vector(scale_)}),
      [this](const Tensor& saved) -> absl::StatusOr<StateList::Install> {
        if (saved.dtype() != kFloat64 || saved.rank() != 2 ||
            saved.dim(0) != 2) {
          return absl::InvalidArgumentError(
              "a standardizer is f64[2, channels], not " + saved.TypeString());
        }
        return [this, saved] {
          mean_ = saved.Row(0)->ToVector<double>();
          scale_ = saved.Row(1)->ToVector<double>();
        };
      });
}

}  // namespace lithe
