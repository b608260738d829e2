// Keeps inference during a fit from changing the training.

#ifndef LITHE_TRAINING_FIT_STATE_KEEPER_H_
#define LITHE_TRAINING_FIT_STATE_KEEPER_H_

#include <vector>

#include "lithe/module.h"

namespace lithe::internal {

// Watches what a model carries from call to call, such as the state of a
// recurrent layer, for the fit on this thread. Inference may move that on, as
// sampling needs, until PutBack(). What a callback assigns itself stays.
class StateKeeper {
 public:
  // Lives while a model runs in inference mode. Outside a fit it does nothing.
  class Inference {
   public:
    Inference();
    Inference(const Inference&) = delete;
    Inference& operator=(const Inference&) = delete;
    ~Inference();

   private:
    StateKeeper* const keeper_;
  };

  explicit StateKeeper(const nn::Module& model);
  StateKeeper(const StateKeeper&) = delete;
  StateKeeper& operator=(const StateKeeper&) = delete;
  ~StateKeeper();

  // Undoes the inference since the last call.
  void PutBack();

 private:
  // Takes in what has been assigned since inference last ran.
  void NoteAssignments();

  const nn::Module& model_;
  StateKeeper* const outer_;
  bool inferring_ = false;
  // All three are empty until inference runs.
  std::vector<Variable> variables_;
  std::vector<Tensor> for_training_;
  std::vector<Tensor> after_inference_;
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_STATE_KEEPER_H_
