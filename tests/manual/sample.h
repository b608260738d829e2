// What the tests of the manual's samples share.

#ifndef LITHE_TESTS_MANUAL_SAMPLE_H_
#define LITHE_TESTS_MANUAL_SAMPLE_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "gtest/gtest.h"
#include "lithe/training.h"
#include "tests/files/scratch.h"

// A test whose body returns a status, and runs in a folder of its own.
#define SAMPLE(page, name)                               \
  absl::Status page##name();                             \
  TEST(page, name) {                                     \
    const Scratch folder;                                \
    std::filesystem::current_path(folder.path());        \
    EXPECT_EQ(page##name(), absl::OkStatus());           \
    std::filesystem::current_path(::testing::TempDir()); \
  }                                                      \
  absl::Status page##name()

namespace lithe {

// The results of `body` as they print, or else its error.
template <typename Body>
std::string Shown(Body body) {
  absl::StatusOr<Function> function =
      Trace({}, body, {.mode = Mode::kTraining});
  if (!function.ok()) return function.status().ToString();
  auto results = function->Call<std::vector<Value>>();
  if (!results.ok()) return results.status().ToString();
  return absl::StrJoin(*results, "; ", absl::StreamFormatter());
}

inline Expr Floats(const std::vector<float>& values, const ShapeExpr& shape) {
  return Reshape(*Tensor::FromList<float>(values), shape);
}

inline Expr Ids(const std::vector<int32_t>& values) {
  return *Tensor::FromList<int32_t>(values);
}

}  // namespace lithe

#endif  // LITHE_TESTS_MANUAL_SAMPLE_H_
