#include "compiler/interpreter/array.h"

#include <algorithm>

namespace lithe::interpreter {

// A node holds slot 0. Its children hold the odd and the even slots after that,
// each numbered from 0 again. A tree with no written slot is null.
struct Array::Node {
  static Tree Set(const Tree& tree, int64_t index,
                  const std::shared_ptr<const Value>& value) {
    Node node = tree ? *tree : Node();
    if (index == 0) {
      node.value = value;
    } else {
      Tree& child = node.children[(index - 1) % 2];
      child = Set(child, (index - 1) / 2, value);
    }
    if (!node.value && !node.children[0] && !node.children[1]) return nullptr;
    return std::make_shared<const Node>(std::move(node));
  }

  static void Visit(const Tree& tree, uint64_t index, uint64_t stride,
                    llvm::function_ref<void(int64_t, const Value&)> visit) {
    if (!tree) return;
    if (tree->value) visit(static_cast<int64_t>(index), *tree->value);
    Visit(tree->children[0], index + stride, 2 * stride, visit);
    Visit(tree->children[1], index + 2 * stride, 2 * stride, visit);
  }

  static Tree Merge(
      const Tree& lhs, const Tree& rhs,
      llvm::function_ref<Value(const Value&, const Value&)> combine) {
    if (!lhs || !rhs) return lhs ? lhs : rhs;
    Node node{lhs->value ? lhs->value : rhs->value,
              {Merge(lhs->children[0], rhs->children[0], combine),
               Merge(lhs->children[1], rhs->children[1], combine)}};
    if (lhs->value && rhs->value) {
      node.value =
          std::make_shared<const Value>(combine(*lhs->value, *rhs->value));
    }
    return std::make_shared<const Node>(std::move(node));
  }

  std::shared_ptr<const Value> value;
  Tree children[2];
};

const Value* Array::Find(int64_t index) const {
  const Node* node = root_.get();
  for (; node != nullptr && index > 0; index = (index - 1) / 2) {
    node = node->children[(index - 1) % 2].get();
  }
  return node == nullptr ? nullptr : node->value.get();
}

void Array::ForEach(
    llvm::function_ref<void(int64_t, const Value&)> visit) const {
  Node::Visit(root_, 0, 1, visit);
}

Array Array::Write(int64_t index, const Value& value) const {
  return {std::max(length_, index + 1),
          Node::Set(root_, index, std::make_shared<const Value>(value))};
}

Array Array::Erase(int64_t index) const {
  return {length_, Node::Set(root_, index, nullptr)};
}

Array Array::Merge(
    const Array& lhs, const Array& rhs,
    llvm::function_ref<Value(const Value&, const Value&)> combine) {
  return {std::max(lhs.length_, rhs.length_),
          Node::Merge(lhs.root_, rhs.root_, combine)};
}

}  // namespace lithe::interpreter
