// Modules, which name and own a model's variables, and layers.
//
//   struct Tagger : nn::Module {
//     nn::Embedding embedding{this, "embedding", {.rows = 9000, .width = 50}};
//     nn::Lstm lstm{this, "lstm", {.units = 50, .return_sequences = true}};
//     nn::Dense logits{this, "logits", {.units = 17}};
//     Expr operator()(Expr words) { return logits(lstm(embedding(words))); }
//   };

#ifndef LITHE_MODULE_H_
#define LITHE_MODULE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "lithe/any_int.h"
#include "lithe/checkpoint.h"
#include "lithe/expr.h"
#include "lithe/initializers.h"
#include "lithe/random.h"
#include "lithe/spec.h"
#include "lithe/variable.h"

namespace lithe {
namespace internal {
struct FitMemory;
class VariableStore;
struct Weights;
}  // namespace internal

namespace nn {

struct WeightOptions {
  init::Initializer initializer = init::GlorotUniform();
  DType dtype = kFloat32;
  // False for state, such as a running mean, that no optimiser updates.
  bool trainable = true;
  // For the initialiser. 0 reads the shape as [window..., in, out].
  AnyInt fan_in = 0;
  AnyInt fan_out = 0;
};

// A node in a model's tree. A variable is named by the path to it, as in
// "encoder/0/ffn0/kernel", and is made by the first trace that needs it. Trace
// a model from one thread at a time.
class Module : public Stateful {
 public:
  // A root with no name.
  Module() : Module(nullptr, "") {}
  // `parent` is null for a root. A child with no name adds its variables to its
  // parent's.
  Module(Module* parent, std::string name);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module() override;

  const std::string& name() const { return name_; }
  const std::string& path() const { return path_; }
  const std::vector<Module*>& children() const { return children_; }

  // Those made so far, here and below.
  std::vector<Variable> variables() const;
  std::vector<Variable> trainable_variables() const;
  // A variable by its path from this module, if it has been made.
  std::optional<Variable> FindVariable(std::string_view path) const;
  // The number of trainable elements.
  int64_t parameter_count() const;

  // Freezes or thaws this module and all below it. Frozen weights get no
  // gradient work and no optimiser slots. A training step that was traced
  // before the change refuses to run: trace it again.
  void set_trainable(bool trainable);
  bool trainable() const { return trainable_; }

  // Seeds dropout, and the initial values of variables not yet made, here and
  // below. A module starts with its parent's seed, and a root with 0.
  void set_seed(uint64_t seed);
  uint64_t seed() const { return seed_; }

  // A table of the layers with their latest output type and their weights.
  std::string Summary() const;

  // For a tree that is put together from finished parts, as in Python. Each
  // first releases what had that name. A module must not come to hold itself.
  //
  // Makes `part` this module's own, and renames it and its variables to match.
  void Adopt(const std::string& name, Module& part);
  void Adopt(const std::string& name, const Variable& part);
  // Trains and saves a part that has another owner, and so keeps its name. A
  // checkpoint has it once: under `name`, unless it has the owner too.
  void Share(const std::string& name, Module& part);
  void Share(const std::string& name, const Variable& part);
  // Lets go of the module or the variable `name`, if there is one.
  void Release(const std::string& name);

  void ListState(StateList& state) override;

 protected:
  // While tracing: the value of the variable `name`, made on first use. Another
  // shape or type on a later use fails the trace.
  Expr Weight(std::string_view name, const ShapeExpr& shape,
              const WeightOptions& options = {},
              Location loc = Location::current());

  // For a constructor: a stream of random numbers that follows the module's
  // seed and is saved with it.
  Generator AddGenerator(std::string_view name = "generator");

  // Lives for the length of a call operator. Messages then give the caller's
  // line and this module's path, and at its end a restore that came before the
  // variables is checked for values left over.
  class Call {
   public:
    Call(Module& module, Location caller);
    ~Call();
    // Notes `output` for the summary, and returns it.
    Expr Return(Expr output);

