// Low-rank adaptation: fine-tuning that trains a small change to each kernel.
//
//   nn::Lora lora(model, {.rank = 8, .targets = {"*/query", "*/value"}});
//   Fit(model, adam, loss, data);        // Trains the adapters alone.
//   Checkpoint().Add(lora).Save(path);   // Saves them alone.
//   lora.Merge();

#ifndef LITHE_LORA_H_
#define LITHE_LORA_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "lithe/any_int.h"
#include "lithe/expr.h"
#include "lithe/module.h"
#include "lithe/variable.h"

namespace lithe {
namespace internal {
struct LoraState;
}

namespace nn {

// The target that an empty list stands for.
inline constexpr char kEveryKernel[] = "*kernel";

struct LoraOptions {
  AnyInt rank = 8;
  // The change is scaled by alpha / rank. By default that is 1.
  std::optional<double> alpha = {};
  // Paths from the base, in which "*" stands for any text. That of a weight
  // names it, and that of a module its kernels. By default, every kernel.
  std::vector<std::string> targets = {};
  std::string name = "lora";
};

// Freezes `base` and becomes its child. While it lives, the layers of `base`
// see each target weight as `weight + alpha / rank * a @ b`. `b` starts at 0,
// so the model starts as it was.
class Lora : public Module {
 public:
  explicit Lora(Module& base, LoraOptions options = {});

  // While tracing: `weight`, of two or more axes, with its change. It is for a
  // variable that no layer makes, which it freezes too.
  Expr Adapt(const Variable& weight, Location loc = Location::current());

  // Adds each change to its weight, and leaves the model and its checkpoints
  // with no adapters. The base stays frozen.
  absl::Status Merge(Location loc = Location::current());

  void ListState(StateList& state) override;

 private:
  friend internal::LoraState;

  std::shared_ptr<internal::LoraState> state_;
};

}  // namespace nn
}  // namespace lithe

#endif  // LITHE_LORA_H_
