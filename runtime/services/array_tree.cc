#include "runtime/services/array_tree.h"

#include <algorithm>

#include "runtime/call/views.h"

namespace lithe::core::array_tree {

// Followed by its dims.
struct ElementType {
  Element element;
  int32_t rank;
  bool is_inline;

  int64_t* dims() { return reinterpret_cast<int64_t*>(this + 1); }
  ShapeView shape() { return ShapeView(dims(), rank); }
};

namespace {

int Digit(int64_t index, int height) {
  return (index >> (kBits * height)) % kFanOut;
}

ElementType* NewType(CallState& call, const View& view) {
  bool is_inline = view.element != Element::kArray &&
                   BytesOf(view) <= int64_t{sizeof(void*)};
  auto* type =
      new (call.Allocate(sizeof(ElementType) + view.rank * sizeof(int64_t)))
          ElementType{view.element, static_cast<int32_t>(view.rank), is_inline};
  std::copy_n(view.dims, view.rank, type->dims());
  return type;
}

}  // namespace

Leaf* Leaf::New(CallState& call) {
  return new (call.Allocate(sizeof(Leaf), 2 * kFanOut)) Leaf{};
}

Leaf* Leaf::Copy(CallState& call, const Leaf* from, int64_t count) {
  Leaf* leaf = New(call);
  if (from == nullptr) return leaf;
  for (int slot = 0; slot < std::min<int64_t>(count, kFanOut); ++slot) {
    leaf->SetFrom(slot, *from);
  }
  return leaf;
}

void Leaf::Describe(int slot, View& view) {
  ElementType& type = *types_[slot];
  core::Describe(type.is_inline ? &words_[slot] : words_[slot],
                 type.is_inline ? this : owners_[slot], type.element,
                 type.shape(), view);
}

void Leaf::Set(CallState& call, int slot, const View& view,
               const Leaf* nearby) {
  ElementType* type = nullptr;
  for (int i = 0; nearby != nullptr && type == nullptr && i < kFanOut; ++i) {
    type = nearby->types_[i];
  }
  if (type != nullptr && type->element == view.element &&
      type->shape() == ShapeOf(view)) {
    Heap::Retain(type);
  } else {
    type = NewType(call, view);
  }
  types_[slot] = type;
  if (type->is_inline) {
    internal::CopyBytes(&words_[slot], view.data, BytesOf(view));
  } else {
    owners_[slot] = Share(view.owner);
    words_[slot] = view.data;
  }
}

void Leaf::SetFrom(int slot, const Leaf& other) {
  Heap::Retain(types_[slot] = other.types_[slot]);
  Heap::Retain(owners_[slot] = other.owners_[slot]);
  words_[slot] = other.words_[slot];
}

void Leaf::Clear(CallState& call, int slot) {
  call.heap.Release(std::exchange(types_[slot], nullptr));
  call.heap.Release(std::exchange(owners_[slot], nullptr));
}

Leaf* FindLeaf(void* tree, int height, int64_t index) {
  if (index >= Capacity(height)) return nullptr;
  for (; height > 0; --height) tree = Child(tree, Digit(index, height));
  return static_cast<Leaf*>(tree);
}

void* Lift(CallState& call, void* tree, int height, int new_height) {
  Heap::Retain(tree);
  for (; tree != nullptr && height < new_height; ++height) {
    tree =
        NewNode(call, [&](int digit) { return digit == 0 ? tree : nullptr; });
  }
  return tree;
}

void* ReplaceLeaf(CallState& call, void* tree, int height, int64_t index,
                  Leaf* leaf) {
  if (height == 0) return leaf;
  int place = Digit(index, height);
  return NewNode(call, [&](int digit) {
    void* child = Child(tree, digit);
    return digit == place ? ReplaceLeaf(call, child, height - 1, index, leaf)
                          : Share(child);
  });
}

}  // namespace lithe::core::array_tree
