"""Every public C++ name has a Python one: functions, classes, methods, fields, parameters and options."""

import fnmatch
import inspect
import pathlib
import sys
import typing

import lithe

sys.path.insert(0, str(pathlib.Path(__file__).parents[1]))
from generator import headers, rules  # noqa: E402

# Patterns of the names that Python has no use for. A class stands for its members too.
CPP_ONLY = {
    "Python's numbers, lists, slices, dicts and None stand for these": [
        "AnyInt", "AnyShape", "Axes", "BFloat16", "Dim", "Fields", "NamedFunction", "NestedList", "None", "NoneDim",
        "Operand", "PerAxis", "Slice", "Subscripts", "Value", "kVarying", "*Expr::empty", "Function::empty"],
    "NumPy has the dtypes, the making of arrays and the access to them": [
        "DType", "VisitDType", "Tensor::Borrow*", "Tensor::From*", "Tensor::ToVector", "Tensor::Uninitialized",
        "Tensor::Values", "Tensor::*data", "Tensor::Scalar", "Tensor::Vector", "Tensor::Zeros", "Tensor::Ones",
        "Tensor::Full", "Tensor::ArgMax"],
    "The class of a spec is its kind, and making one validates it": ["Spec::[Kk]ind", "Spec::Validate"],
    "Exceptions and `for` do this": [
        "Dataset::status", "Dataset::ForEach", "DatasetIterator::Next", "TensorArray::begin", "TensorArray::end",
        "CancelScope::*"],
    "A call gives the line and opens the module's scope": ["Location", "nn::Module::Call"],
    "They refer to C++ memory or code": [
        "Communicator", "CommunicatorScope", "Instance", "StateList::AddCount", "DatasetIterator::ListState",
        "ProgramState::ListState", "nn::LayerWith"],
    "A function's parameters name its arguments": ["TraceOptions::argument_names of function"],
    "Limits, which errors state": ["kMaxRank", "kMaxThreads"],
}
# Where the same thing has another name or place.
ELSEWHERE = {
    "Trace": "function", "TraceOnCall": "function", "Function::Call": "Function.__call__",
    "Function::Apply": "Function.__call__", "ProgramState": "LoadedExport", "RaggedDim": "Ragged",
    "Ragged": "Ragged", "ToString": "Spec.__str__", "kBool": "bool", "kFloat32": "float32", "kFloat64": "float64",
    "Dataset::ToVector": "Dataset.to_list", "LoadedExport::GetFunction": "LoadedExport.__getitem__",
    "LoadedExport::Load": "load", "Gradients": "gradient", "CustomGradients": "custom_gradient",
    "kInt32": "int32", "kInt64": "int64", "kBFloat16": "bfloat16",
}
# The options of templates, whose parameters are not read, and who takes them.
TAKEN_BY = {"TraceOptions": "function", "WhileOptions": "while_loop", "ScanOptions": "scan"}

MISSING = object()


def lookup(path):
    found = lithe
    for name in path.split("."):
        found = getattr(found, name, MISSING)
    return found


def python_path(declaration):
    short = declaration.qualified.removeprefix("lithe::")
    if short in ELSEWHERE:
        return ELSEWHERE[short]
    scope = declaration.scope.removeprefix("lithe").removeprefix("::")
    scope = ELSEWHERE.get(scope, scope.replace("::", "."))
    if isinstance(declaration, headers.Record | headers.Enum) or getattr(declaration, "is_class", False):
        name = declaration.name
    elif isinstance(declaration, headers.Variable) and declaration.scope.islower():
        name = rules.constant_name(declaration.name)
    else:
        name = rules.member_name(declaration.scope, declaration.name)
    return f"{scope}.{name}".lstrip(".")


def keywords(function):
    """Of all its overloads."""
    if inspect.isclass(function):
        return keywords(function.__new__) | keywords(function.__init__)
    if not inspect.isfunction(function):
        return set()
    forms = [getattr(form, "__func__", form) for form in [function, *typing.get_overloads(function)]]
    return {name for form in forms for name in inspect.signature(form).parameters}


def wanted_names(declarations):
    """Each C++ name, and whether Python has it."""
    records = {each.qualified: each for each in declarations if isinstance(each, headers.Record)}

    def options_of(struct, path):
        taken = keywords(lookup(path))
        for field in records[struct].fields:
            yield f"{field.qualified} of {path}", rules.snake_case(field.name) in taken

    def function_names(function, path):
        if function.name.startswith("operator") and function.name != "operator()":
            return
        if function.name == "operator()" and issubclass(lookup(path.rpartition(".")[0]), lithe.nn.Module):
            path = path.replace("__call__", "forward")
        if function.name == "ToString":
            path = path.replace("to_string", "__repr__")
        yield function.qualified, lookup(path) is not MISSING and lookup(path) is not object.__repr__
        for parameter in function.parameters:
            if parameter.type.name.endswith("Options") and lookup(path) is not MISSING:
                yield from options_of(parameter.type.name, path)

    for each in declarations:
        path = python_path(each)
        found = lookup(path)
        if isinstance(each, headers.Function):
            yield from function_names(each, path)
        elif each.name.endswith("Options") and each.header.name in rules.HAND_WRITTEN_HEADERS:
            if each.name in TAKEN_BY:
                yield from options_of(each.qualified, TAKEN_BY[each.name])
        else:
            yield each.qualified, found is not MISSING
            for value in getattr(each, "values", []):
                yield f"{each.qualified}::{value}", hasattr(found, rules.constant_name(value))
            if isinstance(each, headers.Record) and found is not MISSING:
                for field in each.fields:
                    name = rules.snake_case(field.name)
                    yield field.qualified, hasattr(found, name) or name in getattr(found, "__annotations__", {})
                for method in each.methods:
                    yield from function_names(method, python_path(method))
                for name in each.templates:
                    yield f"{each.qualified}::{name}", lookup(python_path(
                        headers.Template(each.qualified, name, each.header, "", False))) is not MISSING
                for constructor in each.constructors:
                    if "protected" not in constructor.traits:
                        yield from function_names(constructor, path)


def test_every_public_name_has_a_python_one():
    declarations = [each for each in headers.read(pathlib.Path(__file__).parents[2])
                    if not each.scope.startswith("lithe::python")]
    names = [(name.removeprefix("lithe::"), present) for name, present in wanted_names(declarations)]
    assert len(names) > 1500
    patterns = [pattern for group in CPP_ONLY.values() for pattern in group]
    missing = {name for name, present in names if not present}
    excused = {each: {*fnmatch.filter(missing, each), *fnmatch.filter(missing, f"{each}::*")} for each in patterns}
    assert sorted(missing.difference(*excused.values())) == []
    assert [pattern for pattern, matched in excused.items() if not matched] == [], "these excuses are not needed"
