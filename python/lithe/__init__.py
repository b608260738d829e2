"""Lithe compiles training steps for CPUs: one compile for all sizes, and no padding."""

from lithe import _operators, errors, nest, typing
from lithe._gradients import (
    custom_gradient, custom_gradients, gradient, gradient_reaches, gradients, stop_gradient, vector_jacobian_product,
)
from lithe.c_ops import register_custom_op
from lithe.control_flow import ChangingAxis, assert_, cond, map, print, ragged_scan, recompute, scan, while_loop
from lithe.datasets import MASK_SUFFIX, Dataset, DatasetIterator
from lithe.dtypes import as_dtype, bool, dtype_name, float32, float64, int32, int64, is_float, is_integer, size_of
from lithe.errors import Error
from lithe.exports import LoadedExport, export, load
from lithe.exprs import Expr
from lithe.functions import Function, function
from lithe.jobs import MpiJob, broadcast_state, on_any_rank, rank_count, run_together, this_rank
from lithe.profiler import ProfileEntry, Profiler
from lithe.ragged import RaggedTensor
from lithe.scopes import (
    ModeScope, Scope, VariableCreationScope, current_mode, fail_trace, is_tracing, on_trace_failure, source, trace_ok,
    warn_trace,
)
from lithe.settings import (
    CancelScope, CancelToken, memory_limit, set_memory_limit, set_print_sink, set_thread_count, thread_count,
)
from lithe.sizes import SizeExpr, max_size, min_size, provably_different, provably_equal, to_size
from lithe.specs import Ragged, RaggedTensorSpec, Spec, TensorArraySpec, TensorSpec, validate
from lithe.tensor_array_expr import TensorArrayExpr
from lithe.tensors import Tensor, TensorArray
from lithe.variables import Variable, assign, assign_add, assign_sub, assign_variables, read_variables

# isort: split
from lithe._generated.all_lithe import *  # noqa: F403
from lithe import init, nn, schedule

_operators.teach_ops(globals())
