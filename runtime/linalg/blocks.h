// What the factorisations are built of: blocks of matrices, and the threads
// that work on them.
//
// An algorithm halves its matrix until a few rows are left, so that nearly all
// its work is in products. The halves depend on the shape alone, and a product
// adds each element's terms in order, so any threads give the same bits.

#ifndef LITHE_RUNTIME_LINALG_BLOCKS_H_
#define LITHE_RUNTIME_LINALG_BLOCKS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runtime/contract/context.h"

namespace lithe::core::linalg {

// One of the two strides is 1: that of the columns, in a block that is written.
template <typename T>
struct Block {
  T& operator()(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  Block Rows(int64_t begin, int64_t end) const {
    return {data + begin * row_stride, end - begin, columns, row_stride,
            column_stride};
  }
  Block Columns(int64_t begin, int64_t end) const {
    return Transposed().Rows(begin, end).Transposed();
  }
  Block Transposed() const {
    return {data, columns, rows, column_stride, row_stride};
  }

  T* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
};

// Matrix `index` of a stack.
template <typename T>
Block<T> MatrixOf(const View& stack, int64_t index) {
  const int64_t rows = stack.dims[stack.rank - 2];
  const int64_t columns = stack.dims[stack.rank - 1];
  return {static_cast<T*>(stack.data) + index * rows * columns, rows, columns,
          columns, 1};
}

int64_t MatrixCount(const View& stack);

// A matrix with no more rows than this is not halved.
inline constexpr int64_t kLeafRows = 16;

// Where to halve `size`: at a whole number of the widest vectors, if it can.
inline int64_t Middle(int64_t size) {
  const int64_t unit = size > 128 ? 64 : size > 16 ? 16 : 1;
  return (size / 2 + unit - 1) / unit * unit;
}

// A matrix, cut after as many rows as columns.
template <typename T>
struct Quarters {
  Quarters(const Block<T>& whole, int64_t middle)
      : first(whole.Rows(0, middle).Columns(0, middle)),
        above(whole.Rows(0, middle).Columns(middle, whole.columns)),
        below(whole.Rows(middle, whole.rows).Columns(0, middle)),
        last(whole.Rows(middle, whole.rows).Columns(middle, whole.columns)) {}

  Block<T> first;
  Block<T> above;
  Block<T> below;
  Block<T> last;
};

// All of a call's threads, or one of them. Nothing that it runs may fail.
class Team {
 public:
  // All of them. May fail.
  Team(Context* context, CpuLevel level);

  // The threads that so many multiply-adds in products keep busy.
  int64_t ThreadsFor(double terms) const;
  // Runs each part, on all threads if `shared`, and then each with one.
  void ForEach(int64_t parts, bool shared,
               absl::FunctionRef<void(int64_t part, const Team&)> body) const;

  // c -= a b.
  template <typename T>
  void SubtractProduct(Block<T> c, Block<T> a, Block<T> b) const;
  // The same for the lower triangle of c. The rest of it may change too.
  template <typename T>
  void SubtractLowerProduct(Block<T> c, Block<T> a, Block<T> b) const;
  // Writes the transpose of `from`.
  template <typename T>
  void Transpose(Block<T> from, Block<T> to) const;

 private:
  static constexpr int kAll = -1;

  Context* context_;
  CpuLevel level_;
  int worker_ = kAll;
};

// Calls body(T(), index, team) for each matrix of the first operand, whose
// elements are T. Each takes about `terms` multiply-adds. May fail.
void ForEachIndex(Context* context, const RoutineCall& call, double terms,
                  absl::FunctionRef<void(int64_t index, const Team&)> body);
template <typename Body>
void ForEachMatrix(Context* context, const RoutineCall& call, double terms,
                   const Body& body) {
  ForEachIndex(context, call, terms, [&](int64_t index, const Team& team) {
    if (call.operands[0].element == Element::kF32) {
      body(float{}, index, team);
    } else {
      body(double{}, index, team);
    }
  });
}

struct Triangle {
  bool upper = false;
  bool unit_diagonal = false;
};

// Replaces b by the x with a x = b, for one triangle of a.
template <typename T>
void SolveTriangle(const Team& team, Block<T> a, Triangle triangle, Block<T> b);

}  // namespace lithe::core::linalg

#endif  // LITHE_RUNTIME_LINALG_BLOCKS_H_
