// What a thread holds for the tiles of either direction.

#ifndef LITHE_RUNTIME_ATTENTION_PASS_H_
#define LITHE_RUNTIME_ATTENTION_PASS_H_

#include "runtime/attention/lookahead.h"
#include "runtime/attention/rounding.h"
#include "runtime/attention/schedule.h"
#include "runtime/attention/stage.h"
#include "runtime/attention/survey.h"

namespace lithe::core::attention {

class Pass {
 protected:
  Pass(const Request& request, const Survey& survey, Arena& arena);

  // Follows Tile::MoveTo. The rows of the queries are read if `wanted`.
  void BeginTile(bool wanted);
  // Leaves the scaled products in `products`, and returns the panel that has
  // the scores: that one if it can, else `changed`. They may be the same.
  char* Score(const Visit& visit, char* products, char* changed);
  bool Changes(const Visit& visit) const {
    return request_.functions.change != nullptr && !visit.is_clear;
  }

  const Request& request_;
  const Routines& loops_;
  const Survey& survey_;
  Tile tile_;
  Lookahead lookahead_;
  Stage change_;
  Stage reweight_;
  const LaneVectors queries_;
  // As the `running` of Routines::exponentiate.
  char* const statistics_;
  char* const weights_;
  Matrix keys_ = {};
  Matrix values_ = {};
};

class Forward : Pass {
 public:
  Forward(const Request& request, const Survey& survey, Arena& arena);
  // The task has one tile.
  static void Run(Forward* const* passes, Task& task) { passes[0]->Run(task); }

 private:
  void Run(const Task& task);
  // Returns the highest score that it may have left out.
  double Accumulate(double floor);
  // If the request rounds, Accumulate only holds the exponentials for this.
  void CombineHeld(double floor);

  const LaneVectors sums_;
  const HeldPanels exponentials_;
  // The highest score when each block was exponentiated.
  const HeldPanels highest_;
  const RoundedBlock rounded_;
};

// Computes the weights again, block by block.
class Backward : Pass {
 public:
  Backward(const Request& request, const Survey& survey, Arena& arena);
  // There is a pass for each tile of the task.
  static void Run(Backward* const* passes, Task& task);

 private:
  void Begin(const Task& task, int64_t index);
  // Returns whether it has waited for its turn at the block.
  bool Step(int64_t block, Turn& turn);
  void End();

  // With one block of keys, its weights give the means.
  bool NeedsMeans() const { return tile_.problem().keys.count > kBlockKeys; }
  void FindMeans();
  // A rounded result does not give them. This holds all that it computes.
  void SumMeans();
  bool Holds() const { return request_.rounds() && NeedsMeans(); }
  struct Panels {
    char* products;
    char* weights;
    char* of_weights;
  };
  Panels PanelsOf(const Visit& visit) const;
  bool PullsChange(const Visit& visit) const {
    return Changes(visit) && request_.functions.change_grad != nullptr;
  }
  void Weigh(const Visit& visit, const Panels& panels);
  // Returns the panel that has the final weights.
  char* Reweight(const Visit& visit, char* weights);
  void Pull(const Visit& visit, Turn& turn);
  char* KeyRow(const Strided& x, int64_t key) const;
  void ClearKeys(int64_t begin, int64_t end);

  const LaneVectors cotangents_;
  const LaneVectors results_;
  const LaneVectors of_queries_;
  // The scale in each lane.
  char* const scales_;
  // Each query's mean cotangent of a weight.
  char* const means_;
  char* const products_;
  char* const reweighted_;
  char* const of_weights_;
  char* const of_keys_;
  char* const of_values_;
  const HeldPanels held_products_;
  const HeldPanels held_weights_;
  const HeldPanels held_of_weights_;
  double floor_ = 0;
  // Whether this is the first tile, and the keys that it has set so far.
  bool sets_keys_ = false;
  int64_t keys_set_ = 0;
  bool has_pulled_ = false;
};

}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_PASS_H_
