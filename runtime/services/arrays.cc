// An array is a tree (see array_tree.h) and one leaf apart from it, the focus,
// which has the latest update and hides the tree's leaf at that place. Updates
// in order, up or down, thus copy a path of the tree once for each leaf.
//
// No update changes what an older array shows. An append fills the next slot of
// the focus in place if nobody has yet, since that slot is past the end of all
// who share the leaf. A tape of a growing array therefore copies no leaves.

#include "runtime/services/arrays.h"

#include <algorithm>
#include <cstring>

#include "runtime/call/call_state.h"
#include "runtime/call/views.h"
#include "runtime/services/array_errors.h"
#include "runtime/services/array_tree.h"
#include "runtime/values/errors.h"
#include "runtime/values/format.h"

namespace lithe::core {
namespace {

using array_tree::Capacity;
using array_tree::Child;
using array_tree::HeightFor;
using array_tree::kFanOut;
using array_tree::Leaf;
using array_tree::NewNode;
using array_tree::Share;
using internal::Invalid;

static_assert(kMaxArrayLength <= int64_t{1} << 60);

// With its header, it fills the smallest block.
struct Array {
  void* tree;
  Leaf* focus;  // May be null. Its slots past `length` belong to other arrays.
  int64_t length;
  int64_t focus_number : 58;
  int64_t height : 6;

