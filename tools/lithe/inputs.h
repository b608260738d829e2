// The arguments and results of `lithe run` and `lithe bench`, as named tensors.
//
// A dense value "x" is the tensor "x". A ragged one is its flat values "x" and
// the splits "x.splits", "x.splits2"... of its ragged axes. The elements of a
// tensor array are "x.0", "x.1"... A value with no name goes by its position.

#ifndef LITHE_TOOLS_LITHE_INPUTS_H_
#define LITHE_TOOLS_LITHE_INPUTS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/value.h"

namespace lithe::command {

using Tensors = std::map<std::string, Tensor>;

// Each of `inputs` is a safetensors file, NAME=FILE.npy, or a FILE.npy for the
// next argument.
absl::StatusOr<std::vector<Value>> ReadArguments(
    const Signature& signature, const std::vector<std::string>& inputs);

void AddTensors(const std::string& name, const Value& value, Tensors& tensors);

}  // namespace lithe::command

#endif  // LITHE_TOOLS_LITHE_INPUTS_H_
