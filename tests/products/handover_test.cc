// Rows that change threads in the middle of a product keep their bits.

#include "runtime/products/handover.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "runtime/products/block.h"
#include "runtime/products/routines.h"
#include "runtime/system/cpu.h"

namespace lithe::core::products {
namespace {

constexpr int64_t kRows = 701, kColumns = 1100, kDepth = 600;

// An epilogue that counts its visits, and plays a thread that has finished.
struct Helper {
  static void Visit(const int64_t* arguments, int64_t row_begin,
                    int64_t row_end, int64_t column_begin, int64_t column_end,
                    void*) {
    auto& self = *reinterpret_cast<Helper*>(const_cast<int64_t*>(arguments));
    for (int64_t row = row_begin; row < row_end; ++row) {
      for (int64_t column = column_begin; column < column_end; ++column) {
        ++self.visits[row * kColumns + column];
      }
    }
    bool later = false;
    if (self.random() % 4 != 0) return;
    if (std::optional<Remainder> work = self.handover.Take(later)) {
      self.taken.push_back(*work);
    }
  }

  Handover handover;
  std::minstd_rand random;
  std::vector<int> visits = std::vector<int>(kRows * kColumns);
  std::vector<Remainder> taken;
};

TEST(HandoverTest, EveryRowIsComputedOnceWithTheSameBits) {
  std::minstd_rand random;
  std::vector<float> a(kRows * kDepth), b(kDepth * kColumns);
  for (std::vector<float>* operand : {&a, &b}) {
    for (float& x : *operand)
      x = std::uniform_real_distribution<float>(-1, 1)(random);
  }
  const auto bytes = [](std::vector<float>& values) {
    return reinterpret_cast<char*>(values.data());
  };
  alignas(kCacheLine) static char scratch[kScratchBytes];
  for (const Matrix& rows_of_a :
       {Matrix{bytes(a), 4 * kDepth, 4}, Matrix{bytes(a), 4, 4 * kRows}}) {
    std::vector<float> expected(kRows * kColumns), shared(kRows * kColumns);
    Problem problem = {.routines = &RoutinesFor(HostCpuLevel()).f32,
                       .m = kRows,
                       .n = kColumns,
                       .k = kDepth,
                       .a = rows_of_a,
                       .b = {bytes(b), 4 * kColumns, 4},
                       .c = bytes(expected),
                       .c_row_stride = 4 * kColumns};
    Workspace workspace = {scratch};
    MultiplyBlock(problem, {0, kRows}, {0, kColumns}, workspace);

    Helper helper;
    problem.c = bytes(shared);
    problem.epilogue = Helper::Visit;
    problem.epilogue_arguments = reinterpret_cast<const int64_t*>(&helper);
    MultiplyBlock(problem, {0, kRows}, {0, kColumns}, workspace, {},
                  &helper.handover);
    EXPECT_FALSE(helper.taken.empty());
    while (!helper.taken.empty()) {
      Remainder work = helper.taken.back();
      helper.taken.pop_back();
      MultiplyRemainder(work, workspace, helper.handover);
    }
    EXPECT_TRUE(shared == expected);
    EXPECT_TRUE(helper.visits == std::vector<int>(kRows * kColumns, 1));
  }
}

}  // namespace
}  // namespace lithe::core::products
