// The `losses` family.

#include "lithe/losses.h"
#include "tests/conformance/registry.h"

namespace lithe::conformance {
namespace {

LossOptions Read(const Attribute& attrs) {
  LossOptions options;
  for (const auto& [name, number] :
       {std::pair("label_smoothing", &options.label_smoothing),
        std::pair("delta", &options.delta),
        std::pair("gamma", &options.gamma)}) {
    if (attrs.Has(name)) *number = attrs[name].Float();
  }
  if (attrs.Has("alpha")) options.alpha = attrs["alpha"].Float();
  if (attrs.Has("ignore_index")) {
    options.ignore_index = attrs["ignore_index"].Int();
  }
  if (attrs.Has("class_weights")) {
    for (const Attribute& each : attrs["class_weights"].Items()) {
      options.class_weights.push_back(each.Float());
    }
  }
  if (attrs.Has("reduction")) {
    options.reduction = attrs["reduction"].String() == "sum" ? Reduction::kSum
                                                             : Reduction::kNone;
  }
  return options;
}

Program Of(Loss::Supplied* loss) {
  return [loss](const Inputs& in, const Attribute& attrs) {
    return loss(in[0], in[1], Read(attrs), Location::current()).WithMask({});
  };
}

const Registration kRegistration({
    {"binary_cross_entropy", Of(BinaryCrossEntropy)},
    {"binary_focal_loss", Of(BinaryFocalLoss)},
    {"cosine_loss", Of(CosineLoss)},
    {"cross_entropy", Of(CrossEntropy)},
    {"focal_loss", Of(FocalLoss)},
    {"huber_loss", Of(HuberLoss)},
    {"kl_divergence", Of(KlDivergence)},
    {"sparse_cross_entropy", Of(SparseCrossEntropy)},
    {"sparse_focal_loss", Of(SparseFocalLoss)},
});

}  // namespace
}  // namespace lithe::conformance
