include "mlir/Interfaces/InferTypeOpInterface.td"

include "dialects/lithe/array_ops.td"
include "dialects/lithe/composite_ops.td"
include "dialects/lithe/effect_ops.td"
include "dialects/lithe/gradient_ops.td"
include "dialects/lithe/sequence_ops.td"
include "dialects/lithe/tensor_ops.td"
include "dialects/lithe/update_ops.td"
