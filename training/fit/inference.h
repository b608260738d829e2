#ifndef LITHE_TRAINING_FIT_INFERENCE_H_
#define LITHE_TRAINING_FIT_INFERENCE_H_

#include "lithe/code_pool.h"

namespace lithe::internal {

// Where Evaluate and Predict keep their machine code.
const CodePool& InferenceCode();

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_INFERENCE_H_
