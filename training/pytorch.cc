#include "lithe/pytorch.h"

#include <set>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "lithe/attention.h"
#include "lithe/recurrent.h"
#include "lithe/safetensors.h"
#include "lithe/status_macros.h"

namespace lithe {
namespace {

using TensorMap = std::map<std::string, Tensor>;

template <typename T>
bool Is(nn::Module& module) {
  return dynamic_cast<T*>(&module) != nullptr;
}

nn::Module* FindModule(nn::Module& module, const std::string& path) {
  if (module.path() == path) return &module;
  for (nn::Module* child : module.children()) {
    if (nn::Module* found = FindModule(*child, path)) return found;
  }
  return nullptr;
}

std::string Join(const std::string& a, const char* mark, const std::string& b) {
  return a.empty() || b.empty() ? a + b : a + mark + b;
}

// PyTorch's [out, in, window...] as [window..., in, out]; a matrix is simply
// transposed.
Tensor ToKerasLayout(const Tensor& weight) {
  if (weight.rank() < 2 || weight.size() == 0) return weight;
  const int64_t outs = weight.dim(0), ins = weight.dim(1);
  const int64_t places = weight.size() / (outs * ins);
  std::vector<int64_t> shape(weight.shape().begin() + 2, weight.shape().end());
  shape.insert(shape.end(), {ins, outs});
  const std::vector<double> source = weight.ToVector<double>();
  std::vector<double> moved;
  moved.reserve(source.size());
  for (int64_t place = 0; place < places; ++place) {
    for (int64_t in = 0; in < ins; ++in) {
      for (int64_t out = 0; out < outs; ++out) {
        moved.push_back(source[(out * ins + in) * places + place]);
      }
    }
  }
  return *Tensor::Vector(moved).Reshape(shape);
}

// The given thirds of the first axis, joined.
absl::StatusOr<Tensor> Thirds(const Tensor& tensor, std::vector<int> thirds) {
  if (tensor.dim(0) % 3 != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("the weight ", tensor.TypeString(),
                     " does not divide into three parts"));
  }
  const int64_t size = tensor.dim(0) / 3;
  std::vector<Tensor> parts;
  for (int third : thirds) {
    LITHE_ASSIGN_OR_RETURN(parts.emplace_back(),
                           tensor.Slice(third * size, (third + 1) * size));
  }
  return Tensor::Concat(parts);
}

// Rewrites a state_dict under Lithe's names and layouts. What the file lacks is
// left out, for the restore to report.
class Converter {
 public:
  explicit Converter(TensorMap torch) : torch_(std::move(torch)) {}

  void Copy(const nn::Module& layer, const std::string& variable,
            const std::string& source) {
    if (const Tensor* tensor = Take(source)) Put(layer, variable, *tensor);
  }

  absl::Status Convert(nn::Module& layer, const std::string& source) {
    auto part = [&](const char* name) { return Join(source, ".", name); };
    if (Is<nn::Dense>(layer) || Is<nn::Conv1D>(layer) ||
        Is<nn::Conv2D>(layer)) {
      if (const Tensor* weight = Take(part("weight"))) {
        Put(layer, "kernel", ToKerasLayout(*weight));
      }
      Copy(layer, "bias", part("bias"));
    } else if (Is<nn::Embedding>(layer)) {
      Copy(layer, "embeddings", part("weight"));
    } else if (Is<nn::LayerNorm>(layer) || Is<nn::BatchNorm>(layer)) {
      Copy(layer, "gamma", part("weight"));
      Copy(layer, "beta", part("bias"));
      Copy(layer, "moving_mean", part("running_mean"));
      Copy(layer, "moving_variance", part("running_var"));
      Take(part("num_batches_tracked"));
    } else if (auto* rnn = dynamic_cast<nn::Recurrent*>(&layer)) {
      return ConvertRecurrent(*rnn, source, "");
    } else if (auto* both = dynamic_cast<nn::BidirectionalBase*>(&layer)) {
      LITHE_RETURN_IF_ERROR(ConvertRecurrent(both->forward(), source, ""));
      return ConvertRecurrent(both->backward(), source, "_reverse");
    } else if (Is<nn::MultiHeadAttention>(layer)) {
      return ConvertAttention(layer, source);
    } else if (Is<nn::TransformerEncoderLayer>(layer)) {
      return ConvertTransformer(layer, source);
    } else {
      return absl::InvalidArgumentError(
          "PyTorch has no layer like it: map its layers or variables one by "
          "one");
    }
    return absl::OkStatus();
  }

