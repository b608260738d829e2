// The living modules that were made with no parent. One that lies inside
// another module is a member whose parent was forgotten.

#ifndef LITHE_TRAINING_ROOTS_H_
#define LITHE_TRAINING_ROOTS_H_

#include <vector>

#include "lithe/module.h"

namespace lithe::internal {

void AddRoot(const nn::Module* module);
void RemoveRoot(const nn::Module* module);

// Those at addresses from `begin` up to `end`.
std::vector<const nn::Module*> RootsBetween(const void* begin, const void* end);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_ROOTS_H_
