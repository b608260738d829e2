#include "benchmarks/growth_buffers.h"

#include "lithe/training.h"

namespace lithe {
namespace {

constexpr int64_t kWidth = 16;

Prepared Calls(int count, const absl::StatusOr<Function>& function,
               const absl::StatusOr<Tensor>& argument) {
  LITHE_RETURN_IF_ERROR(function.status());
  LITHE_RETURN_IF_ERROR(argument.status());
  LITHE_RETURN_IF_ERROR(function->Compile());
  return [=] {
    for (int i = 0; i < count; ++i) {
      LITHE_RETURN_IF_ERROR(function->Call(*argument));
    }
    return absl::OkStatus();
  };
}

Prepared UpdateTable(
    int64_t rows,
    const std::function<void(const Variable&, const Expr& ids)>& update) {
  LITHE_ASSIGN_OR_RETURN(const Tensor ones,
                         Tensor::Ones(kFloat32, {rows, kWidth}));
  const Variable table("table", ones);
  std::vector<int64_t> ids(1024);
  for (int64_t i = 0; i < std::ssize(ids); ++i) ids[i] = i * 104'729 % rows;
  return Calls(1000,
               Trace({TensorSpec("ids", kInt64, {None})},
                     [&](Expr some) { update(table, some); }),
               Tensor::Vector(ids));
}

}  // namespace

Prepared ScatterIntoTable(int64_t rows) {
  return UpdateTable(rows, [](const Variable& table, const Expr& ids) {
    Cond(ids[0] >= 0, [&] { Assign(table, ScatterAdd(table, ids, 1)); }, [] {});
  });
}

Prepared DescendOnTable(int64_t rows) {
  Sgd sgd({.learning_rate = 0.01}, {.global_clipnorm = 1});
  return UpdateTable(rows, [&](const Variable& table, const Expr& ids) {
    sgd.Minimize(ReduceMean(Square(Gather(table, ids))), std::vector{table},
                 {.check_finite = true});
  });
}

Prepared FillCache(int64_t length) {
  auto fill = [](Expr cache) {
    auto step = [](Expr i, Expr so_far) {
      const Expr last = ExpandDims(so_far[{Slice(), i - 1}], 1);
      return std::tuple(i + 1, UpdateSlice(so_far, last + 1, {0, i, 0}));
    };
    return std::get<1>(While(
        std::tuple(int64_t{1}, cache),
        [&](Expr i, Expr) { return i < cache.dim(1); }, step));
  };
  return Calls(1,
               Trace({TensorSpec("cache", kFloat32, {2, None, kWidth})}, fill),
               Tensor::Ones(kFloat32, {2, length, kWidth}));
}

Prepared ScoreAllPairs(int64_t points) {
  auto best = [](Expr all) {
    const Expr keys = Transpose(all, {1, 0});
    return Map(all, [&](Expr point) {
      return ReduceMax(Matmul(ExpandDims(point, 0), keys));
    });
  };
  return Calls(1, Trace({TensorSpec("points", kFloat32, {None, kWidth})}, best),
               Tensor::Ones(kFloat32, {points, kWidth}));
}

}  // namespace lithe
