// The LSTM as users write it for themselves, to time against the supplied one.

#ifndef LITHE_BENCHMARKS_WORKLOADS_OWN_CELLS_H_
#define LITHE_BENCHMARKS_WORKLOADS_OWN_CELLS_H_

#include <string>
#include <utility>
#include <vector>

#include "lithe/training.h"

namespace lithe::benchmark {

class OwnCell : public nn::Cell {
 public:
  OwnCell(Module* parent, std::string name, const nn::RnnOptions& options)
      : Cell(parent, std::move(name)), options_(options) {}

  std::vector<int64_t> StateWidths() const override {
    return {units(), units()};
  }

 protected:
  int64_t units() const { return options_.units; }
  // The input, forget, candidate and output gates, before their activations.
  virtual std::vector<Expr> Gates(const Expr& x, const Expr& h) = 0;

 private:
  nn::State Step(const Expr& x, const nn::State& state) override {
    const std::vector<Expr> gates = Gates(x, state[0]);
    const Expr c = Sigmoid(gates[1] + 1) * state[1] +
                   Sigmoid(gates[0]) * options_.activation(gates[2]);
    return {Sigmoid(gates[3]) * options_.activation(c), c};
  }

  nn::RnnOptions options_;
};

// One matrix, for the input joined to the state.
class JoinedCell : public OwnCell {
 public:
  using OwnCell::OwnCell;

 private:
  std::vector<Expr> Gates(const Expr& x, const Expr& h) override {
    const Expr joined = Concat({x, h}, -1);
    return SplitEvenly(
        Matmul(joined, Weight("w", {joined.dim(-1), 4 * units()})) +
            Weight("b", {4 * units()}, {init::Zeros()}),
        4, -1);
  }
};

// Two matrices for each gate, as the equations are usually printed.
class GateByGateCell : public OwnCell {
 public:
  using OwnCell::OwnCell;

 private:
  std::vector<Expr> Gates(const Expr& x, const Expr& h) override {
    std::vector<Expr> gates;
    for (const std::string gate : {"i", "f", "g", "o"}) {
      gates.push_back(Matmul(x, Weight("w" + gate, {x.dim(-1), units()})) +
                      Matmul(h, Weight("u" + gate, {units(), units()})) +
                      Weight("b" + gate, {units()}, {init::Zeros()}));
    }
    return gates;
  }
};

}  // namespace lithe::benchmark

#endif  // LITHE_BENCHMARKS_WORKLOADS_OWN_CELLS_H_
