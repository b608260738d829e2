#include "training/fit/state_keeper.h"

#include <cstring>
#include <utility>

#include "training/fit_memory.h"

namespace lithe::internal {
namespace {

thread_local StateKeeper* innermost = nullptr;

// Unlike ==, it finds a NaN unchanged.
bool SameBits(const Tensor& a, const Tensor& b) {
  return a.size() == 0 || std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

}  // namespace

StateKeeper::Inference::Inference()
    : keeper_(innermost && !innermost->inferring_ ? innermost : nullptr) {
  if (keeper_ == nullptr) return;
  keeper_->inferring_ = true;
  if (!keeper_->variables_.empty()) {
    keeper_->NoteAssignments();
    return;
  }
  keeper_->variables_ = FitMemory::CarriedState(keeper_->model_);
  keeper_->for_training_ = ReadVariables(keeper_->variables_);
}

StateKeeper::Inference::~Inference() {
  if (keeper_ == nullptr) return;
  keeper_->after_inference_ = ReadVariables(keeper_->variables_);
  keeper_->inferring_ = false;
}

StateKeeper::StateKeeper(const nn::Module& model)
    : model_(model), outer_(std::exchange(innermost, this)) {}

StateKeeper::~StateKeeper() {
  PutBack();
  innermost = outer_;
}

void StateKeeper::NoteAssignments() {
  const std::vector<Tensor> present = ReadVariables(variables_);
  for (size_t i = 0; i < present.size(); ++i) {
    if (!SameBits(present[i], after_inference_[i])) {
      for_training_[i] = present[i];
    }
  }
}

void StateKeeper::PutBack() {
  if (variables_.empty()) return;
  NoteAssignments();
  // The types are those that were read.
  AssignVariables(variables_, for_training_).IgnoreError();
  variables_.clear();
  for_training_.clear();
  after_inference_.clear();
}

}  // namespace lithe::internal
