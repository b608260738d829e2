// Interprets the ops of array_ops.td.

#include "compiler/interpreter/evaluator.h"
#include "compiler/interpreter/non_finite.h"
#include "compiler/interpreter/scalar.h"
#include "compiler/interpreter/tensor_ops.h"
#include "lithe/status_macros.h"
#include "runtime/services/array_errors.h"

namespace lithe::interpreter {
namespace {

using mlir::dyn_cast;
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

absl::StatusOr<Values> Evaluator::RunArrayOp(mlir::Operation* op,
                                             const Values& operands) {
  auto array = [&] { return std::get<Array>(operands[0]); };
  auto tensor = [&](int i) { return std::get<Tensor>(operands[i]); };
  if (isa<ir::ArrayCreateOp>(op)) {
    const int64_t length = tensor(0).scalar();
    if (length < 0 || length > core::kMaxArrayLength) {
      return core::BadArrayLength(length);
    }
    return Values{Array(length)};
  }
  if (isa<ir::ArraySizeOp>(op)) {
    LITHE_ASSIGN_OR_RETURN(Tensor size, call_.memory.Zeros(Element::kI64, {}));
    size.cells()->integer = array().length();
    return Values{size};
  }
  if (isa<ir::ArrayReadOp, ir::ArrayWriteOp, ir::ArrayEraseOp>(op)) {
    const int64_t index = tensor(1).scalar();
    if (index < 0) return Broken(op, "the index is negative");
    if (auto read = dyn_cast<ir::ArrayReadOp>(op)) {
      return Read(read, array(), index);
    }
    if (isa<ir::ArrayEraseOp>(op)) return Values{array().Erase(index)};
    if (index >= core::kMaxArrayLength) {
      return core::BadArrayLength(index + (index == core::kMaxArrayLength));
    }
    return Values{array().Write(index, operands[2])};
  }
  if (isa<ir::ArrayAddOp, ir::ArrayFillOp>(op)) {
    LITHE_ASSIGN_OR_RETURN(
        Value result,
        isa<ir::ArrayAddOp>(op)
            ? Add(op, operands[0], operands[1], call_)
            : Fill(array(), std::get<Array>(operands[1]), call_.memory));
    return Values{result};
  }
  if (auto stack = dyn_cast<ir::ArrayStackOp>(op)) {
    return Join(op, array(), stack.getWhere());
  }
  if (auto concat = dyn_cast<ir::ArrayConcatOp>(op)) {
    return Join(op, array(), concat.getWhere());
  }
  if (isa<ir::ArrayUnstackOp>(op)) return Values{Unstack(tensor(0))};
  if (!isa<ir::ArraySplitOp>(op)) return Broken(op, "it cannot be interpreted");
  if (!Divides(tensor(1), tensor(0).dims[0])) {
    return Broken(op, "the splits do not divide their axis");
  }
  return Values{Split(tensor(0), tensor(1))};
}

absl::StatusOr<Values> Evaluator::Read(ir::ArrayReadOp op, const Array& array,
                                       int64_t index) {
  if (const Value* element = array.Find(index)) return Values{*element};
  if (const std::optional<llvm::StringRef> where = op.getWhere()) {
    return core::MissingElement(where->str(), index, array.length());
  }
  const mlir::Type type = op.getResult().getType();
  if (isa<ir::ArrayType>(type)) return Values{Array()};
  LITHE_ASSIGN_OR_RETURN(Tensor zeros, Zeros(type));
  return Values{zeros};
}

absl::StatusOr<Values> Evaluator::Join(mlir::Operation* op, const Array& array,
                                       llvm::StringRef where) {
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
      const bool binds =
          !dim.AsSymbol().empty() && !symbols_.contains(dim.AsSymbol());
      LITHE_ASSIGN_OR_RETURN(dims.emplace_back(), Evaluate(binds ? 0 : dim));
    }
  }
  LITHE_ASSIGN_OR_RETURN(
      Tensor joined, call_.memory.Zeros(ElementOf(type.getElement()), dims));
  Cell* next = joined.cells();
  for (const Tensor& element : elements) {
    next = std::copy_n(element.cells(), element.count(), next);
    if (joined.culprit == nullptr) joined.culprit = element.culprit;
  }
  if (stacks) return Values{joined};
  LITHE_ASSIGN_OR_RETURN(Tensor offsets, call_.memory.Integers(splits));
  return Values{joined, offsets};
}

}  // namespace lithe::interpreter
