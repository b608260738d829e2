"""Python's names for C++'s, and the exceptions to generating everything."""

import keyword
import re

# The package binds these by hand, but for their enums.
HAND_WRITTEN_HEADERS = {
    "any_int.h", "bfloat16.h", "c_api.h", "c_op.h", "communicator.h", "control_flow.h", "dataset.h", "dtype.h",
    "export.h", "expr.h", "function.h", "gradients.h", "library.h", "location.h", "profiler.h", "ragged_tensor.h",
    "settings.h", "spec.h", "tensor.h", "tensor_array.h", "tensor_array_expr.h", "value.h", "variable.h",
}

# Structs of those headers that generated functions take.
SHARED_STRUCTS = {"lithe::ChangingAxis"}

# Nothing is generated for these.
SKIPPED = {"lithe::DType", "lithe::RegisterCustomOp", "lithe::nn::Module::Call", "lithe::nn::Sequential"}

# The package has a subclass or a wrapper of the generated one, in this module.
EXTENDED = {
    "lithe::nn::Module": "lithe.nn._module",
    "lithe::nn::Layer": "lithe.nn._module",
    "lithe::Constant": "lithe._ops",
    "lithe::Einsum": "lithe._ops",
    "lithe::History": "lithe._fit",
    "lithe::Fit": "lithe._fit",
    "lithe::Evaluate": "lithe._feeding",
    "lithe::Predict": "lithe._feeding",
    "lithe::nn::Lora": "lithe.nn._lora",
    "lithe::PrivateTraining": "lithe._privacy",
    "lithe::Vocabulary": "lithe._vocabulary",
}

# The parameters and options for which those wrappers make a Dataset of other data.
ANY_DATA = {"data", "validation"}

# Other types convert to these, and Python needs no class for them.
IMPLICIT_ONLY = {"lithe::Axes", "lithe::PerAxis"}

# Where the rule's name is taken, or only the package may use it.
RENAMED = {
    "lithe::nn::Module::Adopt": "_adopt",
    "lithe::nn::Module::Share": "_share",
    "lithe::nn::Module::Release": "_release",
    "lithe::While": "while_loop",
    "lithe::nn::BidirectionalBase::forward": "forward_layer",
    "lithe::nn::BidirectionalBase::backward": "backward_layer",
}

# Python's users know these as one word.
_ONE_WORD = re.compile("ArgMax|ArgMin|ArgSort|PyTorch")

# The types of bindings/casters.h, with their annotations as a parameter and as a result.
CORE_TYPES = {
    "lithe::AnyInt": ("int", "int"),
    "lithe::DType": ("lithe.typing.DTypeLike", "numpy.dtype[Any]"),
    "lithe::Spec": ("lithe.Spec", "lithe.Spec"),
    "lithe::Tensor": ("lithe.typing.TensorLike", "lithe.Tensor"),
    "lithe::RaggedTensor": ("lithe.typing.ValueLike", "lithe.RaggedTensor"),
    "lithe::TensorArray": ("lithe.typing.ValueLike", "lithe.TensorArray"),
    "lithe::Value": ("lithe.typing.ValueLike", "lithe.typing.Value"),
    "lithe::Fields": ("lithe.typing.FieldsLike", "lithe.typing.Fields"),
    "lithe::Variable": ("lithe.Variable", "lithe.Variable"),
    "lithe::Dataset": ("lithe.Dataset", "lithe.Dataset"),
    "lithe::Function": ("lithe.Function", "lithe.Function"),
    "lithe::SizeExpr": ("lithe.typing.Size", "lithe.typing.Size"),
    "lithe::Expr": ("lithe.typing.Operand", "lithe.Expr"),
    "lithe::Operand": ("lithe.typing.Operand", "lithe.Expr"),
    "lithe::TensorArrayExpr": ("lithe.TensorArrayExpr", "lithe.TensorArrayExpr"),
    "lithe::python::Bytes": ("bytes", "bytes"),
}


def is_hand_written(header: str, qualified: str) -> bool:
    return header in HAND_WRITTEN_HEADERS and qualified not in SHARED_STRUCTS


def snake_case(name: str) -> str:
    """A function's, a parameter's or a field's name. One that Python reserves gets an underscore."""
    name = _ONE_WORD.sub(lambda match: match[0].capitalize(), name)
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
    return name + "_" * keyword.iskeyword(name)


def member_name(scope: str, name: str) -> str:
    return RENAMED.get(f"{scope}::{name}") or ("__call__" if name == "operator()" else snake_case(name))


def constant_name(name: str) -> str:
    """kRowWise is ROW_WISE."""
    return snake_case(name[1:]).rstrip("_").upper()


def returns_bytes(name: str) -> bool:
    """Whether the std::string of this function is binary data."""
    return name.startswith("Serialize") or name.endswith("ToBuffer")
