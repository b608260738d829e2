// An array is a sparse radix tree of heap blocks. An update copies one path and
// shares the rest, so it takes O(log n) and leaves the old array as it was.
//
// A tree of height 0 is an Item, a higher one is a Node, and null is a tree
// with nothing written. Functions that return a tree give one reference to it.
// A failure abandons half-built trees, which is safe: the heap is then reset
// without looking inside its blocks.

#include "runtime/services/arrays.h"

#include <algorithm>
#include <cstring>

#include "runtime/call/call_state.h"
#include "runtime/call/views.h"
#include "runtime/services/array_errors.h"
#include "runtime/values/errors.h"
#include "runtime/values/format.h"

namespace lithe::core {
namespace {

using internal::Invalid;

constexpr int kBits = 3;
constexpr int kFanOut = 1 << kBits;
static_assert(kMaxArrayLength <= int64_t{1} << (62 / kBits * kBits));

// In each of these, the pointers that hold a reference come first.
struct Array {
  void* tree;
  int64_t length;
  int height;
};
struct Node {
  void* children[kFanOut];
};
// Followed by its dims.
struct Item {
  void* owner;
  void* data;
  Element element;
  int64_t rank;

  int64_t* dims() { return reinterpret_cast<int64_t*>(this + 1); }
};

int64_t Capacity(int height) { return int64_t{1} << (kBits * height); }

int HeightFor(int64_t length) {
  int height = 0;
  while (Capacity(height) < length) ++height;
  return height;
}

int Digit(int64_t index, int height) {
  return (index >> (kBits * (height - 1))) % kFanOut;
}

void* Child(void* tree, int digit) {
  return tree == nullptr ? nullptr : static_cast<Node*>(tree)->children[digit];
}

void* Share(void* block) {
  Heap::Retain(block);
  return block;
}

const Array& AsArray(void* handle) { return *static_cast<Array*>(handle); }

// Takes over the reference to `tree`.
void* NewArray(CallState& call, void* tree, int64_t length, int height) {
  return new (call.Allocate(sizeof(Array), 1)) Array{tree, length, height};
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

// Takes over the view's reference.
void* NewItem(CallState& call, const View& view) {
  auto* item =
      new (call.Allocate(sizeof(Item) + view.rank * sizeof(int64_t), 1))
          Item{view.owner, view.data, view.element, view.rank};
  std::copy_n(view.dims, view.rank, item->dims());
  return item;
}

void DescribeItem(void* tree, View& view) {
  auto* item = static_cast<Item*>(tree);
  Describe(item->data, item->owner, item->element,
           ShapeView(item->dims(), item->rank), view);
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

void* Find(const Array& array, int64_t index) {
  if (index < 0 || index >= array.length) return nullptr;
  void* tree = array.tree;
  for (int height = array.height; height > 0; --height) {
    tree = Child(tree, Digit(index, height));
  }
  return tree;
}

// The array's tree, at a height that is at least its own.
void* Lift(CallState& call, const Array& array, int height) {
  void* tree = Share(array.tree);
  for (int level = array.height; tree != nullptr && level < height; ++level) {
    tree =
        NewNode(call, [&](int digit) { return digit == 0 ? tree : nullptr; });
  }
  return tree;
}

// Takes over the reference to `item`, which may be null.
void* Replace(CallState& call, void* tree, int height, int64_t index,
              void* item) {
  if (height == 0) return item;
  int place = Digit(index, height);
  return NewNode(call, [&](int digit) {
    void* child = Child(tree, digit);
    return digit == place ? Replace(call, child, height - 1, index, item)
                          : Share(child);
  });
}

void* AddItems(CallState& call, void* lhs, void* rhs) {
  View a, b, sum;
  DescribeItem(lhs, a);
  DescribeItem(rhs, b);
  DescribeItem(lhs, sum);
  if (a.element == Element::kArray) {
    sum.data = sum.owner = ArrayAdd(&call, a.data, b.data);
    return NewItem(call, sum);
  }
  if (a.element != b.element || ShapeOf(a) != ShapeOf(b)) {
    call.Fail([&] {
      return Invalid("cannot add the array elements ", TypeOf(a), " and ",
                     TypeOf(b));
    });
  }
  AllocateFor(call, sum);
  VisitDType(DTypeOf(a.element), [&]<typename T>(T) {
    const T* first = static_cast<const T*>(a.data);
    std::transform(first, first + internal::Count(ShapeOf(a)),
                   static_cast<const T*>(b.data), static_cast<T*>(sum.data),
                   WrappingAdd<T>);
  });
  return NewItem(call, sum);
}

// Descends only where both trees have something.
void* Add(CallState& call, void* lhs, void* rhs, int height) {
  if (lhs == nullptr || rhs == nullptr) return Share(lhs ? lhs : rhs);
  if (height == 0) return AddItems(call, lhs, rhs);
  return NewNode(call, [&](int digit) {
    return Add(call, Child(lhs, digit), Child(rhs, digit), height - 1);
  });
}

// `item` may be null. An array inside an array is filled in its turn.
void* FillItem(CallState& call, void* item, void* like) {
  View view;
  DescribeItem(like, view);
  if (view.element == Element::kArray) {
    void* inner = item != nullptr ? Share(static_cast<Item*>(item)->data)
                                  : ArrayCreate(&call, 0);
    view.data = view.owner = ArrayFill(&call, inner, view.data);
    call.heap.Release(inner);
    return NewItem(call, view);
  }
  if (item != nullptr) return Share(item);
  MakeZeros(call, view);
  return NewItem(call, view);
}

// Keeps the first `length` slots of `tree`.
void* Fill(CallState& call, void* tree, void* like, int height,
           int64_t length) {
  if (length <= 0 || (tree == nullptr && like == nullptr)) return nullptr;
  if (height > 0) {
    return NewNode(call, [&](int digit) {
      return Fill(call, Child(tree, digit), Child(like, digit), height - 1,
                  length - digit * Capacity(height - 1));
    });
  }
  return like == nullptr ? Share(tree) : FillItem(call, tree, like);
}

// Calls `combine` with the trees of two arrays at one height.
template <typename Combine>
void* Merge(CallState& call, void* lhs, void* rhs, int64_t length,
            Combine combine) {
  int height = std::max(AsArray(lhs).height, AsArray(rhs).height);
  void* left = Lift(call, AsArray(lhs), height);
  void* right = Lift(call, AsArray(rhs), height);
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
  View view;
  element(first, view);
  Heap::Retain(view.owner);
  return NewItem(call, view);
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
  if (void* item = Find(array, index)) return DescribeItem(item, element);
  CallState::Of(context).Fail(
      [&] { return MissingElement(where, index, array.length); });
}

void* ArrayCreate(Context* context, int64_t length) {
  CallState& call = CallState::Of(context);
  CheckLength(call, length);
  return NewArray(call, nullptr, length, HeightFor(length));
}

int64_t ArraySize(Context*, void* array) { return AsArray(array).length; }

void* ArrayWrite(Context* context, void* handle, int64_t index,
                 const View* value) {
  CallState& call = CallState::Of(context);
  const Array& array = AsArray(handle);
  CheckLength(call, index);
  int64_t length = std::max(array.length, index + 1);
  CheckLength(call, length);
  int height = std::max(array.height, HeightFor(length));
  Heap::Retain(value->owner);
  void* item = NewItem(call, *value);
  void* lifted = Lift(call, array, height);
  void* tree = Replace(call, lifted, height, index, item);
  call.heap.Release(lifted);
  return NewArray(call, tree, length, height);
}

void* ArrayErase(Context* context, void* handle, int64_t index) {
  CallState& call = CallState::Of(context);
  const Array& array = AsArray(handle);
  if (Find(array, index) == nullptr) return Share(handle);
  return NewArray(call, Replace(call, array.tree, array.height, index, nullptr),
                  array.length, array.height);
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
