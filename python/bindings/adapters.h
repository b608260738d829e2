// Plain declarations for what the public headers offer as templates. The
// generator binds them as it does the rest, by three more rules:
//
// - A function whose first parameter is `self` is a method of that class.
// - `T AsT(x)` is an implicit constructor of T.
// - The rest is in lithe._generated.python_adapters, for the package alone.

#ifndef LITHE_PYTHON_BINDINGS_ADAPTERS_H_
#define LITHE_PYTHON_BINDINGS_ADAPTERS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "lithe/fit.h"
#include "lithe/layers.h"
#include "lithe/recurrent.h"

namespace lithe::python {

struct Bytes;

// Traces one step down the gradient of the scalar `loss`, for the trainable
// variables of `model`. A loss that reaches none of them fails the trace.
void Minimize(Optimizer& self, const Expr& loss, const nn::Module& model,
              const UpdateOptions& options = {},
              Location loc = Location::current());

// State outside variables. `loader` checks a saved value without changing
// anything, and returns the function that installs it.
void AddBytes(StateList& self, std::string_view name, const Bytes& value,
              StateList::Loader<Bytes> loader);

// Any function of a traced value.
nn::ActivationFunction AsActivationFunction(
    std::function<Expr(const Expr&)> function);

// Your own function of labels and predictions. If it returns a loss for each
// element, these are masked, weighted and averaged.
Loss AsLoss(std::function<Expr(const Expr&, const Expr&)> loss);

// A module that is called with the inputs as its arguments.
ModelRef AsModelRef(nn::Module& module);

// Runs `body` as a call of `module`. It returns the value that the summary
// shows, if there is one.
void CallModule(nn::Module& module, const std::function<Expr()>& body,
                Location loc = Location::current());

// RegisterCustomOp, for the address of a function as ctypes gives it.
absl::Status RegisterCustomOpAddress(const std::string& name, int64_t address);

// nn::Rnn, around a cell that was made before it.
class CellRnn : public nn::Recurrent {
 public:
  CellRnn(Module* parent, std::string name, nn::Cell& cell,
          const nn::RnnOptions& options = {});

 private:
  nn::Cell& cell() override { return cell_; }

  nn::Cell& cell_;
};

// nn::Bidirectional, around two layers that were made before it.
class LayerPair : public nn::BidirectionalBase {
 public:
  LayerPair(Module* parent, std::string name, nn::Recurrent& forward,
            nn::Recurrent& backward, nn::Merge merge);

 private:
  nn::Recurrent& forward() override { return forward_; }
  nn::Recurrent& backward() override { return backward_; }

  nn::Recurrent& forward_;
  nn::Recurrent& backward_;
};

}  // namespace lithe::python

#endif  // LITHE_PYTHON_BINDINGS_ADAPTERS_H_
