// Traces the tagger's functions and exports them, while the project is built.

#include <cmath>
#include <iostream>

#include "examples/aot_tagger/sizes.h"
#include "examples/tagger/model.h"
#include "lithe/export.h"

namespace lithe::example {
namespace {

absl::Status ExportTagger(const std::string& path) {
  Tagger model(kMaxWords, kMaxTags);
  Adam adam;
  const Generator generator;
  const Variable tag_count("tag_count", Tensor::Scalar(kMaxTags));
  const auto logits_of = [&](const Expr& words) {
    return model(words) +
           Select(Cast(Range(kMaxTags), kInt64) < tag_count, 0.0, -INFINITY);
  };
  const RaggedTensorSpec words("words", kInt32, {"batch", Ragged("length")});

  LITHE_ASSIGN_OR_RETURN(const Function step,
                         Trace({words, words.WithName("label")},
                               [&](const Expr& ids, const Expr& label) {
                                 const Expr logits = logits_of(ids);
                                 Expr loss = SparseCrossEntropy(label, logits);
                                 adam.Minimize(loss, model);
                                 return std::pair(loss,
                                                  Cast(ArgMax(logits), kInt32));
                               }));
  LITHE_ASSIGN_OR_RETURN(const Function predict,
                         Trace({words}, [&](const Expr& ids) {
                           return Cast(ArgMax(logits_of(ids)), kInt32);
                         }));

  // The table is drawn at run time, so that it follows --seed. Until then it is
  // zeros, which take no room in the library.
  const Variable table = model.embedding.variables()[0];
  LITHE_RETURN_IF_ERROR(table.Assign(*Tensor::Zeros(kFloat32, table.shape())));
  LITHE_ASSIGN_OR_RETURN(
      const Function initialize,
      Trace({TensorSpec("tags", kInt64, {})}, [&](const Expr& tags) {
        Assign(tag_count, tags);
        Assign(table, generator.Uniform(DrawShape::Like(table),
                                        {.low = -0.05, .high = 0.05}));
      }));
  return Export(
      {{"initialize", initialize}, {"step", step}, {"predict", predict}}, path);
}

}  // namespace
}  // namespace lithe::example

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? lithe::example::ExportTagger(argv[1])
                : absl::InvalidArgumentError("usage: export-tagger FILE");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
