// Compares a result with the reference.

#ifndef LITHE_TESTS_CONFORMANCE_COMPARE_H_
#define LITHE_TESTS_CONFORMANCE_COMPARE_H_

#include <string>

#include "lithe/value.h"

namespace lithe::conformance {

struct Tolerance {
  double absolute = 0;
  double relative = 0;
  bool any_integer_width = false;
};

// The first way in which `actual` fails to match, or "" if it matches.
std::string Difference(const Value& actual, const Value& expected,
                       const Tolerance& tolerance);

}  // namespace lithe::conformance

#endif  // LITHE_TESTS_CONFORMANCE_COMPARE_H_
