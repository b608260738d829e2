// Recurrent layers: a scan of a cell along axis 1 of [batch, steps, features].
// The steps may be ragged, or padded and masked.

#ifndef LITHE_RECURRENT_H_
#define LITHE_RECURRENT_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "lithe/any_int.h"
#include "lithe/layers.h"
#include "lithe/module.h"

namespace lithe::nn {

// The parts of a cell's state, each [batch, width]. The first is its output.
using State = std::vector<Expr>;

// One step of a recurrence. To write one, override StateWidths() and Step().
class Cell : public Module {
 public:
  using Module::Module;

  virtual std::vector<int64_t> StateWidths() const = 0;

  // The state before the first step.
  State ZeroState(const SizeExpr& batch, DType dtype = kFloat32,
                  Location loc = Location::current()) const;

  // The state after the input `x` [batch, features].
  State operator()(const Expr& x, const State& state,
                   Location loc = Location::current());

 protected:
  virtual State Step(const Expr& x, const State& state) = 0;
};

// The options of the supplied cells and recurrent layers. Weights have Keras's
// names and layouts: kernel, recurrent_kernel and bias.
struct RnnOptions {
  AnyInt units = 0;
  ActivationFunction activation = "tanh";
  bool use_bias = true;
  // LSTM: the forget gate's bias starts at 1.
  bool unit_forget_bias = true;
  // GRU: the reset gate acts after the recurrent product, as in PyTorch.
  bool reset_after = true;
  init::Initializer kernel_initializer = init::GlorotUniform();
  init::Initializer recurrent_initializer = init::Orthogonal();

  // The rest concern the layer, and a cell ignores them.

  // An output for every step, and not for the last one only.
  bool return_sequences = false;
  // Reads from the end. Outputs stay in the order in which they were made.
  bool go_backwards = false;
  // Each call starts from the state that the last one reached, with no gradient
  // between them. The batch size must be static.
  bool stateful = false;
};

// What the supplied cells share.
class GatedCell : public Cell {
 public:
  using Options = RnnOptions;
  GatedCell(Module* parent, std::string name, Options options)
      : Cell(parent, std::move(name)), options_(std::move(options)) {}

  const Options& options() const { return options_; }
  std::vector<int64_t> StateWidths() const override { return {options_.units}; }

 protected:
  struct Weights {
    Expr kernel, recurrent_kernel, bias;
  };
  Weights GateWeights(const Expr& x, int gates, const ShapeExpr& bias_shape,
                      init::Initializer bias_initializer = init::Zeros());

 private:
  Options options_;
};

// h = activation(x W + b + h R).
class SimpleRnnCell : public GatedCell {
 public:
  using GatedCell::GatedCell;

 protected:
  State Step(const Expr& x, const State& state) override;
};

// The gates are in the order update, reset, candidate.
class GruCell : public GatedCell {
 public:
  using GatedCell::GatedCell;

 protected:
  State Step(const Expr& x, const State& state) override;
};

// The state is (h, c), and the gates are in the order i, f, g, o.
class LstmCell : public GatedCell {
 public:
  using GatedCell::GatedCell;
  std::vector<int64_t> StateWidths() const override {
    return {options().units, options().units};
  }

 protected:
  State Step(const Expr& x, const State& state) override;
};

struct RnnResult {
  Expr output;
  // Each row's state after its own last real step.
  State state;
};

// A recurrent layer, whatever its cell. A masked step keeps the state and
// repeats the output before it, which is zero until the first real step.
class Recurrent : public Layer {
 public:
  // Like operator(), but starts from `initial_state`, if given, in place of
  // zeros, and returns the last state too.
  RnnResult Run(const Expr& x, const State& initial_state = {},
                Location loc = Location::current());

  // Sets the state of a stateful layer to zeros.
  void ResetState();

  virtual Cell& cell() = 0;

 protected:
  Recurrent(Module* parent, std::string name, const RnnOptions& options);
  Expr Forward(const Expr& x) override;

 private:
  friend class BidirectionalBase;

  // Outputs keep the places of their inputs.
  RnnResult Unroll(const Expr& x, State state, bool reverse);
  RnnResult RunInOrder(const Expr& x, const State& initial_state);
  State KeptState(const Expr& x, DType dtype);

  bool return_sequences_;
  bool go_backwards_;
  bool stateful_;
};

// The recurrent layer of a cell. The cell's constructor gets a parent, a name,
// `options` if it takes them, and `arguments`.
//
//   nn::Rnn<MyCell> rnn{this, "rnn", {.units = 64, .return_sequences = true}};
template <typename CellType>
class Rnn : public Recurrent {
 public:
  using Options = RnnOptions;

  template <typename... Arguments>
    requires std::constructible_from<CellType, Module*, std::string,
                                     const Options&, const Arguments&...>
  Rnn(Module* parent, std::string name, const Options& options,
      const Arguments&... arguments)
      : Recurrent(parent, std::move(name), options),
        cell_(this, "", options, arguments...) {}

  template <typename... Arguments>
  Rnn(Module* parent, std::string name, const Options& options,
      const Arguments&... arguments)
      : Recurrent(parent, std::move(name), options),
        cell_(this, "", arguments...) {}

  CellType& cell() override { return cell_; }

 private:
  CellType cell_;
};

using SimpleRnn = Rnn<SimpleRnnCell>;
using Gru = Rnn<GruCell>;
using Lstm = Rnn<LstmCell>;

enum class Merge { kConcat, kSum, kMean, kProduct };

// What every Bidirectional shares.
class BidirectionalBase : public Layer {
 public:
  // States list the forward layer's parts, then the backward layer's.
  RnnResult Run(const Expr& x, const State& initial_state = {},
                Location loc = Location::current());

  virtual Recurrent& forward() = 0;
  virtual Recurrent& backward() = 0;

 protected:
  BidirectionalBase(Module* parent, std::string name, Merge merge)
      : Layer(parent, std::move(name)), merge_(merge) {}
  Expr Forward(const Expr& x) override;

 private:
  RnnResult RunBoth(const Expr& x, const State& initial_state);

  Merge merge_;
};

// Two recurrent layers, "forward" and "backward", with their outputs merged in
// time order. Masked steps output zero.
template <typename RecurrentType>
class Bidirectional : public BidirectionalBase {
 public:
  using Options = RnnOptions;

  template <typename... Arguments>
  Bidirectional(Module* parent, std::string name, const Options& options,
                Merge merge = Merge::kConcat, const Arguments&... arguments)
      : BidirectionalBase(parent, std::move(name), merge),
        forward_(this, "forward", options, arguments...),
        backward_(this, "backward", options, arguments...) {}

  RecurrentType& forward() override { return forward_; }
  RecurrentType& backward() override { return backward_; }

 private:
  RecurrentType forward_;
  RecurrentType backward_;
};

}  // namespace lithe::nn

#endif  // LITHE_RECURRENT_H_
