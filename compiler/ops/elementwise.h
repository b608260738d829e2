// Whole ops on each element, with broadcasting, ragged rows and masks.

#ifndef LITHE_COMPILER_OPS_ELEMENTWISE_H_
#define LITHE_COMPILER_OPS_ELEMENTWISE_H_

#include "compiler/ops/operands.h"

namespace lithe::internal {

Expr Unary(const char* name, ir::UnaryKind kind, const Operand& x,
           Elements elements = Elements::kFloats);
Expr Binary(const char* name, ir::BinaryKind kind, const Operand& lhs,
            const Operand& rhs, Elements elements = Elements::kNumbers);
Expr Pairwise(const char* name, const Operand& lhs, const Operand& rhs,
              Elements elements, llvm::function_ref<Term(Term, Term)> formula);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_OPS_ELEMENTWISE_H_
