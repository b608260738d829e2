// The storage of tensor arrays: sparse radix trees of heap blocks, which share
// whatever an update leaves alone.
//
// A tree of height 0 is a Leaf, a higher one is a Node, and null is a tree with
// nothing written. Functions that return a tree give one reference to it. A
// failure abandons half-built trees, which is safe: the heap is then reset
// without looking inside its blocks.

#ifndef LITHE_RUNTIME_SERVICES_ARRAY_TREE_H_
#define LITHE_RUNTIME_SERVICES_ARRAY_TREE_H_

#include <cstdint>

#include "runtime/call/call_state.h"

namespace lithe::core::array_tree {

inline constexpr int kBits = 4;
inline constexpr int kFanOut = 1 << kBits;

// The type of an element, which its neighbours share if they can.
struct ElementType;

// In each block, the pointers that hold a reference come first.
struct Node {
  void* children[kFanOut];
};

class Leaf {
 public:
  static Leaf* New(CallState& call);
  // With the first `count` slots of `from`, which may be null.
  static Leaf* Copy(CallState& call, const Leaf* from, int64_t count);

  bool Has(int slot) const { return types_[slot] != nullptr; }
  // Takes no reference.
  void Describe(int slot, View& view);

  // These two fill an empty slot, and take their own references. `nearby`, if
  // not null, may have an element of the same type.
  void Set(CallState& call, int slot, const View& view, const Leaf* nearby);
  void SetFrom(int slot, const Leaf& other);
  void Clear(CallState& call, int slot);

 private:
  ElementType* types_[kFanOut];
  void* owners_[kFanOut];
  // The address of each element's data, or the data itself if that fits.
  void* words_[kFanOut];
};

// The slots of a tree of this height.
inline int64_t Capacity(int height) {
  return int64_t{kFanOut} << (kBits * height);
}

inline int HeightFor(int64_t length) {
  int height = 0;
  while (Capacity(height) < length) ++height;
  return height;
}

inline void* Child(void* tree, int digit) {
  return tree == nullptr ? nullptr : static_cast<Node*>(tree)->children[digit];
}

inline void* Share(void* block) {
  Heap::Retain(block);
  return block;
}

// Takes over the reference that `child` returns for each digit.
template <typename MakeChild>
void* NewNode(CallState& call, MakeChild child) {
  auto* node = static_cast<Node*>(call.Allocate(sizeof(Node), kFanOut));
  for (int digit = 0; digit < kFanOut; ++digit) {
    node->children[digit] = child(digit);
  }
  return node;
}

// The leaf that holds `index`, or null.
Leaf* FindLeaf(void* tree, int height, int64_t index);

// The same elements in a tree that is at least as high.
void* Lift(CallState& call, void* tree, int height, int new_height);

// A copy of the path to `index`, which takes over the reference to `leaf`.
void* ReplaceLeaf(CallState& call, void* tree, int height, int64_t index,
                  Leaf* leaf);

}  // namespace lithe::core::array_tree

#endif  // LITHE_RUNTIME_SERVICES_ARRAY_TREE_H_
