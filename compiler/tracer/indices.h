// Operands that count or index.

#ifndef LITHE_COMPILER_TRACER_INDICES_H_
#define LITHE_COMPILER_TRACER_INDICES_H_

#include <string>

#include "compiler/tracer/op_context.h"

namespace lithe::internal {

// An integer scalar that is checked not to be negative, as an i64 value and as
// a size. `role` names it in messages.
mlir::Value GetCountValue(OpContext& op, const Operand& operand,
                          const std::string& role);
ir::Size GetCountSize(OpContext& op, const Operand& operand,
                      const std::string& role);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_INDICES_H_
