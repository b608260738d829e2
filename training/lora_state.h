#ifndef LITHE_TRAINING_LORA_STATE_H_
#define LITHE_TRAINING_LORA_STATE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lithe/lora.h"
#include "training/variable_store.h"

namespace lithe::internal {

// The value of a weight of `module`, with the change of each Lora above it.
Expr ReadAdapted(const nn::Module& module, const VariableStore::Entry& weight,
                 Location loc);

// `x` times `kernel`, which is the weight `name` of `module` as a matrix. A
// Lora's factors multiply `x` in turn, so that no gradient is of the full size.
Expr Project(const Expr& x, const Expr& kernel, nn::Module& module,
             std::string_view name);

struct LoraState {
  // Their product is the change to a weight, as a matrix.
  struct Factors {
    Expr ProductLike(const Variable& weight) const;

    Expr a;
    Expr b;
  };

  // The path of `weight` from the base.
  std::string PathOf(const Variable& weight) const;
  bool IsTarget(const VariableStore::Entry& weight) const;
  // The leading axes whose dims multiply to `fan_in` are the inputs; else all
  // but the last are.
  Factors FactorsOf(const Variable& weight, int64_t fan_in, Location loc) const;

  nn::Lora& lora;
  const nn::Module& base;
  nn::LoraOptions options;
  // Why the targets are wrong, if the base had its weights to show it.
  std::string error = {};
  // Those given to Adapt().
  std::vector<Variable> others = {};
  bool merged = false;
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_LORA_STATE_H_
