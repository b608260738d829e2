// What lithe/tensors.py, ragged.py and variables.py are built on.

#include "python/bindings/arrays.h"
#include "python/bindings/boxed.h"
#include "python/bindings/dlpack.h"

namespace lithe::python {
namespace {

using Object = nb::handle;

nb::object ShapeToPython(ShapeView shape) {
  nb::list dims;
  for (int64_t dim : shape) {
    dims.append(dim < 0 ? nb::none() : nb::object(nb::int_(dim)));
  }
  return nb::tuple(dims);
}

template <typename T>
nb::object CheckToPython(absl::StatusOr<T> result) {
  return ToPython(Check(std::move(result)));
}

std::vector<int64_t> IntegersFrom(Object list) {
  const std::vector<AnyInt> integers = ListFrom<AnyInt>(list);
  return {integers.begin(), integers.end()};
}

void BindTensors(nb::module_& core) {
  Boxed<Tensor>::Define(
      core, "lithe._lithe.core.TensorBase",
      {{Py_bf_getbuffer, reinterpret_cast<void*>(GetTensorBuffer)},
       {Py_bf_releasebuffer, reinterpret_cast<void*>(ReleaseTensorBuffer)}});
  Boxed<TensorArray>::Define(core, "lithe._lithe.core.TensorArrayBase");
  Def(core, "tensor", [](Object data) { return From<Tensor>(data); });
  Def(core, "tensor_shape",
      [](Object x) { return ShapeToPython(From<Tensor>(x).shape()); });
  // The only element, or None.
  Def(core, "tensor_item", [](Object x) -> nb::object {
    const Tensor& tensor = Boxed<Tensor>::Get(x);
    if (tensor.size() != 1) return nb::none();
    return VisitDType(tensor.dtype(), [&]<typename T>(T) {
      using Number = std::conditional_t<std::is_same_v<T, BFloat16>, float, T>;
      return nb::cast(Number{*tensor.data<T>()});
    });
  });
  Def(core, "tensor_memory",
      [](Object x) { return MemoryOf(Boxed<Tensor>::Get(x)); });
  Def(core, "relabel_dlpack", [](Object capsule, bool as_bfloat16) {
    return RelabelExchanged(capsule, as_bfloat16);
  });
  Def(core, "tensor_cast", [](Object x, Object dtype) {
    return From<Tensor>(x).Cast(From<DType>(dtype));
  });
  Def(core, "tensor_one_hot", [](Object x, Object depth, Object dtype) {
    return CheckToPython(
        From<Tensor>(x).OneHot(From<AnyInt>(depth), From<DType>(dtype)));
  });
  Def(core, "tensor_reshape", [](Object x, Object shape) {
    return CheckToPython(From<Tensor>(x).Reshape(IntegersFrom(shape)));
  });
  Def(core, "tensor_slice", [](Object x, int64_t begin, int64_t end, int axis) {
    return CheckToPython(From<Tensor>(x).Slice(begin, end, axis));
  });
  Def(core, "tensor_gather", [](Object x, Object indices) {
    return CheckToPython(From<Tensor>(x).Gather(IntegersFrom(indices)));
  });

  Def(core, "array",
      [](Object elements) { return From<TensorArray>(elements); });
  Def(core, "array_empty", [](Object dtype, Object shape) {
    return TensorArray::Empty(From<DType>(dtype), IntegersFrom(shape));
  });
  Def(core, "array_size",
      [](Object x) { return Boxed<TensorArray>::Get(x).size(); });
  Def(core, "array_read", [](Object x, Object index) {
    return CheckToPython(Boxed<TensorArray>::Get(x).Read(From<AnyInt>(index)));
  });
  Def(core, "array_append", [](Object x, Object element) {
    Boxed<TensorArray>::Get(x).Append(From<Tensor>(element));
  });
  Def(core, "array_element_shape", [](Object x) {
    return ShapeToPython(Boxed<TensorArray>::Get(x).ElementShape());
  });
  Def(core, "array_join", [](Object x, bool stack) {
    const TensorArray array = From<TensorArray>(x);
    return CheckToPython(stack ? array.Stack() : array.Concat());
  });

  Def(core, "value_dtype", [](Object x) { return From<Value>(x).dtype(); });
  Def(core, "value_text", [](Object x) { return From<Value>(x).ToString(); });
  Def(core, "value_type", [](Object x) { return From<Value>(x).TypeString(); });
  Def(core, "value_spec", [](Object x, const std::string& name) {
    return From<Value>(x).ToSpec(name);
  });
  Def(core, "values_equal",
      [](Object a, Object b) { return From<Value>(a) == From<Value>(b); });
  Def(core, "spec_text",
      [](Object spec) { return From<Spec>(spec).ToString(); });
  Def(core, "validate",
      [](Object specs) { Check(Validate(ListFrom<Spec>(specs))); });
}

void BindRaggedTensors(nb::module_& core) {
  using Held = Boxed<RaggedTensor>;
  Held::Define(core, "lithe._lithe.core.RaggedTensorBase");
  Def(core, "ragged_from_partitions", [](Object values, Object partitions) {
    std::vector<RaggedTensor::Partition> list;
    for (const nb::object& each : Items(partitions)) {
      list.push_back({IntegersFrom(each[0]), From<Tensor>(each[1])});
    }
    return CheckToPython(
        RaggedTensor::FromPartitions(From<Tensor>(values), std::move(list)));
  });
  Def(core, "ragged_from_rows", [](Object values, Object rows, bool lengths) {
    const Tensor cuts = From<Tensor>(rows);
    auto divide = [&](const auto& flat) {
      return CheckToPython(lengths ? RaggedTensor::FromLengths(flat, cuts)
                                   : RaggedTensor::FromSplits(flat, cuts));
    };
    const RaggedTensor* ragged = Held::Find(values);
    return ragged ? divide(*ragged) : divide(From<Tensor>(values));
  });
  Def(core, "ragged_from_padded", [](Object padded, Object lengths) {
    return CheckToPython(
        RaggedTensor::FromPadded(From<Tensor>(padded), From<Tensor>(lengths)));
  });
  Def(core, "ragged_concat", [](Object parts) {
    return CheckToPython(RaggedTensor::Concat(ListFrom<RaggedTensor>(parts)));
  });
  Def(core, "ragged_shape",
      [](Object x) { return ShapeToPython(Held::Get(x).shape()); });
  Def(core, "ragged_values", [](Object x) { return Held::Get(x).values(); });
  Def(core, "ragged_partitions", [](Object x) {
    nb::list list;
    for (const auto& [dims, splits] : Held::Get(x).partitions()) {
      list.append(nb::make_tuple(ShapeToPython(dims), splits));
    }
    return list;
  });
  Def(core, "ragged_slice", [](Object x, int64_t begin, int64_t end) {
    return CheckToPython(Held::Get(x).Slice(begin, end));
  });
  Def(core, "ragged_gather", [](Object x, Object indices) {
    return CheckToPython(Held::Get(x).Gather(IntegersFrom(indices)));
  });
  Def(core, "ragged_to_padded", [](Object x, double padding) {
    return CheckToPython(Held::Get(x).ToPadded(padding));
  });
}

// A call on another thread may hold a variable for long, so reads and
// assignments wait without the interpreter lock.
void BindVariables(nb::module_& core) {
  using Held = Boxed<Variable>;
  Held::Define(core, "lithe._lithe.core.VariableBase");
  Def(core, "variable",
      [](const std::string& name, Object value, bool trainable) {
        Variable variable(name, From<Tensor>(value), {.trainable = trainable},
                          CallerLocation());
        CheckTrace();
        return variable;
      });
  Def(core, "variable_name",
      [](Object x) { return TextToPython(Held::Get(x).name()); });
  Def(core, "variable_set_name",
      [](Object x, const std::string& name) { Held::Get(x).set_name(name); });
  Def(core, "variable_dtype", [](Object x) { return Held::Get(x).dtype(); });
  Def(core, "variable_shape",
      [](Object x) { return ShapeToPython(Held::Get(x).shape()); });
  Def(core, "variable_id", [](Object x) { return Held::Get(x).id(); });
  Def(core, "variable_trainable",
      [](Object x) { return Held::Get(x).trainable(); });
  Def(core, "variable_set_trainable",
      [](Object x, bool trainable) { Held::Get(x).set_trainable(trainable); });
  Def(core, "variable_row_wise",
      [](Object x) { return Held::Get(x).row_wise(); });
  Def(core, "variable_set_row_wise",
      [](Object x, bool row_wise) { Held::Get(x).set_row_wise(row_wise); });
  Def(core, "read_variables", [](Object list) {
    const std::vector<Variable> variables = ListFrom<Variable>(list);
    const Location loc = CallerLocation();
    std::vector<Tensor> values;
    WithoutLock([&] { values = ReadVariables(variables, loc); });
    CheckTrace();
    return values;
  });
  Def(core, "assign_variables", [](Object list, Object tensors) {
    const std::vector<Variable> variables = ListFrom<Variable>(list);
    const std::vector<Tensor> values = ListFrom<Tensor>(tensors);
    const Location loc = CallerLocation();
    absl::Status status;
    WithoutLock([&] { status = AssignVariables(variables, values, loc); });
    Check(status);
  });
}

}  // namespace

void BindHostValues(nb::module_& core) {
  BindTensors(core);
  BindRaggedTensors(core);
  BindVariables(core);
}

}  // namespace lithe::python
