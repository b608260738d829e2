#include "lithe/module.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "lithe/function.h"
#include "lithe/seed.h"
#include "training/fit_memory.h"
#include "training/inputs.h"
#include "training/lora_state.h"
#include "training/roots.h"
#include "training/variable_store.h"

namespace lithe::nn {
namespace {

using internal::TypeString;
using Entry = internal::VariableStore::Entry;

void SetFans(const WeightOptions& options, init::Request& request) {
  const std::vector<int64_t>& shape = request.shape;
  const int rank = static_cast<int>(shape.size());
  int64_t window = 1;
  for (int axis = 0; axis < rank - 2; ++axis) window *= shape[axis];
  if (rank > 0) {
    request.fan_in = window * shape[std::max(rank - 2, 0)];
    request.fan_out = window * shape[rank - 1];
  }
  if (options.fan_in > 0) request.fan_in = options.fan_in;
  if (options.fan_out > 0) request.fan_out = options.fan_out;
}

// The modules whose call operators are running, outermost first.
thread_local std::vector<const Module*> open_calls;

template <typename Visit>
void ForEachModule(const Module& module, const Visit& visit) {
  visit(module);
  for (const Module* child : module.children()) ForEachModule(*child, visit);
}

}  // namespace

Module::Module(Module* parent, std::string name)
    : parent_(parent),
      name_(std::move(name)),
      path_(parent ? parent->PathOf(name_) : name_),
      store_(std::make_shared<internal::VariableStore>()),
      fit_memory_(std::make_unique<internal::FitMemory>()),
      seed_(parent ? parent->seed_ : 0),
      trainable_(!parent || parent->trainable_) {
  parent_ ? parent_->children_.push_back(this) : internal::AddRoot(this);
}

Module::~Module() {
  if (parent_) {
    std::erase(parent_->children_, this);
  } else {
    internal::RemoveRoot(this);
  }
  for (Module* child : children_) child->parent_ = nullptr;
}

std::string Module::PathOf(std::string_view name) const {
  return absl::StrFormat("%s%s%s", path_,
                         path_.empty() || name.empty() ? "" : "/", name);
}

Module& Module::Holder() {
  return name_.empty() && parent_ ? parent_->Holder() : *this;
}

bool Module::HasWeights() const {
  return !store_->entries().empty() ||
         std::ranges::any_of(children_, &Module::HasWeights);
}

std::vector<Variable> Module::variables() const {
  std::vector<Variable> all;
  std::set<int64_t> seen;
  const auto add = [&](const Variable& variable) {
    if (seen.insert(variable.id()).second) all.push_back(variable);
  };
  for (const auto& [path, module] : Parts()) {
    for (const Entry& entry : module->store_->entries()) add(entry.variable);
    for (const Generator& each : module->generators_) add(each.state());
  }
  return all;
}

std::vector<Variable> Module::trainable_variables() const {
  std::vector<Variable> all = variables();
  std::erase_if(all, [](const Variable& each) { return !each.trainable(); });
  return all;
}

std::optional<Variable> Module::FindVariable(std::string_view path) const {
  if (name_.empty() && parent_) return parent_->FindVariable(path);
  const std::string name = PathOf(path);
  std::optional<Variable> found;
  ForEachModule(*this, [&](const Module& module) {
    if (const Entry* entry = module.store_->Find(name)) found = entry->variable;
    for (const Generator& generator : module.generators_) {
      if (generator.state().name() == name) found = generator.state();
    }
    for (const auto& [part_name, part] : module.shared_) {
      const std::string prefix = module.PathOf(part_name) + "/";
      if (found || !name.starts_with(prefix)) continue;
      found = part->FindVariable(name.substr(prefix.size()));
    }
  });
  return found;
}

int64_t Module::parameter_count() const {
  int64_t count = 0;
  for (const Variable& weight : trainable_variables()) count += weight.size();
  return count;
}

void Module::set_trainable(bool trainable) {
  trainable_ = trainable;
  for (const Entry& entry : Holder().store_->entries()) {
    if (entry.is_weight && entry.owner == reinterpret_cast<intptr_t>(this)) {
      entry.variable.set_trainable(trainable);
    }
  }
  for (Module* child : children_) child->set_trainable(trainable);
  for (const auto& [name, part] : shared_) part->set_trainable(trainable);
}

void Module::set_seed(uint64_t seed) {
  seed_ = seed;
  for (const Generator& generator : generators_) {
    generator.Seed(SeedFor(seed, generator.state().name()));
  }
  for (Module* child : children_) child->set_seed(seed);
  for (const auto& [name, part] : shared_) part->set_seed(seed);
}

Generator Module::AddGenerator(std::string_view name) {
  const std::string path = PathOf(name);
  return generators_.emplace_back(SeedFor(seed_, path), path,
                                  Location::current());
}

Expr Module::Weight(std::string_view name, const ShapeExpr& shape,
                    const WeightOptions& options, Location loc) {
  if (!TraceOk()) return {};
  const std::string path = PathOf(name);
  init::Request request{.dtype = options.dtype, .seed = SeedFor(seed_, path)};
  for (const SizeExpr& dim : shape) {
    if (dim.static_value().value_or(-1) < 0) {
      return FailTrace(
          absl::StrFormat("the variable \"%s\" needs sizes that are fixed and "
                          "not negative, but one is %s",
                          path, dim.ToString()),
          loc);
    }
    request.shape.push_back(*dim.static_value());
  }

  const intptr_t owner = reinterpret_cast<intptr_t>(this);
  internal::VariableStore& store = *Holder().store_;
  if (const Entry* entry = store.Find(path); entry && entry->owner == owner) {
    const Variable& made = entry->variable;
    if (made.dtype() == request.dtype &&
        made.shape() == ShapeView(request.shape)) {
      return internal::ReadAdapted(*this, *entry, loc);
    }
    return FailTrace(
        absl::StrFormat("the variable \"%s\" was made as %s, but this input "
                        "needs %s. An input of another size or type needs a "
                        "layer of its own",
                        path, TypeString(made.dtype(), made.shape()),
                        TypeString(request.dtype, request.shape)),
        loc);
  }

  const Module* root = this;
  while (root->parent_) root = root->parent_;
  bool taken = false;
  ForEachModule(*root, [&](const Module& module) {
    taken = taken || module.store_->Find(path) != nullptr;
  });
  if (taken) {
    return FailTrace(absl::StrFormat("two variables are named \"%s\": give "
                                     "each module a name of its own",
                                     path),
                     loc);
  }
  SetFans(options, request);
  const std::optional<Variable> variable =
      store.Make(path, request, options.initializer,
                 options.trainable && IsFloat(options.dtype), owner, loc);
  if (!variable) return {};
  if (!trainable_) variable->set_trainable(false);
  return internal::ReadAdapted(*this, store.entries().back(), loc);
}

std::string Module::Summary() const {
  using Row = std::array<std::string, 4>;
  std::vector<Row> rows = {{"Layer", "Output", "Weights", "Parameters"}};
  int64_t total = 0;
  std::set<int64_t> seen;
  for (const auto& [path, part] : Parts()) {
    const Module& module = *part;
    std::vector<std::string> weights;
    int64_t count = 0;
    for (const Entry& entry : module.store_->entries()) {
      const Variable& weight = entry.variable;
      if (!IsFloat(weight.dtype()) || !seen.insert(weight.id()).second)
        continue;
      count += weight.size();
      weights.push_back(absl::StrFormat(
          "%s [%s]", entry.name.substr(entry.name.rfind('/') + 1),
          absl::StrJoin(weight.shape(), ", ")));
    }
    total += count;
    if (count == 0 && (module.name_.empty() || module.output_type_.empty())) {
      continue;
    }
    rows.push_back({path + (module.trainable_ ? "" : " (frozen)"),
                    module.output_type_, absl::StrJoin(weights, ", "),
                    absl::StrCat(count)});
  }
  std::array<int, 4> widths = {};
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], static_cast<int>(row[i].size()));
    }
  }
  std::string table;
  for (const Row& row : rows) {
    absl::StrAppendFormat(&table, "%-*s  %-*s  %-*s  %*s\n", widths[0], row[0],
                          widths[1], row[1], widths[2], row[2], widths[3],
                          row[3]);
  }
  const int64_t trainable = parameter_count();
  return absl::StrFormat("%s%d parameters: %d trainable, %d not\n", table,
                         total, trainable, total - trainable);
}