  bool InFocus(int64_t index) const {
    return focus != nullptr && index / kFanOut == focus_number;
  }
};

const Array& AsArray(void* handle) { return *static_cast<Array*>(handle); }

// Takes over the references in `array`.
void* NewArray(CallState& call, const Array& array) {
  return new (call.Allocate(sizeof(Array), 2)) Array(array);
}

void* NewArray(CallState& call, void* tree, int64_t length, int height) {
  return NewArray(call, {tree, nullptr, length, 0, height});
}

// Gives `view` a new block for its type, and returns the size.
int64_t AllocateFor(CallState& call, View& view) {
  int64_t bytes =
      call.CheckedByteSize(BytesOf(view.element), view.rank, view.dims);
  view.data = view.owner = call.Allocate(bytes);
  return bytes;
}

void MakeZeros(CallState& call, View& view) {
  if (view.element == Element::kArray) {
    view.data = view.owner = NewArray(call, nullptr, 0, 0);
    return;
  }
  int64_t bytes = AllocateFor(call, view);
  std::memset(view.data, 0, bytes);
}

std::string TypeOf(const View& view) {
  return internal::FormatType(DTypeOf(view.element), ShapeOf(view));
}

void CheckLength(CallState& call, int64_t length) {
  if (length >= 0 && length <= kMaxArrayLength) return;
  call.Fail([&] { return BadArrayLength(length); });
}

Leaf* LeafOf(const Array& array, int64_t index) {
  if (array.InFocus(index)) return array.focus;
  return array_tree::FindLeaf(array.tree, array.height, index);
}

// The leaf in which `index` is written, or null.
Leaf* Find(const Array& array, int64_t index) {
  if (index < 0 || index >= array.length) return nullptr;
  Leaf* leaf = LeafOf(array, index);
  return leaf != nullptr && leaf->Has(index % kFanOut) ? leaf : nullptr;
}

int FullHeight(const Array& array) {
  return std::max<int>(array.height, HeightFor(array.length));
}

// One tree with all the elements, of at least the array's full height.
void* WholeTree(CallState& call, const Array& array, int height) {
  void* lifted = array_tree::Lift(call, array.tree, array.height, height);
  if (array.focus == nullptr) return lifted;
  int64_t first = array.focus_number * kFanOut;
  // A leaf that an append could still change stays out of trees.
  Leaf* leaf = array.length - first >= kFanOut
                   ? static_cast<Leaf*>(Share(array.focus))
                   : Leaf::Copy(call, array.focus, array.length - first);
  void* tree = array_tree::ReplaceLeaf(call, lifted, height, first, leaf);
  call.heap.Release(lifted);
  return tree;
}

// The same array with a focus of its own, in which the slot `index` is empty.
Array Vacate(CallState& call, const Array& array, int64_t index) {
  Array result = array;
  result.focus_number = index / kFanOut;
  result.focus = Leaf::Copy(call, LeafOf(array, index),
                            array.length - index / kFanOut * kFanOut);
  result.focus->Clear(call, index % kFanOut);
  if (array.focus == nullptr || array.InFocus(index)) {
    Heap::Retain(array.tree);
  } else {
    result.height = FullHeight(array);
    result.tree = WholeTree(call, array, result.height);
  }
  return result;
}

// Moves the reference of `view` into an empty slot.
void Give(CallState& call, const View& view, Leaf& leaf, int slot) {
  leaf.Set(call, slot, view, &leaf);
  call.heap.Release(view.owner);
}

// Replaces `a` with a new block that holds the sum.
void AddElements(CallState& call, View& a, const View& b) {
  if (a.element == Element::kArray) {
    a.data = a.owner = ArrayAdd(&call, a.data, b.data);
    return;
  }
  if (a.element != b.element || ShapeOf(a) != ShapeOf(b)) {
    call.Fail([&] {
      return Invalid("cannot add the array elements ", TypeOf(a), " and ",
                     TypeOf(b));
    });
  }
  const void* addend = a.data;
  AllocateFor(call, a);
  VisitDType(DTypeOf(a.element), [&]<typename T>(T) {
    const T* first = static_cast<const T*>(addend);
    std::transform(first, first + internal::Count(ShapeOf(a)),
                   static_cast<const T*>(b.data), static_cast<T*>(a.data),
                   WrappingAdd<T>);
  });
}

Leaf* AddLeaves(CallState& call, Leaf& lhs, Leaf& rhs) {
  Leaf* sum = Leaf::New(call);
  for (int slot = 0; slot < kFanOut; ++slot) {
    if (!lhs.Has(slot) || !rhs.Has(slot)) {
      sum->SetFrom(slot, lhs.Has(slot) ? lhs : rhs);
      continue;
    }
    View a, b;
    lhs.Describe(slot, a);
    rhs.Describe(slot, b);
    AddElements(call, a, b);
    Give(call, a, *sum, slot);
  }
  return sum;
}

// Descends only where both trees have something.
void* Add(CallState& call, void* lhs, void* rhs, int height) {
  if (lhs == nullptr || rhs == nullptr) return Share(lhs ? lhs : rhs);
  if (height == 0) {
    return AddLeaves(call, *static_cast<Leaf*>(lhs), *static_cast<Leaf*>(rhs));
  }
  return NewNode(call, [&](int digit) {
    return Add(call, Child(lhs, digit), Child(rhs, digit), height - 1);
  });
}

// Either may be null. An array inside an array is filled in its turn.
Leaf* FillLeaf(CallState& call, Leaf* leaf, Leaf* like, int64_t length) {
  Leaf* filled = Leaf::Copy(call, leaf, length);
  for (int slot = 0; like != nullptr && slot < kFanOut; ++slot) {
    if (!like->Has(slot)) continue;
    View view;
    like->Describe(slot, view);
    if (view.element == Element::kArray) {
      if (!filled->Has(slot)) {
        View empty = view;
        MakeZeros(call, empty);
        Give(call, empty, *filled, slot);
      }
      View inner;
      filled->Describe(slot, inner);
      view.data = view.owner = ArrayFill(&call, inner.data, view.data);
      filled->Clear(call, slot);
    } else if (filled->Has(slot)) {
      continue;
    } else {
      MakeZeros(call, view);
    }
    Give(call, view, *filled, slot);
  }
  return filled;
}

// Keeps the first `length` slots of `tree`.
void* Fill(CallState& call, void* tree, void* like, int height,
           int64_t length) {
  if (length <= 0 || (tree == nullptr && like == nullptr)) return nullptr;
  if (height == 0) {
    return FillLeaf(call, static_cast<Leaf*>(tree), static_cast<Leaf*>(like),
                    length);
  }
  return NewNode(call, [&](int digit) {
    return Fill(call, Child(tree, digit), Child(like, digit), height - 1,
                length - digit * Capacity(height - 1));
  });
}

// Calls `combine` with the trees of two arrays at one height.
template <typename Combine>
void* Merge(CallState& call, void* lhs, void* rhs, int64_t length,
            Combine combine) {
  int height = std::max(FullHeight(AsArray(lhs)), FullHeight(AsArray(rhs)));
  void* left = WholeTree(call, AsArray(lhs), height);
  void* right = WholeTree(call, AsArray(rhs), height);
  void* tree = combine(left, right, height);
  call.heap.Release(left);
  call.heap.Release(right);
  return NewArray(call, tree, length, height);
}

void* Build(CallState& call, int height, int64_t first, int64_t length,
            absl::FunctionRef<void(int64_t, View&)> element) {
  if (first >= length) return nullptr;
  if (height > 0) {
    return NewNode(call, [&](int digit) {
      return Build(call, height - 1, first + digit * Capacity(height - 1),
                   length, element);
    });
  }
  Leaf* leaf = Leaf::New(call);
  for (int slot = 0; slot < kFanOut && first + slot < length; ++slot) {
    View view;
    element(first + slot, view);
    leaf->Set(call, slot, view, leaf);
  }
  return leaf;
}

// Sets the type of `joined` from the elements of an array that has some.
void JoinTypes(CallState& call, void* array, const char* where, bool stack,
               View& joined) {
  View first, each;
  PeekArray(&call, array, 0, where, first);
  ShapeView shared = ShapeOf(first).subspan(stack ? 0 : 1);
  Describe(nullptr, nullptr, first.element, {0}, joined);
  for (int64_t dim : shared) joined.dims[joined.rank++] = dim;
  for (int64_t index = 0; index < AsArray(array).length; ++index) {
    PeekArray(&call, array, index, where, each);
    if (ShapeOf(each).subspan(stack ? 0 : 1) != shared) {
      call.Fail([&] {
        return UnequalElements(where, index, ShapeOf(each), ShapeOf(first));
      });
    }
    joined.dims[0] += stack ? 1 : each.dims[0];
    call.CheckedByteSize(1, 1, joined.dims);
  }
}

}  // namespace

void* BuildArray(Context* context, int64_t length,
                 absl::FunctionRef<void(int64_t, View&)> element) {
  CallState& call = CallState::Of(context);
  CheckLength(call, length);
  int height = HeightFor(length);
  return NewArray(call, Build(call, height, 0, length, element), length,
                  height);
}

void PeekArray(Context* context, void* handle, int64_t index, const char* where,
               View& element) {
  const Array& array = AsArray(handle);
  if (Leaf* leaf = Find(array, index)) {
    return leaf->Describe(index % kFanOut, element);
  }
  CallState::Of(context).Fail(
      [&] { return MissingElement(where, index, array.length); });
}

void* ArrayCreate(Context* context, int64_t length) {
  CallState& call = CallState::Of(context);
  CheckLength(call, length);
  return NewArray(call, nullptr, length, 0);
}

int64_t ArraySize(Context*, void* array) { return AsArray(array).length; }

void* ArrayWrite(Context* context, void* handle, int64_t index,
                 const View* value) {
  CallState& call = CallState::Of(context);
  const Array& array = AsArray(handle);
  CheckLength(call, index);
  int64_t length = std::max(array.length, index + 1);
  CheckLength(call, length);
  int slot = index % kFanOut;
  bool in_place =
      index == array.length && array.InFocus(index) && !array.focus->Has(slot);
  Array result = in_place ? array : Vacate(call, array, index);
  if (in_place) {
    Heap::Retain(result.tree);
    Heap::Retain(result.focus);
  }
  result.length = length;
  result.focus->Set(call, slot, *value, array.focus);
  return NewArray(call, result);
}

void* ArrayErase(Context* context, void* handle, int64_t index) {
  CallState& call = CallState::Of(context);
  const Array& array = AsArray(handle);
  if (Find(array, index) == nullptr) return Share(handle);
  return NewArray(call, Vacate(call, array, index));
}

void ArrayRead(Context* context, void* array, int64_t index, const char* where,
               View* result) {
  if (where == nullptr && Find(AsArray(array), index) == nullptr) {
    return MakeZeros(CallState::Of(context), *result);
  }
  PeekArray(context, array, index, where, *result);
  Heap::Retain(result->owner);
}

void* ArrayAdd(Context* context, void* lhs, void* rhs) {
  CallState& call = CallState::Of(context);
  int64_t length = std::max(AsArray(lhs).length, AsArray(rhs).length);
  return Merge(call, lhs, rhs, length, [&](void* a, void* b, int height) {
    return Add(call, a, b, height);
  });
}

void* ArrayFill(Context* context, void* array, void* like) {
  CallState& call = CallState::Of(context);
  int64_t length = AsArray(like).length;
  return Merge(call, array, like, length, [&](void* a, void* b, int height) {
    return Fill(call, a, b, height, length);
  });
}

void ArrayConcat(Context* context, void* array, const char* where, View* values,
                 View* splits) {
  CallState& call = CallState::Of(context);
  int64_t length = AsArray(array).length;
  if (length > 0) JoinTypes(call, array, where, splits == nullptr, *values);
  AllocateFor(call, *values);
  int64_t* ends = nullptr;
  if (splits != nullptr) {
    Describe(nullptr, nullptr, Element::kI64, {length + 1}, *splits);
    AllocateFor(call, *splits);
    ends = static_cast<int64_t*>(splits->data);
    ends[0] = 0;
  }
  char* out = static_cast<char*>(values->data);
  for (int64_t index = 0; index < length; ++index) {
    View each;
    PeekArray(context, array, index, where, each);
    internal::CopyBytes(out, each.data, BytesOf(each));
    out += BytesOf(each);
    if (ends != nullptr) ends[index + 1] = ends[index] + each.dims[0];
  }
}

void* ArraySplit(Context* context, const View* values, const int64_t* splits,
                 int64_t rows) {
  ShapeView shape = ShapeOf(*values);
  int64_t step = internal::Count(shape.subspan(1)) * BytesOf(values->element);
  if (splits == nullptr) rows = shape[0];
  return BuildArray(context, rows, [&](int64_t row, View& element) {
    int64_t first = splits != nullptr ? splits[row] : row;
    Describe(static_cast<char*>(values->data) + first * step, values->owner,
             values->element, shape.subspan(splits != nullptr ? 0 : 1),
             element);
    if (splits != nullptr) element.dims[0] = splits[row + 1] - first;
  });
}

}  // namespace lithe::core
