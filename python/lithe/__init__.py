"""Lithe compiles training steps for CPUs: one compile for all sizes, and no padding."""

from lithe import _advice, _operators, errors as errors, nest as nest, typing as typing
from lithe._decorator import function as function
from lithe._gradients import (
    custom_gradient as custom_gradient, gradient as gradient, gradient_reaches as gradient_reaches,
    stop_gradient as stop_gradient, vector_jacobian_product as vector_jacobian_product,
)
from lithe.c_ops import register_custom_op as register_custom_op
from lithe.control_flow import (
    assert_ as assert_, cond as cond, map as map, print as print,
    ragged_scan as ragged_scan, recompute as recompute, scan as scan, while_loop as while_loop,
)
from lithe.datasets import MASK_SUFFIX as MASK_SUFFIX, Dataset as Dataset, DatasetIterator as DatasetIterator
from lithe.dtypes import (
    as_dtype as as_dtype, bfloat16 as bfloat16, bool as bool, dtype_name as dtype_name, float32 as float32,
    float64 as float64, int32 as int32, int64 as int64, is_float as is_float, is_integer as is_integer,
    size_of as size_of,
)
from lithe.errors import Error as Error
from lithe.exports import LoadedExport as LoadedExport, export as export, load as load
from lithe.exprs import Expr as Expr
from lithe.functions import Function as Function
from lithe.jobs import (
    MpiJob as MpiJob, broadcast_state as broadcast_state, on_any_rank as on_any_rank, rank_count as rank_count,
    run_together as run_together, this_rank as this_rank,
)
from lithe.profiler import (
    ProfileEntry as ProfileEntry, Profiler as Profiler, SpeedupEntry as SpeedupEntry,
    SpeedupPrediction as SpeedupPrediction, predict_speedup as predict_speedup,
)
from lithe.ragged import RaggedTensor as RaggedTensor
from lithe.scopes import (
    ModeScope as ModeScope, PrecisionScope as PrecisionScope, Scope as Scope,
    VariableCreationScope as VariableCreationScope,
    current_mode as current_mode, fail_trace as fail_trace, is_tracing as is_tracing,
    on_trace_failure as on_trace_failure, source as source, trace_ok as trace_ok, warn_trace as warn_trace,
)
from lithe.settings import (
    CancelScope as CancelScope, CancelToken as CancelToken, memory_limit as memory_limit,
    set_memory_limit as set_memory_limit, set_print_sink as set_print_sink, set_thread_count as set_thread_count,
    thread_count as thread_count,
)
from lithe.sizes import (
    SizeExpr as SizeExpr, max_size as max_size, min_size as min_size, provably_different as provably_different,
    provably_equal as provably_equal, to_size as to_size,
)
from lithe.specs import (
    Ragged as Ragged, RaggedTensorSpec as RaggedTensorSpec, Spec as Spec, TensorArraySpec as TensorArraySpec,
    TensorSpec as TensorSpec, validate as validate,
)
from lithe.tensor_array import TensorArray as TensorArray
from lithe.tensor_array_expr import TensorArrayExpr as TensorArrayExpr
from lithe.tensors import Tensor as Tensor
from lithe.variables import (
    Variable as Variable, assign as assign, assign_add as assign_add, assign_sub as assign_sub,
    assign_variables as assign_variables, read_variables as read_variables,
)

# isort: split
from lithe._generated.all_lithe import *  # noqa: F403
from lithe import init as init, nn as nn, schedule as schedule

_operators.teach_ops(globals())
# Hidden from type checkers, which would take it to mean that every name exists.
globals()["__getattr__"] = _advice.missing_from(__name__)
