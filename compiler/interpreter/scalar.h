// What the elementwise ops do to one element.

#ifndef LITHE_COMPILER_INTERPRETER_SCALAR_H_
#define LITHE_COMPILER_INTERPRETER_SCALAR_H_

#include "compiler/element_types.h"
#include "compiler/interpreter/tensor.h"
#include "dialects/lithe/ops.h"

namespace lithe::interpreter {

using internal::ElementOf;

// `number` is a float or an integer attribute.
Cell CellOf(mlir::Attribute number);
Cell CellOf(const llvm::APInt& bits);

// Results are in the precision of a cell; see Narrow.
Cell Apply(ir::UnaryKind kind, Element element, Cell x);
Cell Apply(ir::BinaryKind kind, Element element, Cell lhs, Cell rhs);
Cell Apply(ir::Reduction kind, Element element, Cell lhs, Cell rhs);
bool Compare(ir::Predicate predicate, Element element, Cell lhs, Cell rhs);
Cell Convert(Element from, Element to, Cell x);

// The result of reducing nothing.
Cell Identity(ir::Reduction kind, Element element);

}  // namespace lithe::interpreter

#endif  // LITHE_COMPILER_INTERPRETER_SCALAR_H_