  // Also holds, under their own names, the file's entries that were not used.
  TensorMap Finish() {
    for (const auto& [name, tensor] : torch_) {
      if (!used_.contains(name)) converted_.emplace("PyTorch:" + name, tensor);
    }
    return std::move(converted_);
  }

 private:
  const Tensor* Take(const std::string& name) {
    const auto found = torch_.find(name);
    if (found == torch_.end()) return nullptr;
    used_.insert(name);
    return &found->second;
  }

  void Put(const nn::Module& layer, const std::string& name, Tensor value) {
    const std::optional<Variable> variable = layer.FindVariable(name);
    if (variable && IsFloat(value.dtype()) && IsFloat(variable->dtype())) {
      value = value.Cast(variable->dtype());
    }
    converted_[Join(layer.path(), "/", name)] = std::move(value);
  }

  absl::Status ConvertRecurrent(nn::Recurrent& layer, const std::string& source,
                                const char* direction) {
    const auto* cell = dynamic_cast<nn::GatedCell*>(&layer.cell());
    const bool is_gru = Is<nn::GruCell>(layer.cell());
    if (cell == nullptr || (is_gru && !cell->options().reset_after)) {
      return absl::InvalidArgumentError(
          "PyTorch has only the LSTM, the simple RNN, and the GRU with "
          "reset_after");
    }
    const size_t colon = source.rfind(':');
    const std::string number =
        colon == std::string::npos ? "0" : source.substr(colon + 1);
    std::map<std::string, Tensor> parts;
    for (const char* part : {"weight_ih", "weight_hh", "bias_ih", "bias_hh"}) {
      const Tensor* tensor =
          Take(Join(source.substr(0, colon), ".",
                    absl::StrCat(part, "_l", number, direction)));
      if (tensor == nullptr) continue;
      // PyTorch's GRU has the reset gate first.
      LITHE_ASSIGN_OR_RETURN(parts[part],
                             is_gru ? Thirds(*tensor, {1, 0, 2}) : *tensor);
    }
    if (parts.contains("weight_ih") && parts.contains("weight_hh")) {
      Put(layer, "kernel", ToKerasLayout(parts["weight_ih"]));
      Put(layer, "recurrent_kernel", ToKerasLayout(parts["weight_hh"]));
    }
    if (!parts.contains("bias_ih") && !parts.contains("bias_hh")) {
      return absl::OkStatus();
    }
    LITHE_ASSIGN_OR_RETURN(Tensor biases,
                           Tensor::Stack({parts["bias_ih"], parts["bias_hh"]}));
    if (!is_gru) {
      std::vector<double> sum = biases.ToVector<double>();
      const size_t size = sum.size() / 2;
      for (size_t i = 0; i < size; ++i) sum[i] += sum[size + i];
      sum.resize(size);
      biases = Tensor::Vector(sum);
    }
    Put(layer, "bias", biases);
    return absl::OkStatus();
  }

  // Splits the heads out of a matrix or a bias, if that is all it takes to fit.
  void PutByHead(const nn::Module& layer, const std::string& name,
                 const Tensor& flat) {
    const std::optional<Variable> variable = layer.FindVariable(name);
    const int kept_axis = name == "output/kernel" ? -1 : 0;
    const bool fits =
        variable &&
        (flat.rank() == 1 ||
         flat.dim(kept_axis) == (kept_axis == 0 ? variable->shape().front()
                                                : variable->shape().back()));
    Put(layer, name,
        fits ? flat.Reshape(variable->shape()).value_or(flat) : flat);
  }

