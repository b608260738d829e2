// Runs a program every way there is, and compares the outcomes.

#ifndef LITHE_TESTS_FUZZ_CHECK_H_
#define LITHE_TESTS_FUZZ_CHECK_H_

#include "tests/fuzz/program.h"

namespace lithe::fuzz {

struct Counts {
  // Calls whose compiled results were compared with the interpreter's.
  int64_t calls = 0;
  // Those among them that only agree within what rounding the arguments does.
  int64_t sensitive = 0;
  int64_t too_large = 0;
  // Calls of the same programs with bfloat16 products, and those among them
  // that only agree within what that precision does.
  int64_t rounded = 0;
  int64_t regrouped = 0;
  // Finite differences.
  int64_t slopes = 0;
  int64_t skipped_at_kinks = 0;
  int64_t skipped_at_stops = 0;
};

// A failure's message starts with the stage that failed, then a colon. Without
// `compiled`, only the interpreter's gradients are checked.
absl::Status CheckProgram(const Program& program, bool compiled,
                          const std::string& dump_directory, Counts& counts);

}  // namespace lithe::fuzz

#endif  // LITHE_TESTS_FUZZ_CHECK_H_
