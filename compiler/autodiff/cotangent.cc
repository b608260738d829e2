#include "compiler/autodiff/cotangent.h"

#include <map>

#include "dialects/lithe/bfloat16.h"

namespace lithe::autodiff {
namespace {

using mlir::Value;

Value Sum(ir::Emitter& emit, Value lhs, Value rhs) {
  if (mlir::isa<ir::TensorType>(lhs.getType())) return emit.Add(lhs, rhs);
  return ir::ArrayAddOp::create(emit, lhs.getType(), lhs, rhs);
}

Value EmptyArray(ir::Emitter& emit, mlir::Type type) {
  return ir::ArrayCreateOp::create(emit, type, emit.SizeValue(0));
}

// Orders sizes as if every symbol were large.
int64_t RoughValue(const ir::Size& size) {
  int64_t value = size.constant();
  for (const ir::Size::Term& term : size.terms()) {
    value += term.coefficient * (int64_t{1} << 24);
  }
  return value;
}

}  // namespace

bool IsDifferentiable(mlir::Type type) {
  while (auto array = mlir::dyn_cast<ir::ArrayType>(type)) {
    type = array.getElement();
  }
  return mlir::cast<ir::TensorType>(type).IsFloat();
}

mlir::Type AnyShape(mlir::Type type) {
  if (auto array = mlir::dyn_cast<ir::ArrayType>(type)) {
    return ir::ArrayType::get(AnyShape(array.getElement()));
  }
  auto tensor = mlir::cast<ir::TensorType>(type);
  return tensor.WithShape(ir::Shape(tensor.Rank(), ir::Size::Varying()));
}

mlir::Type CotangentType(mlir::Type type) {
  return mlir::isa<ir::ArrayType>(type) ? AnyShape(type) : ir::Widened(type);
}

Value Zeros(ir::Emitter& emit, mlir::Type type) {
  auto tensor = mlir::dyn_cast<ir::TensorType>(ir::Widened(type));
  return tensor ? emit.Fill(tensor, 0) : EmptyArray(emit, AnyShape(type));
}

Value Retype(ir::Emitter& emit, Value value, mlir::Type type) {
  if (value.getType() == type) return value;
  if (auto tensor = mlir::dyn_cast<ir::TensorType>(type)) {
    return emit.Reshape(value, tensor.getShape());
  }
  return Sum(emit, EmptyArray(emit, type), value);
}

void Cotangent::Add(ir::Emitter& emit, Value whole) {
  sum_ = sum_ ? Sum(emit, sum_, whole) : whole;
}

// Slices that lie side by side become one concat. Gaps are filled only between
// static bounds: a slice that is empty at run time may start anywhere.
void Cotangent::JoinSlices(ir::Emitter& emit, ir::TensorType type, int axis) {
  std::vector<Slice> rest;
  llvm::SmallVector<const Slice*> row;
  const ir::Size dim = type.getShape()[axis];
  auto length = [&](const Slice& slice) {
    return ir::ShapeOf(slice.value)[axis];
  };
  ir::Size end = 0;
  auto can_skip_to = [&](const ir::Size& start) {
    return start == end ||
           (dim.IsStatic() && start.IsStatic() && end.IsStatic() &&
            end.constant() < start.constant() &&
            start.constant() <= dim.constant());
  };
  std::multimap<int64_t, const Slice*> sorted;
  for (const Slice& slice : slices_) {
    sorted.emplace(RoughValue(slice.start), &slice);
  }
  for (const Slice& slice :
       llvm::make_pointee_range(llvm::make_second_range(sorted))) {
    if (slice.axis == axis && slice.step == 1 && can_skip_to(slice.start)) {
      row.push_back(&slice);
      end = slice.start + length(slice);
    } else {
      rest.push_back(slice);
    }
  }
  if (row.size() < 2 || !can_skip_to(dim)) return;

  emit.setLoc(row[0]->loc);
  llvm::SmallVector<Value> pieces;
  end = 0;
  auto skip_to = [&](const ir::Size& start) {
    if (start == end) return;
    pieces.push_back(emit.Fill(type.WithDim(axis, start - end), 0));
  };
  for (const Slice* slice : row) {
    skip_to(slice->start);
    pieces.push_back(slice->value);
    end = slice->start + length(*slice);
  }
  skip_to(dim);
  Add(emit, emit.Concat(pieces, axis));
  slices_ = std::move(rest);
}

Value Cotangent::Total(ir::Emitter& outer, mlir::Type type) {
  ir::Emitter emit = outer;
  auto tensor = mlir::dyn_cast<ir::TensorType>(ir::Widened(type));
  if (slices_.size() > 1) {
    for (int axis = 0; axis < tensor.Rank(); ++axis) {
      JoinSlices(emit, tensor, axis);
    }
  }
  for (const Slice& slice : std::exchange(slices_, {})) {
    emit.setLoc(slice.loc);
    Add(emit, emit.Unslice(slice.value, slice.axis, slice.start,
                           tensor.getShape()[slice.axis], slice.step));
  }
  for (auto [value, index, loc] : std::exchange(indexed_, {})) {
    emit.setLoc(loc);
    if (tensor) {
      sum_ = emit.Scatter(ir::Reduction::kSum, sum_ ? sum_ : Zeros(emit, type),
                          index, value);
      continue;
    }
    if (sum_) {
      value = Sum(emit,
                  ir::ArrayReadOp::create(emit, value.getType(), sum_, index,
                                          mlir::StringAttr()),
                  value);
    }
    sum_ = ir::ArrayWriteOp::create(
        emit, AnyShape(type), sum_ ? sum_ : Zeros(emit, type), index, value);
  }
  return sum_;
}

}  // namespace lithe::autodiff
