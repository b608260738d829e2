// Putting a tree of modules together from finished parts, and listing its
// state.

#include <algorithm>
#include <set>

#include "lithe/module.h"
#include "lithe/seed.h"
#include "training/fit_memory.h"
#include "training/roots.h"
#include "training/variable_store.h"

namespace lithe::nn {
namespace {

using internal::Rebased;
using Entry = internal::VariableStore::Entry;

// The module that is listing the state of its children.
thread_local const Module* listing_parent = nullptr;

}  // namespace

void Module::Adopt(const std::string& name, Module& part) {
  // Unnamed children add their variables to this module's, and may be several.
  if (!name.empty()) Release(name);
  if (part.parent_) {
    std::erase(part.parent_->children_, &part);
  } else {
    internal::RemoveRoot(&part);
  }
  children_.push_back(&part);
  part.parent_ = this;
  part.name_ = name;
  // Seeding uses variables on the host, which a trace allows only in this
  // scope.
  const VariableCreationScope creation;
  part.MoveTo(PathOf(name));
  if (!trainable_) part.set_trainable(false);
}

void Module::MoveTo(const std::string& path) {
  const uint64_t old_seed = seed_;
  if (seed_ == 0) seed_ = parent_->seed_;
  store_->Move(path_, path);
  for (const Generator& generator : generators_) {
    const Variable& state = generator.state();
    // A stream that has been drawn from, or restored, goes on.
    const bool fresh = static_cast<uint64_t>(*state.Read().data<int64_t>()) ==
                       SeedFor(old_seed, state.name());
    state.set_name(Rebased(state.name(), path_, path));
    if (fresh) generator.Seed(SeedFor(seed_, state.name()));
  }
  path_ = path;
  for (Module* child : children_) child->MoveTo(PathOf(child->name_));
}

void Module::Adopt(const std::string& name, const Variable& part) {
  part.set_name(PathOf(name));
  Hold(name, part, /*shared=*/false);
}

void Module::Share(const std::string& name, Module& part) {
  Release(name);
  shared_.emplace_back(name, &part);
}

void Module::Share(const std::string& name, const Variable& part) {
  Hold(name, part, /*shared=*/true);
}

void Module::Hold(const std::string& name, const Variable& variable,
                  bool shared) {
  Release(name);
  Holder().store_->Add({variable, variable.trainable(),
                        reinterpret_cast<intptr_t>(this), PathOf(name),
                        shared});
  if (!trainable_ && !shared) variable.set_trainable(false);
}

void Module::Release(const std::string& name) {
  Holder().store_->Remove(PathOf(name));
  std::erase_if(shared_, [&](const auto& each) { return each.first == name; });
  const auto child = std::ranges::find(children_, name, &Module::name_);
  if (child == children_.end()) return;
  (*child)->parent_ = nullptr;
  internal::AddRoot(*child);
  children_.erase(child);
}

std::vector<std::pair<std::string, const Module*>> Module::Parts() const {
  std::vector<std::pair<std::string, const Module*>> parts;
  std::set<const Module*> seen;
  const auto add = [&](const auto& self, const std::string& path,
                       const Module& module) -> void {
    if (!seen.insert(&module).second) return;
    parts.emplace_back(path, &module);
    for (const Module* child : module.children_) {
      self(self, Rebased(child->name_, "", path), *child);
    }
  };
  add(add, path_, *this);
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto [path, module] = parts[i];
    for (const auto& [name, part] : module->shared_) {
      add(add, Rebased(name, "", path), *part);
    }
  }
  return parts;
}

void Module::ListState(StateList& state) {
  const bool outermost = parent_ == nullptr || listing_parent != parent_;
  ListOwnState(state, path_);
  const Module* const outer = std::exchange(listing_parent, this);
  for (Module* child : children_) child->ListState(state);
  listing_parent = outer;
  if (outermost) ListSharedState(state);
}

void Module::ListOwnState(StateList& state, const std::string& path) const {
  if (!name_.empty() || parent_ == nullptr) {
    store_->ListState(state, path_, !HasWeights(), /*nested=*/false, path);
    fit_memory_->ListState(state, Rebased("inputs", "", path));
  }
  for (const Generator& generator : generators_) {
    state.Add(Rebased(generator.state().name(), path_, path),
              generator.state());
  }
}

void Module::ListSharedState(StateList& state) const {
  const auto parts = Parts();
  std::set<int64_t> listed;
  for (const auto& [path, part] : parts) {
    const Module* above = part;
    while (above != nullptr && above != this) above = above->parent_;
    if (above == nullptr) part->ListOwnState(state, path);
    for (const Entry& entry : part->store_->entries()) {
      if (!entry.shared) listed.insert(entry.variable.id());
    }
  }
  for (const auto& [path, part] : parts) {
    for (const Entry& entry : part->store_->entries()) {
      if (!listed.insert(entry.variable.id()).second) continue;
      state.Add(Rebased(entry.name, part->path_, path), entry.variable);
    }
  }
}

}  // namespace lithe::nn
