#include "tests/distributed/support.h"

#include <optional>

#include "lithe/mpi.h"
#include "runtime/job/votes.h"

namespace lithe {
namespace {

class Job : public testing::Environment {
  void SetUp() override {
    job_.emplace();
    ASSERT_GE(RankCount(), 2) << "start these tests with launch.sh";
  }
  void TearDown() override { job_.reset(); }

  std::optional<MpiJob> job_;
};

[[maybe_unused]] const auto* const kJob =
    testing::AddGlobalTestEnvironment(new Job);

void Append(const Tensor& tensor, Numbers& all) {
  for (double value : tensor.ToVector<double>()) all.push_back(value);
}

}  // namespace

std::string LastRank() {
  return "rank " + std::to_string(RankCount() - 1) + ": ";
}

Numbers Elements(const std::vector<Variable>& variables) {
  Numbers all;
  for (const Variable& variable : variables) Append(variable.Read(), all);
  return all;
}

Numbers Elements(const absl::StatusOr<std::vector<Value>>& results) {
  EXPECT_EQ(results.status(), absl::OkStatus());
  Numbers all;
  for (const Value& value : results.value_or(std::vector<Value>())) {
    Append(*value.tensor(), all);
  }
  return all;
}

std::vector<Numbers> FromEachRank(const Numbers& own) {
  std::vector<Numbers> all(RankCount(), own);
  for (int rank = 0; rank < RankCount(); ++rank) {
    core::CurrentCommunicator()->Broadcast(all[rank].data(),
                                           own.size() * sizeof(double), rank);
  }
  return all;
}

testing::Matcher<absl::Status> FailsWith(std::vector<std::string> parts) {
  std::vector<testing::Matcher<std::string>> matchers;
  for (const std::string& part : parts) {
    matchers.push_back(testing::HasSubstr(part));
  }
  return testing::ResultOf(
      [](const absl::Status& status) { return status.ToString(); },
      testing::AllOfArray(matchers));
}

}  // namespace lithe
