// Interprets the ops of array_ops.td.

#include "compiler/interpreter/evaluator.h"
#include "compiler/interpreter/non_finite.h"
#include "compiler/interpreter/scalar.h"
#include "compiler/interpreter/tensor_ops.h"
#include "lithe/status_macros.h"
#include "runtime/services/array_errors.h"

namespace lithe::interpreter {
namespace {

using mlir::isa;

absl::StatusOr<Value> Add(mlir::Operation* op, const Value& lhs,
                          const Value& rhs, const Evaluator::Call& call) {
  if (const Array* array = std::get_if<Array>(&lhs)) {
    absl::Status status;
    Array sum = Array::Merge(*array, std::get<Array>(rhs),
                             [&](const Value& a, const Value& b) {
                               absl::StatusOr<Value> slot = Add(op, a, b, call);
                               status.Update(slot.status());
                               return std::move(slot).value_or(a);
                             });
    LITHE_RETURN_IF_ERROR(status);
    return sum;
  }
  const Tensor& a = std::get<Tensor>(lhs);
  const Tensor& b = std::get<Tensor>(rhs);
  if (a.dims != b.dims) return Broken(op, "two elements differ in shape");
  LITHE_ASSIGN_OR_RETURN(Tensor sum, call.memory.Zeros(a.element, a.dims));
  for (int64_t i = 0, count = a.count(); i < count; ++i) {
    sum.cells()[i] = Narrow(a.element, Apply(ir::BinaryKind::kAdd, a.element,
                                             a.cells()[i], b.cells()[i]));
  }
  if (call.stop_at_non_finite) sum.culprit = FindCulprit(op, {a, b}, sum);
  return sum;
}

absl::StatusOr<Value> ZerosLike(const Value& like, Memory& memory) {
  const Tensor* tensor = std::get_if<Tensor>(&like);
  if (tensor == nullptr) return Array();
  return memory.Zeros(tensor->element, tensor->dims);
}

absl::StatusOr<Value> Fill(const Array& array, const Array& like,
                           Memory& memory) {
  Array filled(like.length());
  array.ForEach([&](int64_t index, const Value& element) {
    if (index < filled.length()) filled = filled.Write(index, element);
  });
  absl::Status status;
  like.ForEach([&](int64_t index, const Value& element) {
    if (array.Find(index) != nullptr) return;
    const absl::StatusOr<Value> zeros = ZerosLike(element, memory);
    status.Update(zeros.status());
    if (zeros.ok()) filled = filled.Write(index, *zeros);
  });
  LITHE_RETURN_IF_ERROR(status);
  return filled;
}

Array Unstack(const Tensor& input) {
  Array array;
  for (int64_t i = 0; i < input.dims[0]; ++i) {
    Tensor row = input.Rows(i, 1);
    row.dims.erase(row.dims.begin());
    array = array.Write(i, row);
  }
  return array;
}

Array Split(const Tensor& values, const Tensor& splits) {
  Array array;
  for (int64_t i = 0; i + 1 < splits.count(); ++i) {
    const int64_t first = splits.cells()[i].integer;
    array = array.Write(
        i, values.Rows(first, splits.cells()[i + 1].integer - first));
  }
  return array;
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> WrittenElements(const Array& array,
                                                    llvm::StringRef where) {
  std::vector<Tensor> elements;
  for (int64_t i = 0; i < array.length(); ++i) {
    const Value* element = array.Find(i);
    if (element == nullptr) {
      return core::MissingElement(where.str(), i, array.length());
    }
    elements.push_back(std::get<Tensor>(*element));
  }
  return elements;
}

namespace {

using Results = absl::StatusOr<Values>;

constexpr char kNegativeIndex[] = "the index is negative";

const Array& ArrayAt(const Values& values, size_t i) {
  return std::get<Array>(values[i]);
}

Results RunCreate(ir::ArrayCreateOp, Values& in, Evaluator&) {
  const int64_t length = TensorAt(in, 0).scalar();
  if (length < 0 || length > core::kMaxArrayLength) {
    return core::BadArrayLength(length);
  }
  return Values{Array(length)};
}

Results RunWrite(ir::ArrayWriteOp op, Values& in, Evaluator&) {
  const int64_t index = TensorAt(in, 1).scalar();
  if (index < 0) return Broken(op, kNegativeIndex);
  if (index >= core::kMaxArrayLength) {
    return core::BadArrayLength(index + (index == core::kMaxArrayLength));
  }
  return Values{ArrayAt(in, 0).Write(index, in[2])};
}

Results RunErase(ir::ArrayEraseOp op, Values& in, Evaluator&) {
  const int64_t index = TensorAt(in, 1).scalar();
  if (index < 0) return Broken(op, kNegativeIndex);
  return Values{ArrayAt(in, 0).Erase(index)};
}

Results RunRead(ir::ArrayReadOp op, Values& in, Evaluator& e) {
  const Array& array = ArrayAt(in, 0);
  const int64_t index = TensorAt(in, 1).scalar();
  if (index < 0) return Broken(op, kNegativeIndex);
  if (const Value* element = array.Find(index)) return Values{*element};
  if (const std::optional<llvm::StringRef> where = op.getWhere()) {
    return core::MissingElement(where->str(), index, array.length());
  }
  const mlir::Type type = op.getResult().getType();
  if (isa<ir::ArrayType>(type)) return Values{Array()};
  return Only(e.Zeros(type));
}

Results RunSplit(ir::ArraySplitOp op, Values& in, Evaluator&) {
  if (!Divides(TensorAt(in, 1), TensorAt(in, 0).dims[0])) {
    return Broken(op, "the splits do not divide their axis");
  }
  return Values{Split(TensorAt(in, 0), TensorAt(in, 1))};
}

absl::StatusOr<Values> Join(Evaluator& e, mlir::Operation* op,
                            const Array& array, llvm::StringRef where) {
  const bool stacks = isa<ir::ArrayStackOp>(op);
  LITHE_ASSIGN_OR_RETURN(const std::vector<Tensor> elements,
                         WrittenElements(array, where));
  const ir::TensorType type = ir::TypeOf(op->getResult(0));
  auto row_dims = [&](const Tensor& element) {
    return llvm::ArrayRef(element.dims).drop_front(stacks ? 0 : 1);
  };
  std::vector<int64_t> splits = {0};
  for (auto [i, element] : llvm::enumerate(elements)) {
    if (row_dims(element) != row_dims(elements[0])) {
      return core::UnequalElements(where.str(), i, element.dims,
                                   elements[0].dims);
    }
    splits.push_back(splits.back() + (stacks ? 1 : element.dims[0]));
  }
  Dims dims = {splits.back()};
  if (!elements.empty()) {
    llvm::append_range(dims, row_dims(elements[0]));
  } else {
    for (const ir::Size& dim : type.getShape().drop_front()) {
      const bool binds = !dim.AsSymbol().empty() && !e.IsBound(dim.AsSymbol());
      LITHE_ASSIGN_OR_RETURN(dims.emplace_back(), e.Evaluate(binds ? 0 : dim));
    }
  }
  LITHE_ASSIGN_OR_RETURN(
      Tensor joined, e.call().memory.Zeros(ElementOf(type.getElement()), dims));
  Cell* next = joined.cells();
  for (const Tensor& element : elements) {
    next = std::copy_n(element.cells(), element.count(), next);
    if (joined.culprit == nullptr) joined.culprit = element.culprit;
  }
  if (stacks) return Values{joined};
  LITHE_ASSIGN_OR_RETURN(Tensor offsets, e.call().memory.Integers(splits));
  return Values{joined, offsets};
}

}  // namespace

void AddArrayOps(RuleTable& rules) {
  rules.AddGeneral(RunCreate);
  rules.AddGeneral(RunWrite);
  rules.AddGeneral(RunErase);
  rules.AddGeneral(RunRead);
  rules.AddGeneral(RunSplit);
  rules.AddGeneral([](ir::ArraySizeOp op, Values& in, Evaluator& e) {
    absl::StatusOr<Tensor> size = e.Zeros(op.getType());
    if (size.ok()) size->cells()->integer = ArrayAt(in, 0).length();
    return Only(size);
  });
  rules.AddGeneral([](ir::ArrayAddOp op, Values& in, Evaluator& e) {
    return Only(Add(op, in[0], in[1], e.call()));
  });
  rules.AddGeneral([](ir::ArrayFillOp, Values& in, Evaluator& e) {
    return Only(Fill(ArrayAt(in, 0), ArrayAt(in, 1), e.call().memory));
  });
  rules.AddGeneral([](ir::ArrayStackOp op, Values& in, Evaluator& e) {
    return Join(e, op, ArrayAt(in, 0), op.getWhere());
  });
  rules.AddGeneral([](ir::ArrayConcatOp op, Values& in, Evaluator& e) {
    return Join(e, op, ArrayAt(in, 0), op.getWhere());
  });
  rules.AddGeneral([](ir::ArrayUnstackOp, Values& in, Evaluator&) {
    return Values{Unstack(TensorAt(in, 0))};
  });
}

}  // namespace lithe::interpreter
