// How options pick variables by their names.

#ifndef LITHE_TRAINING_NAME_PATTERNS_H_
#define LITHE_TRAINING_NAME_PATTERNS_H_

#include <string>
#include <vector>

#include "lithe/variable.h"

namespace lithe::internal {

// "*" in `pattern` stands for any text, and a leading "*/" for no path too.
bool IsNamed(const std::string& name, const std::string& pattern);
// Whether `pattern` names a module that `name` is in, at any depth.
bool IsUnder(const std::string& name, const std::string& pattern);

// The first few names, for a message.
std::string SomeNames(const std::vector<Variable>& variables);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_NAME_PATTERNS_H_
