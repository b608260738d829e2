#include "runtime/linalg/blocks.h"

#include <algorithm>
#include <utility>

#include "runtime/call/call.h"
#include "runtime/call/views.h"
#include "runtime/products/block.h"

namespace lithe::core::linalg {
namespace {

using products::DivideUp;
using products::RoundUp;

constexpr double kTermsPerCycle = 8;

template <typename T>
products::Matrix InBytes(const Block<T>& block) {
  constexpr int64_t kBytes = sizeof(T);
  return {reinterpret_cast<char*>(block.data), block.row_stride * kBytes,
          block.column_stride * kBytes};
}

template <typename T>
const products::Routines& RoutinesOf(CpuLevel level) {
  const products::LevelRoutines& all = products::RoutinesFor(level);
  return sizeof(T) == sizeof(float) ? all.f32 : all.f64;
}

}  // namespace

int64_t MatrixCount(const View& stack) {
  return internal::Count(ShapeOf(stack).subspan(0, stack.rank - 2));
}

Team::Team(Context* context, CpuLevel level)
    : context_(context), level_(level) {
  ReserveScratch(context, products::kScratchBytes);
}

int64_t Team::ThreadsFor(double terms) const {
  if (worker_ != kAll) return 1;
  return static_cast<int64_t>(std::clamp<double>(
      2 * terms / kTermsPerCycle / kMinParallelCost, 1, WorkerCount(context_)));
}

void Team::ForEach(int64_t parts, bool shared,
                   absl::FunctionRef<void(int64_t, const Team&)> body) const {
  if (!shared || parts == 1 || worker_ != kAll) {
    for (int64_t part = 0; part < parts; ++part) body(part, *this);
    return;
  }
  ParallelFor(context_, parts, [&](int64_t part, int worker) {
    Team alone = *this;
    alone.worker_ = worker;
    body(part, alone);
  });
}

template <typename T>
void Team::SubtractProduct(Block<T> c, Block<T> a, Block<T> b) const {
  if (c.rows == 0 || c.columns == 0 || a.columns == 0) return;
  const products::Problem problem = {.routines = &RoutinesOf<T>(level_),
                                     .m = c.rows,
                                     .n = c.columns,
                                     .k = a.columns,
                                     .a = InBytes(a),
                                     .b = InBytes(b),
                                     .c = InBytes(c).data,
                                     .c_row_stride = InBytes(c).row_stride,
                                     .subtracts = true};
  const bool by_rows = c.rows >= c.columns;
  const int64_t size = by_rows ? c.rows : c.columns;
  const int64_t share =
      RoundUp(DivideUp(size, ThreadsFor(1.0 * c.rows * c.columns * a.columns)),
              by_rows ? products::kMainTileRows : kColumnAlignment);
  ForEach(DivideUp(size, share), true, [&](int64_t part, const Team& team) {
    products::Range rows = {0, c.rows};
    products::Range columns = {0, c.columns};
    products::Range& shared = by_rows ? rows : columns;
    shared = {part * share, std::min((part + 1) * share, size)};
    products::Workspace workspace = {
        static_cast<char*>(Scratch(context_, std::max(team.worker_, 0)))};
    products::MultiplyBlock(problem, rows, columns, workspace);
  });
}

template <typename T>
void Team::SubtractLowerProduct(Block<T> c, Block<T> a, Block<T> b) const {
  // Panels of columns, each from the diagonal down. The long and the short ones
  // alternate, so that each thread's share is as much work.
  const int64_t n = c.rows;
  const int64_t width = n > 1024 ? 128 : n > 128 ? 64 : 32;
  const int64_t panels = DivideUp(n, width);
  ForEach(panels, ThreadsFor(0.5 * n * n * a.columns) > 1,
          [&](int64_t part, const Team& team) {
            const int64_t first =
                width * (part % 2 == 0 ? part / 2 : panels - 1 - part / 2);
            const int64_t end = std::min(first + width, n);
            team.SubtractProduct(c.Rows(first, n).Columns(first, end),
                                 a.Rows(first, n), b.Columns(first, end));
          });
}

template <typename T>
void Team::Transpose(Block<T> from, Block<T> to) const {
  constexpr int64_t kRows = 64;
  ForEach(DivideUp(to.rows, kRows), ThreadsFor(8.0 * to.rows * to.columns) > 1,
          [&](int64_t part, const Team&) {
            const int64_t first = part * kRows;
            const int64_t end = std::min(first + kRows, to.rows);
            const products::Matrix source = InBytes(from.Columns(first, end));
            const products::Matrix target = InBytes(to.Rows(first, end));
            RoutinesOf<T>(level_).transpose(source.data, source.row_stride,
                                            from.rows, end - first, target.data,
                                            target.row_stride);
          });
}

template void Team::Transpose(Block<float>, Block<float>) const;
template void Team::Transpose(Block<double>, Block<double>) const;
template void Team::SubtractProduct(Block<float>, Block<float>,
                                    Block<float>) const;
template void Team::SubtractProduct(Block<double>, Block<double>,
                                    Block<double>) const;
template void Team::SubtractLowerProduct(Block<float>, Block<float>,
                                         Block<float>) const;
template void Team::SubtractLowerProduct(Block<double>, Block<double>,
                                         Block<double>) const;

void ForEachIndex(Context* context, const RoutineCall& call, double terms,
                  absl::FunctionRef<void(int64_t, const Team&)> body) {
  // Small matrices have no products, and a cost of their own.
  constexpr double kSlowTerms = 4096;
  constexpr double kSlowdown = 16;
  constexpr int64_t kPartsPerThread = 4;
  const int64_t count = MatrixCount(call.operands[0]);
  if (count == 0) return;
  const Team team(context, call.level);
  const int64_t threads = team.ThreadsFor(
      count * (terms + kSlowdown * (std::min(terms, kSlowTerms) + 32)));
  // A few large matrices are better shared one by one.
  const bool shared =
      threads > 1 && (count >= threads || team.ThreadsFor(terms / 64) == 1);
  const int64_t parts = shared ? std::min(count, threads * kPartsPerThread) : 1;
  team.ForEach(parts, shared, [&](int64_t part, const Team& each) {
    for (int64_t i = count * part / parts; i < count * (part + 1) / parts;
         ++i) {
      body(i, each);
    }
  });
}

}  // namespace lithe::core::linalg
