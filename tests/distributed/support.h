// Every rank runs every test. A test must not return early on one rank alone.

#ifndef LITHE_TESTS_DISTRIBUTED_SUPPORT_H_
#define LITHE_TESTS_DISTRIBUTED_SUPPORT_H_

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "tests/distributed/sentences.h"

namespace lithe {

using Numbers = std::vector<double>;

inline bool IsLastRank() { return ThisRank() == RankCount() - 1; }
// "rank 2: ".
std::string LastRank();

// The elements of all, end to end.
Numbers Elements(const std::vector<Variable>& variables);
Numbers Elements(const absl::StatusOr<std::vector<Value>>& results);

// Those of each rank, which must have equally many.
std::vector<Numbers> FromEachRank(const Numbers& own);

inline auto Near(const Numbers& expected) {
  return testing::AllOf(
      testing::Not(testing::IsEmpty()),
      testing::Pointwise(testing::DoubleNear(1e-5), expected));
}

MATCHER(IsTheSameOnEveryRank, "") {
  return testing::Value(FromEachRank(arg), testing::Each(arg));
}

// Has each of `parts` in its message.
testing::Matcher<absl::Status> FailsWith(std::vector<std::string> parts);

}  // namespace lithe

#endif  // LITHE_TESTS_DISTRIBUTED_SUPPORT_H_