Module::Call::Call(Module& module, Location caller)
    : module_(module), scope_("/" + module.path_, caller) {
  open_calls.push_back(&module);
  if (module.parent_ == nullptr || module.name_.empty()) return;
  if (std::ranges::count(module.parent_->children_, module.name_,
                         &Module::name_) > 1) {
    FailTrace(absl::StrFormat(
        "two modules are named \"%s\": give each a name of its own",
        module.path_));
  }
}

Module::Call::~Call() {
  module_.store_->Finish();
  open_calls.pop_back();
  const auto root_of = [](const Module* module) {
    while (module->parent_) module = module->parent_;
    return module;
  };
  if (open_calls.empty() || root_of(open_calls.back()) == root_of(&module_)) {
    return;
  }
  std::vector<Variable>& guests =
      internal::FitMemory::Of(*open_calls.back()).guests;
  for (const Variable& variable : module_.variables()) {
    if (std::ranges::count(guests, variable) == 0) guests.push_back(variable);
  }
}

Expr Module::Call::Return(Expr output) {
  if (TraceOk()) module_.output_type_ = output.ToString();
  return output;
}

Expr Layer::operator()(const Expr& x, Location loc) {
  Call call(*this, loc);
  if (!internal::Require(!x.empty(), "the input is an empty Expr")) return {};
  const Expr y = Forward(x);
  return call.Return(y.WithMask(OutputMask(x, y)));
}

Expr Layer::OutputMask(const Expr&, const Expr& y) { return y.mask(); }

absl::Status Layer::Build(const Spec& input, Location loc) {
  return Trace(
             {input}, [&](Expr x) { (*this)(x, loc); },
             {.mode = Mode::kInference}, loc)
      .status();
}

Expr Sequential::Forward(const Expr& x) {
  Expr y = x;
  for (const std::unique_ptr<Layer>& layer : layers_) y = (*layer)(y);
  return y;
}

}  // namespace lithe::nn
