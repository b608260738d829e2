#include "lithe/pytorch.h"

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "lithe/attention.h"
#include "lithe/embedding_bag.h"
#include "lithe/image_layers.h"
#include "lithe/norm_layers.h"
#include "lithe/prelu.h"
#include "lithe/recurrent.h"
#include "lithe/status_macros.h"
#include "training/pytorch_files.h"
#include "training/pytorch_layouts.h"
#include "training/weights.h"

namespace lithe {
namespace {

using internal::Thirds;
using internal::ToKerasLayout;
using Names = std::map<std::string, std::string>;
using TensorMap = std::map<std::string, Tensor>;

template <typename... Kinds>
bool Is(nn::Module& module) {
  return (dynamic_cast<Kinds*>(&module) || ...);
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

// `path`, which is below `module`, as seen from there.
std::string PathFrom(const nn::Module& module, const std::string& path) {
  const size_t skipped = module.path().empty() ? 0 : module.path().size() + 1;
  return path.substr(std::min(skipped, path.size()));
}

// The variable that an nn::Lora has for `path`, such as "a/b/kernel.lora_a". A
// Lora that adapts "a" names it "a/lora/b.kernel.lora_a".
std::optional<Variable> FindAdapter(const nn::Module& model,
                                    const std::string& path) {
  auto dotted = [](const std::string& name) {
    return absl::StrReplaceAll(name, {{"/", "."}});
  };
  for (const Variable& variable : model.variables()) {
    std::vector<std::string> steps = absl::StrSplit(variable.name(), '/');
    if (steps.size() < 2) continue;
    steps.erase(steps.end() - 2);
    if (absl::StrJoin(steps, ".") == dotted(path)) return variable;
  }
  return std::nullopt;
}

// Rewrites a state_dict under Lithe's names and layouts. What the file lacks is
// left out, for the restore to report.
class Converter {
 public:
  Converter(internal::StateDict torch, nn::Module& model, const Names& names)
      : torch_(std::move(torch)), model_(model), names_(names) {}

  void Copy(const nn::Module& layer, const std::string& variable,
            const std::string& source) {
    if (const Tensor* tensor = Take(source)) Put(layer, variable, *tensor);
  }

  absl::Status Convert(nn::Module& layer, const std::string& source) {
    auto part = [&](const std::string& name) {
      return Join(source, ".", name);
    };
    if (Is<nn::Dense, nn::Conv1D, nn::Conv2D, nn::Conv3D, nn::Conv1DTranspose,
           nn::Conv2DTranspose, nn::Conv3DTranspose, nn::DepthwiseConv1D,
           nn::DepthwiseConv2D, nn::DepthwiseConv3D>(layer)) {
      return ConvertLinear(layer, "", source);
    }
    if (Is<nn::SeparableConv1D, nn::SeparableConv2D, nn::SeparableConv3D>(
            layer)) {
      return ConvertSeparable(layer, source);
    }
    if (Is<nn::Embedding, nn::EmbeddingBag>(layer)) {
      Copy(layer, "embeddings", part("weight"));
      if (const Tensor* table = Take(part("weight"))) tables_.push_back(*table);
    } else if (Is<nn::LayerNorm, nn::BatchNorm, nn::GroupNorm,
                  nn::InstanceNorm>(layer)) {
      Copy(layer, "gamma", part("weight"));
      Copy(layer, "beta", part("bias"));
      Copy(layer, "moving_mean", part("running_mean"));
      Copy(layer, "moving_variance", part("running_var"));
      Take(part("num_batches_tracked"));
    } else if (Is<nn::RmsNorm>(layer)) {
      Copy(layer, "scale", part("weight"));
    } else if (Is<nn::Prelu>(layer)) {
      if (const Tensor* slopes = Take(part("weight"))) {
        PutReshaped(layer, "alpha", *slopes, 0);
      }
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
      return ConvertByName(layer, source);
    }
    return absl::OkStatus();
  }

  // Also holds, under their own names, the file's entries that were not used.
  TensorMap Finish() {
    for (const auto& [layer, name] : tied_outputs_) {
      const std::optional<Variable> kernel = layer->FindVariable(name);
      std::vector<Tensor> fitting = tables_;
      std::erase_if(fitting, [&](const Tensor& table) {
        return !kernel || table.rank() != 2 ||
               table.dim(0) != kernel->shape().back();
      });
      if (fitting.size() == 1) Put(*layer, name, ToKerasLayout(fitting[0]));
    }
    for (const auto& [name, tensor] : torch_.Unused()) {
      converted_.emplace("PyTorch:" + name, tensor);
    }
    return std::move(converted_);
  }

 private:
  const Tensor* Take(const std::string& name) { return torch_.Take(name); }

  // The first of a module's parts that the file has.
  const Tensor* TakeAny(const std::string& module,
                        std::initializer_list<const char*> parts) {
    for (const char* part : parts) {
      if (const Tensor* tensor = Take(Join(module, ".", part))) return tensor;
    }
    return nullptr;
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

  // Splits or joins axes, if that is all it takes to fit. A matrix or a kernel
  // keeps the dim of `kept_axis`, so that a transposed one does not fit.
  void PutReshaped(const nn::Module& layer, const std::string& name,
                   const Tensor& value, int kept_axis) {
    const std::optional<Variable> variable = layer.FindVariable(name);
    bool fits = variable.has_value();
    if (fits && value.rank() > 1) {
      const ShapeView shape = variable->shape();
      const int window = value.rank() - 2;
      fits = std::ssize(shape) >= value.rank() &&
             (window > 0 ? value.shape().first(window) == shape.first(window) &&
                               value.dim(window) == 1
                         : value.dim(kept_axis) ==
                               (kept_axis == 0 ? shape.front() : shape.back()));
    }
    Put(layer, name,
        fits ? value.Reshape(variable->shape()).value_or(value) : value);
  }

  // A kernel, with its gain if it has one. `prefix` is that of its name.
  void PutKernel(const nn::Module& layer, const std::string& prefix,
                 const Tensor& weight) {
    const Tensor kernel = ToKerasLayout(weight);
    PutReshaped(layer, prefix + "kernel", kernel, prefix == "output/" ? -1 : 0);
    if (layer.FindVariable(prefix + "gain") && kernel.rank() > 1) {
      Put(layer, prefix + "gain", internal::SliceLengths(kernel));
    }
  }

  // The weight of a Linear or a convolution, if the file has it.
  absl::StatusOr<std::optional<Tensor>> WeightOf(const std::string& module) {
    if (auto* weight = TakeAny(module, {"weight", "base_layer.weight"})) {
      return *weight;
    }
    const Tensor* gain =
        TakeAny(module, {"weight_g", "parametrizations.weight.original0"});
    const Tensor* direction =
        TakeAny(module, {"weight_v", "parametrizations.weight.original1"});
    if (!gain || !direction) return std::nullopt;
    return internal::WithLengths(*direction, *gain);
  }

  absl::Status ConvertLinear(const nn::Module& layer, const std::string& prefix,
                             const std::string& source) {
    LITHE_ASSIGN_OR_RETURN(std::optional<Tensor> weight, WeightOf(source));
    if (weight) {
      PutKernel(layer, prefix, *weight);
    } else if (torch_.ties_output() && absl::EndsWith(source, "lm_head")) {
      tied_outputs_.emplace_back(&layer, prefix + "kernel");
    }
    if (const Tensor* bias = TakeAny(source, {"bias", "base_layer.bias"})) {
      PutReshaped(layer, prefix + "bias", *bias, 0);
    }
    ConvertAdapter(Join(layer.path(), "/", prefix + "kernel"), source);
    return absl::OkStatus();
  }

  // PEFT's low-rank change to the kernel at `path`.
  void ConvertAdapter(const std::string& path, const std::string& source) {
    for (const auto& [suffix, part] :
         {std::pair(".lora_a", "lora_A"), std::pair(".lora_b", "lora_B")}) {
      const std::string module = Join(source, ".", part);
      const Tensor* factor = TakeAny(module, {"weight", "default.weight"});
      if (factor == nullptr) continue;
      const std::optional<Variable> adapter =
          FindAdapter(model_, path + suffix);
      Tensor matrix = ToKerasLayout(*factor);
      if (adapter && matrix.rank() > 2) {
        matrix = matrix.Reshape(adapter->shape()).value_or(matrix);
      }
      Put(model_, PathFrom(model_, adapter ? adapter->name() : path + suffix),
          matrix);
    }
  }

  absl::Status ConvertSeparable(const nn::Module& layer,
                                const std::string& source) {
    std::pair<std::string, std::string> parts = absl::StrSplit(source, ',');
    if (parts.second.empty()) {
      const bool numbered = TakeAny(source, {"0.weight"}) != nullptr;
      parts = {Join(source, ".", numbered ? "0" : "depthwise"),
               Join(source, ".", numbered ? "1" : "pointwise")};
    }
    LITHE_ASSIGN_OR_RETURN(auto depthwise, WeightOf(parts.first));
    LITHE_ASSIGN_OR_RETURN(auto pointwise, WeightOf(parts.second));
    if (!depthwise || !pointwise) return absl::OkStatus();
    PutKernel(layer, "depthwise_", *depthwise);
    Put(layer, "pointwise_kernel", ToKerasLayout(*pointwise));
    const Tensor* bias = TakeAny(parts.second, {"bias"});
    if (const Tensor* earlier = TakeAny(parts.first, {"bias"})) {
      LITHE_ASSIGN_OR_RETURN(Tensor both,
                             internal::JoinBiases(*earlier, *pointwise, bias));
      Put(layer, "bias", both);
    } else if (bias) {
      Put(layer, "bias", *bias);
    }
    return absl::OkStatus();
  }

  // Any other module has the variables and the children of PyTorch's, by the
  // same names. Those that are mapped themselves are left to that.
  absl::Status ConvertByName(nn::Module& module, const std::string& source) {
    auto is_mapped = [&](const std::string& path) {
      return names_.contains(PathFrom(model_, path));
    };
    for (const Variable& variable : module.variables()) {
      const std::string name = PathFrom(module, variable.name());
      if (name.find('/') == std::string::npos && !is_mapped(variable.name())) {
        Copy(module, name, Join(source, ".", name));
      }
    }
    for (nn::Module* child : module.children()) {
      if (!child->name().empty() && is_mapped(child->path())) continue;
      LITHE_RETURN_IF_ERROR(Convert(*child, Join(source, ".", child->name())));
    }
    return absl::OkStatus();
  }

  absl::Status ConvertAttention(nn::Module& layer, const std::string& source) {
    auto part = [&](const std::string& name) {
      return Join(source, ".", name);
    };
    const std::string roles[] = {"query/", "key/", "value/"};
    for (int i = 0; i < 3; ++i) {
      const std::string own = part(roles[i].substr(0, 1) + "_proj");
      if (const Tensor* joint = Take(part("in_proj_weight"))) {
        LITHE_ASSIGN_OR_RETURN(Tensor weight, Thirds(*joint, {i}));
        PutKernel(layer, roles[i], weight);
      } else if (const Tensor* weight = Take(own + "_weight")) {
        PutKernel(layer, roles[i], *weight);
      }
      if (const Tensor* joint = Take(part("in_proj_bias"))) {
        LITHE_ASSIGN_OR_RETURN(Tensor bias, Thirds(*joint, {i}));
        PutReshaped(layer, roles[i] + "bias", bias, 0);
      }
      LITHE_RETURN_IF_ERROR(ConvertLinear(layer, roles[i], own));
    }
    LITHE_RETURN_IF_ERROR(ConvertLinear(layer, "output/", part("o_proj")));
    return ConvertLinear(layer, "output/", part("out_proj"));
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

  internal::StateDict torch_;
  nn::Module& model_;
  const Names& names_;
  // The embedding tables, and the kernels that are to equal one of them.
  std::vector<Tensor> tables_;
  std::vector<std::pair<const nn::Module*, std::string>> tied_outputs_;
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
  LITHE_ASSIGN_OR_RETURN(auto file, internal::StateDict::Read(path));
  Converter converter(std::move(file), model, names);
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
