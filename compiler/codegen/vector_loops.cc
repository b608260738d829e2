#include "compiler/codegen/vector_loops.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace lithe::codegen {

namespace LLVM = mlir::LLVM;
using ir::Size;
using mlir::Value;

namespace {

bool HasKnownEnds(const Span& span) {
  return span.width.IsStatic() && !span.begin;
}

}  // namespace

void VectorLoops::ForEachRow(Value begin, Value end,
                             llvm::function_ref<void(Value)> body) {
  builder_.For(begin, end, 1, {}, [&](Value row, const Values&) {
    body(row);
    return Values();
  });
}

Value VectorLoops::CountLeading(Value count,
                                llvm::function_ref<Value(Value)> holds) {
  auto halve = [&](Values range) -> Values {
    Value middle = LLVM::LShrOp::create(
        builder_, builder_.Add(range[0], range[1]), builder_.Int(1));
    Value is_before = holds(middle);
    Value next = builder_.Add(middle, builder_.Int(1));
    Value begin = LLVM::SelectOp::create(builder_, is_before, next, range[0]);
    Value end = LLVM::SelectOp::create(builder_, is_before, range[1], middle);
    return {begin, end};
  };
  auto step = [&](Value, const Values& range) {
    return builder_.If(
        builder_.Compute(Arithmetic::kUnsignedLess, range[0], range[1]), range,
        halve);
  };
  Value steps = builder_.Sub(builder_.Int(64),
                             LLVM::CountLeadingZerosOp::create(
                                 builder_, count.getType(), count, false));
  return builder_.For(builder_.Int(0), steps, 1, {builder_.Int(0), count},
                      step)[0];
}

Value VectorLoops::EndOf(const Span& span) {
  return span.end ? span.end : values_.SizeOf(span.width);
}

Value VectorLoops::TailOf(const Span& span, int lanes) {
  return HasKnownEnds(span)
             ? builder_.Int(span.width.constant() / lanes * lanes)
             : builder_.Compute(Arithmetic::kAnd, EndOf(span),
                                builder_.Int(-lanes));
}

Values VectorLoops::ForEachWholeVector(const Span& span, int lanes,
                                       Values carried, ColumnBody body) {
  auto run = [&](Value column, Values values) {
    return body({span.row, column, span.width, lanes}, std::move(values));
  };
  Value begin = span.begin ? span.begin : builder_.Int(0);
  if (HasKnownEnds(span) && span.width.constant() < 2 * int64_t{lanes}) {
    return span.width.constant() < lanes ? carried : run(begin, carried);
  }
  return builder_.For(begin, TailOf(span, lanes), lanes, carried, run);
}

Values VectorLoops::OnTail(const Span& span, int lanes, Values carried,
                           ColumnBody body) {
  const Size& width = span.width;
  if (Size::DivideExactly(width, lanes)) return carried;
  Position last = {span.row, TailOf(span, lanes), width, lanes};
  if (width.IsStatic()) last.lanes = static_cast<int>(width.constant() % lanes);
  if (HasKnownEnds(span)) return body(last, carried);
  Value tail = last.column;
  return builder_.If(
      builder_.Compute(Arithmetic::kUnsignedLess, tail, EndOf(span)), carried,
      [&](Values values) {
        // Reads of the tail must stay inside this branch.
        last.column = LLVM::FreezeOp::create(builder_, tail);
        if (!width.IsStatic()) {
          last.count = builder_.Sub(EndOf(span), tail);
          last.mask = LanesBelow(last.count, lanes);
        }
        return body(last, std::move(values));
      });
}

Values VectorLoops::ForEachVector(const Span& span, int lanes, Values carried,
                                  ColumnBody body) {
  if (span.width == 1) return body({.row = span.row}, carried);
  return OnTail(span, lanes, ForEachWholeVector(span, lanes, carried, body),
                body);
}

void VectorLoops::ForEachVector(
    const Span& span, llvm::function_ref<void(const Position&)> body) {
  ForEachVector(span, lanes_, {}, [&](const Position& at, const Values&) {
    body(at);
    return Values();
  });
}

void VectorLoops::Interleave(const Span& span, int count,
                             llvm::function_ref<void(const Position&)> body) {
  const int lanes = count * lanes_;
  if (count == 1 ||
      ir::ProveAtMost(span.width, lanes - 1) == ir::Truth::kTrue) {
    return ForEachVector(span, body);
  }
  const Value begin = span.begin ? span.begin : builder_.Int(0);
  const Value end = EndOf(span);
  const Value rest = builder_.Add(
      begin, builder_.Compute(Arithmetic::kAnd, builder_.Sub(end, begin),
                              builder_.Int(-lanes)));
  builder_.For(begin, rest, lanes, {}, [&](Value column, const Values&) {
    body({span.row, column, span.width, lanes});
    return Values();
  });
  if (!span.begin && Size::DivideExactly(span.width, lanes)) return;
  ForEachVector({span.row, span.width, rest, end}, body);
}

Value VectorLoops::LanesBelow(Value count, int lanes) {
  mlir::Type narrow = builder_.getI32Type();
  Value limit = builder_.Hoisted(
      {count}, [&] { return LLVM::TruncOp::create(builder_, narrow, count); });
  return builder_.Compute(Arithmetic::kUnsignedLess,
                          builder_.LaneNumbers(narrow, lanes), limit);
}

void VectorLoops::Accumulate(ir::Reduction kind, Value input,
                             const Position& at, Value data, Value row) {
  Position target = at;
  target.row = row;
  Value value = builder_.Repeat(values_.Evaluate(input, at), at.lanes);
  Value total = values_.Load(data, ir::TypeOf(input).getElement(), target);
  values_.Store(values_.Combine(kind, total, value), data, target);
}

}  // namespace lithe::codegen
