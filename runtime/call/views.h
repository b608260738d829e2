// Small helpers for core::View.

#ifndef LITHE_RUNTIME_CALL_VIEWS_H_
#define LITHE_RUNTIME_CALL_VIEWS_H_

#include "lithe/tensor.h"
#include "runtime/call/message.h"
#include "runtime/contract/context.h"
#include "runtime/values/tensor_access.h"

namespace lithe::core {

inline ShapeView ShapeOf(const View& view) {
  return {view.dims, static_cast<size_t>(view.rank)};
}

inline int64_t BytesOf(Element element) { return SizeOf(DTypeOf(element)); }

inline int64_t BytesOf(const View& view) {
  return internal::Count(ShapeOf(view)) * BytesOf(view.element);
}

// Leaves the unused dims unset: clearing them would show in a small call.
inline void Describe(const void* data, void* owner, Element element,
                     ShapeView shape, View& view) {
  view.data = const_cast<void*>(data);
  view.owner = owner;
  view.element = element;
  view.rank = 0;
  for (int64_t dim : shape) view.dims[view.rank++] = dim;
}

inline void Describe(const Tensor& tensor, View& view) {
  Describe(tensor.data(), nullptr, ElementOf(tensor.dtype()), tensor.shape(),
           view);
}

// VisitDType for a routine that computes, whose operands the compiler widens if
// they are bfloat16.
template <typename Visitor>
void VisitComputed(Element element, Visitor&& visitor) {
  VisitDType(DTypeOf(element), [&]<typename T>(T zero) {
    if constexpr (std::is_same_v<T, BFloat16>) {
      __builtin_trap();
    } else {
      visitor(zero);
    }
  });
}

// Addition as compiled code does it: integers wrap.
template <typename T>
T WrappingAdd(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
  } else {
    return a + b;
  }
}

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_CALL_VIEWS_H_