   private:
    Module& module_;
    Scope scope_;
  };

 private:
  friend internal::FitMemory;
  friend internal::Weights;

  // This module, or for one with no name the ancestor that holds its variables.
  Module& Holder();
  std::string PathOf(std::string_view name) const;
  bool HasWeights() const;
  void MoveTo(const std::string& path);
  void Hold(const std::string& name, const Variable& variable, bool shared);
  // This module and all below it, each once with its path in this tree. Those
  // that are only shared come last.
  std::vector<std::pair<std::string, const Module*>> Parts() const;
  void ListOwnState(StateList& state, const std::string& path) const;
  void ListSharedState(StateList& state) const;

  Module* parent_;
  std::string name_;
  std::string path_;
  std::vector<Module*> children_;
  std::vector<std::pair<std::string, Module*>> shared_;
  std::shared_ptr<internal::VariableStore> store_;
  std::unique_ptr<internal::FitMemory> fit_memory_;
  std::vector<Generator> generators_;
  uint64_t seed_;
  bool trainable_;
  std::string output_type_;
};

// A module from one value to another. To write one, override Forward().
class Layer : public Module {
 public:
  using Module::Module;

  Expr operator()(const Expr& x, Location loc = Location::current());

  // Makes the variables for inputs like `input`, and compiles nothing.
  absl::Status Build(const Spec& input, Location loc = Location::current());

 protected:
  virtual Expr Forward(const Expr& x) = 0;

  // The mask of the result `y` for the input `x`. By default it is the one that
  // the ops of Forward() gave it.
  virtual Expr OutputMask(const Expr& x, const Expr& y);
};

// Any number of modules of one type, named "0", "1" and so on.
template <typename T>
class ModuleList : public Module {
 public:
  using Module::Module;

  // Passes `arguments` to T's constructor, after the parent and the name.
  template <typename... Arguments>
  T& Add(Arguments&&... arguments) {
    return *items_.emplace_back(
        std::make_unique<T>(this, std::to_string(items_.size()),
                            std::forward<Arguments>(arguments)...));
  }
  template <typename U = T>
  T& Add(const typename U::Options& options) {
    return *items_.emplace_back(
        std::make_unique<T>(this, std::to_string(items_.size()), options));
  }

  int64_t size() const { return std::ssize(items_); }
  // Unchecked, as in std::vector.
  T& operator[](AnyInt index) { return *items_.begin()[index]; }

 private:
  std::vector<std::unique_ptr<T>> items_;
};

// Layers applied in order.
//
//   nn::Sequential model;
//   model.Add<nn::Dense>("hidden", {.units = 64, .activation = "relu"});
//   model.Add<nn::Dense>("logits", {.units = 10});
class Sequential : public Layer {
 public:
  using Layer::Layer;

  // Passes `arguments` to L's constructor, after the parent and the name.
  template <typename L, typename... Arguments>
  L& Add(std::string name, Arguments&&... arguments) {
    return Keep(std::make_unique<L>(this, std::move(name),
                                    std::forward<Arguments>(arguments)...));
  }
  template <typename L>
  L& Add(std::string name, const typename L::Options& options) {
    return Keep(std::make_unique<L>(this, std::move(name), options));
  }

  int64_t size() const { return std::ssize(layers_); }
  // Unchecked, as in std::vector.
  Layer& operator[](AnyInt index) { return *layers_.begin()[index]; }

 protected:
  Expr Forward(const Expr& x) override;
  Expr OutputMask(const Expr&, const Expr& y) override { return y.mask(); }

 private:
  template <typename L>
  L& Keep(std::unique_ptr<L> layer) {
    return static_cast<L&>(*layers_.emplace_back(std::move(layer)));
  }

  std::vector<std::unique_ptr<Layer>> layers_;
};

}  // namespace nn
}  // namespace lithe

#endif  // LITHE_MODULE_H_
