#include "compiler/codegen/evaluator.h"

#include "compiler/codegen/kernel_families.h"
#include "dialects/kernel/route.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

namespace lithe::codegen {

namespace LLVM = mlir::LLVM;
using ir::Size;
using kernel::Route;
using mlir::Operation;
using mlir::Value;

namespace {

// The number of this type that has the low bits of an i64.
Value FromBits(Builder& builder, Value bits, mlir::Type type) {
  const mlir::Type integer =
      builder.getIntegerType(type.getIntOrFloatBitWidth());
  if (integer != bits.getType())
    bits = LLVM::TruncOp::create(builder, integer, bits);
  return integer == type ? bits : LLVM::BitcastOp::create(builder, type, bits);
}

// One element, or one for each lane if `index` is a vector.
Position ElementAt(Value index, const Position& parent) {
  int lanes = LanesOf(index);
  return {.row = index,
          .lanes = lanes,
          .mask = lanes > 1 ? parent.mask : Value(),
          .valid = parent.valid};
}

}  // namespace

Value Evaluator::SizeOf(const Size& size) {
  auto value_of = [&](const Size::Atom& atom) {
    if (atom.kind == Size::Atom::kSymbol) return sizes_[SizeIndex(atom.text)];
    Value lhs = SizeOf(atom.lhs);
    return builder_.EvaluateCall(atom, lhs, SizeOf(atom.rhs));
  };
  return builder_.Evaluate(size, value_of, Arithmetic::kMul);
}

Value Evaluator::Linear(const Position& at) {
  if (!at.column) return at.row;
  return builder_.Add(builder_.Mul(at.row, SizeOf(at.width)), at.column);
}

Values Evaluator::SplitIndex(Value index, llvm::ArrayRef<Size> dims) {
  if (auto found = joined_.find(index);
      found != joined_.end() && !dims.empty() &&
      llvm::all_of(found->second.indices,
                   [&](Value each) { return builder_.IsInScope(each); })) {
    const Joined joined = found->second;
    if (llvm::ArrayRef(joined.dims) == dims) return joined.indices;
    // Two parts serve any dims that divide in the same place.
    for (size_t axis = 1; joined.dims.size() == 2 && axis < dims.size();
         ++axis) {
      if (ir::Product(dims.drop_front(axis)) != joined.dims[1]) continue;
      Values indices = SplitIndex(joined.indices[0], dims.take_front(axis));
      indices.append(SplitIndex(joined.indices[1], dims.drop_front(axis)));
      return indices;
    }
  }
  Values indices(dims.size());
  for (size_t axis = dims.size(); axis-- > 1;) {
    Value dim =
        builder_.Compute(Arithmetic::kMax, SizeOf(dims[axis]), builder_.Int(1));
    indices[axis] = builder_.Compute(Arithmetic::kUnsignedRem, index, dim);
    index = builder_.Compute(Arithmetic::kUnsignedDiv, index, dim);
  }
  if (!dims.empty()) indices.front() = index;
  return indices;
}

Value Evaluator::JoinIndices(llvm::ArrayRef<Value> indices,
                             llvm::ArrayRef<Size> dims) {
  Value index = builder_.Int(0);
  for (auto [each, dim] : llvm::zip(indices, dims)) {
    index = builder_.Add(builder_.Mul(index, SizeOf(dim)), each);
  }
  if (!llvm::is_contained(indices, index)) {
    joined_.try_emplace(index, Joined{Values(indices), ir::Shape(dims)});
  }
  return index;
}

Value Evaluator::Both(Value lhs, Value rhs) {
  if (!lhs || !rhs) return lhs ? lhs : rhs;
  return builder_.Compute(Arithmetic::kAnd, lhs, rhs);
}

Value Evaluator::Select(Value condition, Value on_true, Value on_false) {
  int lanes = std::max(LanesOf(condition), LanesOf(on_true));
  on_true = builder_.Repeat(on_true, lanes);
  on_false = builder_.Repeat(on_false, lanes);
  return builder_.Hoisted({condition, on_true, on_false}, [&] {
    return LLVM::SelectOp::create(builder_, condition, on_true, on_false);
  });
}

Value Evaluator::LoadAt(Value data, Value index, mlir::Type element,
                        const Position& at) {
  mlir::Type stored = StoredType(element);
  mlir::Type type = builder_.TypeWithLanes(stored, at.lanes);
  auto alignment = static_cast<uint32_t>(ElementBytes(element));
  Value zero = builder_.Constant(builder_.getZeroAttr(stored), at.lanes);
  Value address = builder_.ElementAddress(data, element, index);
  Value loaded;
  if (LanesOf(index) > 1) {
    Value mask = Both(at.mask, at.valid);
    mask = mask ? builder_.Repeat(mask, at.lanes)
                : builder_.Constant(builder_.getBoolAttr(true), at.lanes);
    loaded = LLVM::masked_gather::create(builder_, type, address, mask,
                                         mlir::ValueRange{zero}, alignment);
  } else {
    if (at.valid) {
      constexpr int kWidestVector = 64 * sizeof(double);
      if (!harmless_) {
        harmless_ = builder_.Hoisted({}, [&] {
          Value bytes = LLVM::AllocaOp::create(
              builder_, builder_.PointerType(), builder_.getI8Type(),
              builder_.Int(kWidestVector), /*alignment=*/64);
          Value zeros = builder_.Constant(builder_.getI8IntegerAttr(0), 1);
          LLVM::MemsetOp::create(builder_, bytes, zeros,
                                 builder_.Int(kWidestVector), false);
          return bytes;
        });
      }
      address = LLVM::SelectOp::create(builder_, at.valid, address, harmless_);
    }
    if (at.mask && at.count && alignment == 2 && at.lanes > 2 &&
        level_ != core::CpuLevel::kX86V4) {
      return LoadInPairs(address, at.count, at.lanes);
    }
    loaded = at.mask ? Value(LLVM::MaskedLoadOp::create(
                           builder_, type, address, at.mask, zero, alignment))
                     : LLVM::LoadOp::create(builder_, type, address, alignment);
  }
  if (!element.isInteger(1)) return loaded;
  return LLVM::ICmpOp::create(builder_, LLVM::ICmpPredicate::ne, loaded, zero);
}

// The first `count` of the lanes, and zeros. Before AVX-512 no masked load
// takes elements of 2 bytes, and LLVM would branch on each lane.
Value Evaluator::LoadInPairs(Value address, Value count, int lanes) {
  mlir::Type element = builder_.getI16Type();
  mlir::Type pair = builder_.getI32Type();
  auto spread = [&](Value number, mlir::Type integer, int among) {
    Value narrow = LLVM::TruncOp::create(builder_, integer, number);
    return builder_.Repeat(narrow, among);
  };
  Value whole = builder_.Compute(
      Arithmetic::kUnsignedLess, builder_.LaneNumbers(pair, lanes / 2),
      spread(builder_.Compute(Arithmetic::kUnsignedDiv, count, builder_.Int(2)),
             pair, lanes / 2));
  Value pairs = LLVM::MaskedLoadOp::create(
      builder_, builder_.TypeWithLanes(pair, lanes / 2), address, whole,
      builder_.Constant(builder_.getZeroAttr(pair), lanes / 2),
      /*alignment=*/2);
  Value last = builder_.Sub(count, builder_.Int(1));
  Value is_last =
      builder_.Compute(Arithmetic::kEqual, builder_.LaneNumbers(element, lanes),
                       spread(last, element, lanes));
  Value alone = LLVM::LoadOp::create(
      builder_, element, builder_.ElementAddress(address, element, last));
  Value others = LLVM::BitcastOp::create(
      builder_, builder_.TypeWithLanes(element, lanes), pairs);
  return Select(is_last, alone, others);
}

Value Evaluator::Load(Value data, mlir::Type element, const Position& at) {
  return LoadAt(data, Linear(at), element, at);
}

void Evaluator::Store(Value value, Value data, const Position& at) {
  value = builder_.Repeat(value, at.lanes);
  mlir::Type element = mlir::getElementTypeOrSelf(value);
  if (StoredType(element) != element) {
    value = LLVM::ZExtOp::create(
        builder_, builder_.TypeWithLanes(StoredType(element), at.lanes), value);
  }
  auto alignment = static_cast<uint32_t>(ElementBytes(element));
  Value address = builder_.ElementAddress(data, element, Linear(at));
  if (!at.mask) {
    LLVM::StoreOp::create(builder_, value, address, alignment);
  } else if (level_ == core::CpuLevel::kX86V4) {
    LLVM::MaskedStoreOp::create(builder_, value, address, at.mask, alignment);
  } else {
    StoreInPieces(value, address, at.count);
  }
}

// Half a vector, a quarter, and so on. Before AVX-512 a masked store is either
// missing or, on AMD cores, several times slower than these.
void Evaluator::StoreInPieces(Value value, Value address, Value count) {
  mlir::Type element = mlir::getElementTypeOrSelf(value);
  auto bits_of_count = [&](int64_t bits) {
    return builder_.Compute(Arithmetic::kAnd, count, builder_.Int(bits));
  };
  for (int piece = LanesOf(value) / 2; piece > 0; piece /= 2) {
    Value low = builder_.SomeLanes(value, value, 0, piece);
    Value wanted = builder_.Compute(Arithmetic::kEqual, bits_of_count(piece),
                                    builder_.Int(piece));
    value = builder_.If(wanted, {low}, [&](const Values&) -> Values {
      LLVM::StoreOp::create(
          builder_, low,
          builder_.ElementAddress(address, element, bits_of_count(-2 * piece)),
          static_cast<uint32_t>(ElementBytes(element)));
      return {builder_.SomeLanes(value, value, piece, piece)};
    })[0];
  }
}

Value Evaluator::Evaluate(Value value, const Position& at) {
  if (Value reduced = reduced_.lookup(value)) return reduced;
  mlir::Type element = ir::TypeOf(value).getElement();
  if (auto kept = kept_rows_.find(value);
      kept != kept_rows_.end() && at.column && !at.valid &&
      kept->second.row == at.row && kept->second.width == at.width) {
    return LoadAt(kept->second.data, at.column, element, at);
  }
  LoopBuilder::Key key = {
      value.getAsOpaquePointer(),
      at.row.getAsOpaquePointer(),
      at.column.getAsOpaquePointer(),
      at.mask.getAsOpaquePointer(),
      at.valid.getAsOpaquePointer(),
      ir::SizeAttr::get(value.getContext(), at.width).getAsOpaquePointer(),
      builder_.TypeWithLanes(element, at.lanes).getAsOpaquePointer()};
  return builder_.Shared(key, [&] {
    Value data = inputs_.lookup(value);
    if (!data) return Compute(value.getDefiningOp(), at);
    Value index = Linear(at);
    return builder_.Hoisted({index, at.mask, at.valid},
                            [&] { return LoadAt(data, index, element, at); });
  });
}

Value Evaluator::EvaluateIndex(Value value, const Position& at) {
  Value index = Evaluate(value, at);
  mlir::Type type =
      builder_.TypeWithLanes(builder_.getI64Type(), LanesOf(index));
  // What the index leads to must not be read before a loop that may not run.
  return builder_.Hoisted({index, at.row, at.column}, [&]() -> Value {
    if (index.getType() != type)
      return LLVM::SExtOp::create(builder_, type, index);
    return LLVM::FreezeOp::create(builder_, index);
  });
}

Value Evaluator::Compute(Operation* op, const Position& at) {
  if (op->hasTrait<ir::Elementwise>()) {
    Values operands;
    int lanes = 1;
    for (Value operand : op->getOperands()) {
      operands.push_back(Evaluate(operand, at));
      lanes = std::max(lanes, LanesOf(operands.back()));
    }
    for (Value& operand : operands) operand = builder_.Repeat(operand, lanes);
    return builder_.Hoisted(operands,
                            [&] { return elementwise_.Emit(op, operands); });
  }
  return llvm::TypeSwitch<Operation*, Value>(op)
      .Case([&](ir::ReshapeOp it) { return Evaluate(it.getInput(), at); })
      .Case([&](ir::FillOp it) {
        auto bits = it->getAttrOfType<ir::SizeAttr>(kFillBits);
        if (!bits) return builder_.Constant(it.getValue(), 1);
        Value argument = SizeOf(bits.getValue());
        return builder_.Hoisted({argument}, [&] {
          return FromBits(builder_, argument,
                          HeldType(it.getValue().getType()));
        });
      })
      .Case([&](ir::SizeOp it) { return SizeOf(it.getValue()); })
      .Case([&](ir::RandomBitsOp it) {
        Value key = Evaluate(it.getKey(), {.row = builder_.Int(0)});
        Value first = Linear(at);
        return builder_.Hoisted({key, first}, [&] {
          return elementwise_.RandomBits(
              key, first,
              builder_.TypeWithLanes(builder_.getI32Type(), at.lanes));
        });
      })
      .Default([&](Operation*) { return ComputeIndexing(op, at); });
}

Value Evaluator::ComputeIndexing(Operation* op, const Position& at) {
  llvm::ArrayRef<Size> shape = ir::ShapeOf(op->getResult(0));
  Route route = kernel::RouteOf(op, at.width);
  size_t first = *kernel::FirstColumnAxis(shape, at.width);

  // The indices that the op changes, and those before them. The others stay
  // together as the column.
  Values indices = SplitIndex(at.row, shape.take_front(first));
  if (route == Route::kScattered || route == Route::kShifted) {
    Value numbers = builder_.LaneNumbers(builder_.getI64Type(), at.lanes);
    indices.push_back(builder_.Add(at.column, numbers));
    indices.resize(shape.size(), builder_.Int(0));
  }
  if (auto iota = mlir::dyn_cast<ir::IotaOp>(op))
    return indices[iota.getAxis()];

  Value input = op->getOperand(0);
  llvm::ArrayRef<Size> from_shape = ir::ShapeOf(input);
  Position from = at;
  Value inside;  // For an unslice, where the input is.
  llvm::TypeSwitch<Operation*>(op)
      .Case([&](ir::BroadcastOp) {
        for (auto [index, dim] : llvm::zip(indices, from_shape)) {
          if (dim == 1) index = builder_.Int(0);
        }
      })
      .Case([&](ir::TransposeOp transpose) {
        Values before = indices;
        for (auto [index, axis] :
             llvm::zip(before, transpose.getPermutation())) {
          indices[axis] = index;
        }
      })
      .Case([&](ir::SliceOp slice) {
        Value start = SizeOf(slice.getStart());
        Value& index = indices[slice.getAxis()];
        index = builder_.Add(builder_.Mul(index, builder_.Int(slice.getStep())),
                             start);
        if (route == Route::kShifted)
          from.column = builder_.Add(at.column, start);
      })
      .Case([&](ir::UnsliceOp unslice) {
        Value start = SizeOf(unslice.getStart());
        Value step = builder_.Int(unslice.getStep());
        Value& index = indices[unslice.getAxis()];
        Value distance = builder_.Sub(index, start);
        index = builder_.Compute(Arithmetic::kSignedDiv, distance, step);
        inside = builder_.Compute(Arithmetic::kUnsignedLess, index,
                                  SizeOf(from_shape[unslice.getAxis()]));
        if (unslice.getStep() != 1) {
          inside = Both(inside, builder_.Compute(Arithmetic::kEqual, distance,
                                                 builder_.Mul(index, step)));
        }
        Value& guard = LanesOf(inside) > 1 ? from.mask : from.valid;
        guard = Both(guard, inside);
        if (LanesOf(inside) > 1) from.count = nullptr;
        if (route == Route::kShifted)
          from.column = builder_.Sub(at.column, start);
      })
      .Case([&](ir::GatherOp gather) {
        if (route == Route::kWholeRow) RequestAhead(gather, indices, at);
        indices.front() =
            EvaluateIndex(gather.getIndices(),
                          first == 0 ? at : ElementAt(indices.front(), at));
      });

  if (route == Route::kScattered) {
    from = ElementAt(JoinIndices(indices, from_shape), from);
  } else {
    bool moves_row =
        llvm::any_of(llvm::seq<int>(static_cast<int>(first)),
                     [&](int it) { return kernel::MovesAxis(op, it); });
    if (moves_row)
      from.row = JoinIndices(indices, from_shape.take_front(first));
    from.width = ir::Product(from_shape.drop_front(first));
    if (route == Route::kOneElement) from = ElementAt(from.row, from);
  }
  Value value = Evaluate(input, from);
  if (!inside) return value;
  mlir::Type element = ir::TypeOf(input).getElement();
  return Select(inside, value,
                builder_.Constant(builder_.getZeroAttr(element), 1));
}

}  // namespace lithe::codegen