  absl::Status ConvertAttention(nn::Module& layer, const std::string& source) {
    auto take = [&](const std::string& name) {
      return Take(Join(source, ".", name));
    };
    const std::string roles[] = {"query", "key", "value"};
    for (int i = 0; i < 3; ++i) {
      if (const Tensor* joint = take("in_proj_weight")) {
        LITHE_ASSIGN_OR_RETURN(Tensor weight, Thirds(*joint, {i}));
        PutByHead(layer, roles[i] + "/kernel", ToKerasLayout(weight));
      } else if (auto* own = take(roles[i].substr(0, 1) + "_proj_weight")) {
        PutByHead(layer, roles[i] + "/kernel", ToKerasLayout(*own));
      }
      if (const Tensor* joint = take("in_proj_bias")) {
        LITHE_ASSIGN_OR_RETURN(Tensor bias, Thirds(*joint, {i}));
        PutByHead(layer, roles[i] + "/bias", bias);
      }
    }
    if (const Tensor* weight = take("out_proj.weight")) {
      PutByHead(layer, "output/kernel", ToKerasLayout(*weight));
    }
    Copy(layer, "output/bias", Join(source, ".", "out_proj.bias"));
    return absl::OkStatus();
  }

  absl::Status ConvertTransformer(nn::Module& layer,
                                  const std::string& source) {
    const bool decodes = Is<nn::TransformerDecoderLayer>(layer);
    const std::map<std::string, std::string> parts = {
        {"self", "self_attn"},
        {"self_norm", "norm1"},
        {"cross", "multihead_attn"},
        {"cross_norm", "norm2"},
        {"ffn0", "linear1"},
        {"ffn1", "linear2"},
        {"ffn_norm", decodes ? "norm3" : "norm2"}};
    for (nn::Module* child : layer.children()) {
      const auto part = parts.find(child->name());
      if (part == parts.end()) continue;
      LITHE_RETURN_IF_ERROR(Convert(*child, Join(source, ".", part->second)));
    }
    return absl::OkStatus();
  }

  const TensorMap torch_;
  std::set<std::string> used_;
  TensorMap converted_;
};

// Generators, flags and a stateful layer's state have no place in a state_dict.
bool IsWeight(const Variable& variable) {
  const std::string& name = variable.name();
  return IsFloat(variable.dtype()) &&
         !absl::StartsWith(name.substr(name.rfind('/') + 1), "rnn_state");
}

}  // namespace

absl::StatusOr<RestoreReport> ImportPyTorch(
    const std::string& path, nn::Module& model,
    const std::map<std::string, std::string>& names,
    const RestoreOptions& options) {
  std::vector<Variable> weights = model.variables();
  std::erase_if(weights, [](const Variable& each) { return !IsWeight(each); });
  if (weights.empty()) {
    return absl::FailedPreconditionError(
        "the model has no weights yet: build or trace it before ImportPyTorch");
  }
  LITHE_ASSIGN_OR_RETURN(Safetensors file, ReadSafetensors(path));
  Converter converter(std::move(file.tensors));
  for (const auto& [target, source] : names) {
    absl::Status status;
    if (model.FindVariable(target)) {
      converter.Copy(model, target, source);
    } else if (auto* layer =
                   FindModule(model, Join(model.path(), "/", target))) {
      status = converter.Convert(*layer, source);
    } else {
      status = absl::InvalidArgumentError(
          "the model has no such layer or variable; Summary() lists them");
    }
    if (!status.ok()) {
      return absl::InvalidArgumentError(
          absl::StrFormat("%s: cannot load \"%s\" into \"%s\": %s", path,
                          source, target, status.message()));
    }
  }
  return Checkpoint().Add(weights).RestoreFromTensors(converter.Finish(), path,
                                                      options);
}

}  // namespace lithe
