#ifndef LITHE_TRAINING_LORA_STATE_H_
#define LITHE_TRAINING_LORA_STATE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "lithe/lora.h"
#include "training/variable_store.h"

namespace lithe::internal {

struct LoraState {
  // `value`, which is that of `weight`, with the change of each Lora of `base`.
  static Expr Adapted(const nn::Module& base,
                      const VariableStore::Entry& weight, Expr value,
                      Location loc);

  // The path of `weight` from the base.
  std::string PathOf(const Variable& weight) const;
  bool IsTarget(const VariableStore::Entry& weight) const;
  // The leading axes whose dims multiply to `fan_in` are the inputs; else all
  // but the last are.
  Expr Change(const Variable& weight, int64_t fan_in, Location loc) const;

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
