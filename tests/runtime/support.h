// Shorthand for tests that drive the runtime with hand-written entries.

#ifndef LITHE_TESTS_RUNTIME_SUPPORT_H_
#define LITHE_TESTS_RUNTIME_SUPPORT_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "lithe/settings.h"
#include "lithe/value.h"
#include "runtime/call/call.h"
#include "runtime/call/fault_injection.h"
#include "runtime/executable/executable.h"

namespace lithe {

using Ints = std::vector<int64_t>;

template <ElementType T = float>
Tensor List(const std::type_identity_t<NestedList<T>>& list) {
  return Tensor::FromList<T>(list).value();
}

template <ElementType T = float>
RaggedTensor RaggedList(const std::type_identity_t<NestedList<T>>& list,
                        int ragged_rank = 0) {
  return RaggedTensor::FromList<T>(list, ragged_rank).value();
}

inline Tensor Zeros(DType dtype, ShapeView shape) {
  return Tensor::Zeros(dtype, shape).value();
}

inline std::string ErrorOf(const absl::Status& status) {
  return status.ok() ? "no error" : std::string(status.message());
}
template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& outcome) {
  return ErrorOf(outcome.status());
}

#define EXPECT_OK(status) EXPECT_EQ(status, absl::OkStatus())
#define EXPECT_ERROR(outcome, text) \
  EXPECT_THAT(ErrorOf(outcome), testing::HasSubstr(text))

inline absl::StatusOr<std::vector<Value>> Call(
    const core::Executable& code, const std::vector<Value>& arguments) {
  std::vector<Value> results(code.interface().results.size());
  absl::Status status = code.Call(arguments, absl::MakeSpan(results));
  if (!status.ok()) return status;
  return results;
}

// Puts the process's settings back after each test.
class RuntimeTest : public testing::Test {
 protected:
  ~RuntimeTest() override {
    EXPECT_OK(SetThreadCount(0));
    EXPECT_OK(SetMemoryLimit(0));
    SetPrintSink(nullptr);
    core::InjectFailure(0);
    core::SetGuardMemory(false);
  }
};

}  // namespace lithe

#endif  // LITHE_TESTS_RUNTIME_SUPPORT_H_
