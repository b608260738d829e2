// A traced function, to and from its place in an export's Protobuf graph.

#ifndef LITHE_COMPILER_AOT_GRAPH_H_
#define LITHE_COMPILER_AOT_GRAPH_H_

#include "absl/status/statusor.h"
#include "export.pb.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace lithe::aot {

// Sets the types, the locations and the body.
absl::Status WriteGraph(mlir::func::FuncOp function, schema::Function& stored);

// A verified module of one function.
absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> ReadGraph(
    const schema::Function& stored, mlir::MLIRContext& context);

}  // namespace lithe::aot

#endif  // LITHE_COMPILER_AOT_GRAPH_H_
