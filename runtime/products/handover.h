// Lets a thread that has finished take rows from one that has not. Cores differ
// in speed, and smaller blocks would each need their own copy of b.

#ifndef LITHE_RUNTIME_PRODUCTS_HANDOVER_H_
#define LITHE_RUNTIME_PRODUCTS_HANDOVER_H_

#include <atomic>
#include <cstdint>
#include <optional>

#include "runtime/products/block.h"
#include "runtime/products/steps.h"

namespace lithe::core::products {

// Some rows of c, which have had every step before `step`.
struct Remainder {
  Problem problem;
  Steps steps;
  Step step;
  Range rows;
};

// How far one thread has come. Others only call Take.
class Handover {
 public:
  // Offers the rows after the first band of the step. It first drops from
  // `work` any that were taken, and `work` must stay until Withdraw.
  void Offer(Remainder& work, const Step& step);
  // Claims the next band, which is empty at the end of the step.
  Range BandAfter(Range band);
  void Withdraw();

  // Takes the last rows, so that both threads should end together. If there are
  // none to take, sets `later` if the next step will have some.
  std::optional<Remainder> Take(bool& later);

 private:
  class Lock;

  std::atomic<bool> locked_ = false;
  Remainder* work_ = nullptr;
  // The rows of this step from here to `end_` are unclaimed.
  int64_t next_;
  int64_t end_;
};

}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_HANDOVER_H_
