// Random programs, as recipes that stay well typed when steps are removed.

#ifndef LITHE_TESTS_FUZZ_PROGRAM_H_
#define LITHE_TESTS_FUZZ_PROGRAM_H_

#include <optional>
#include <string>
#include <vector>

#include "lithe/function.h"
#include "lithe/random.h"
#include "tests/fuzz/random.h"

namespace lithe::fuzz {

class Builder;

// A way to make a value from whichever values are in scope.
struct Rule {
  const char* name;
  void (*apply)(Builder& builder);
  int weight = 1;
  bool has_body = false;
};

// Each file NAME_rules.cc defines NameRules.
#define LITHE_FILE(name, Name) std::vector<Rule> Name##Rules();
#include "fuzz_rules.inc"
#undef LITHE_FILE

struct Step {
  Rule rule;
  uint64_t seed;
  std::vector<Step> body;
};

struct Program {
  // Decides the signature and the arguments.
  uint64_t seed;
  DType dtype;
  std::vector<Step> steps;
};

Program Generate(uint64_t seed);

// The unknown dims of one call.
struct Sizes {
  int64_t rows;
  int64_t columns;
  int64_t longest;
};

std::vector<Value> MakeArguments(const Program& program, DType dtype,
                                 const Sizes& sizes, Random& random);

// The float arguments come first.
inline constexpr int kFloatArguments = 5;
// The text of the only check that a program may fail.
inline constexpr char kPlannedFailure[] = "planned failure";

// A traced program. Its results are a scalar loss, the gradient for each float
// argument and each weight, then some of its values.
struct Instance {
  Function function;
  std::vector<Variable> weights;
  // Assigned in passing, and not differentiated.
  std::vector<Variable> state;
  // Whether the gradients are not those of the loss, by design.
  bool stops_gradients = false;
  // A line for each step, with the type that it made.
  std::string listing;
};

absl::Status Instantiate(const Program& program, DType dtype,
                         const TraceOptions& options, Instance& instance);

}  // namespace lithe::fuzz

#endif  // LITHE_TESTS_FUZZ_PROGRAM_H_
