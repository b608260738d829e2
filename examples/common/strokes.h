#ifndef LITHE_EXAMPLES_COMMON_STROKES_H_
#define LITHE_EXAMPLES_COMMON_STROKES_H_

#include <string>

namespace lithe::example {

// CSV of noisy pen strokes around a circle, with the channels x and y. They go
// "clockwise", "anticlockwise" or "to-and-fro" from a random start, so only the
// order of the points tells the label.
std::string GenerateStrokes();

}  // namespace lithe::example

#endif  // LITHE_EXAMPLES_COMMON_STROKES_H_
