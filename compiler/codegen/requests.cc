// The part of Evaluator that asks for rows of memory before they are needed.

#include "compiler/codegen/evaluator.h"
#include "dialects/lithe/queries.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace lithe::codegen {
namespace {

using mlir::Value;

constexpr int64_t kLineBytes = 64;
// Further into a row, the processor finds its own way.
constexpr int64_t kMostLines = 8;
constexpr int64_t kLinesInFlight = 64;
// A table of so many elements stays in L2.
constexpr int64_t kSmallTable = 64 << 10;
// The processor overlaps the reads of narrower rows by itself, unless the
// branches of a scatter stand between them.
constexpr int64_t kMinWidth = 8;

int64_t LinesOf(const ir::Size& width, int64_t element_bytes) {
  if (!width.IsStatic()) return 4;
  const int64_t bytes = width.constant() * element_bytes;
  // Such rows may start anywhere in a line.
  const bool straddles = bytes > kLineBytes / 2 && bytes % kLineBytes != 0;
  return std::clamp<int64_t>(
      (bytes + kLineBytes - 1) / kLineBytes + (straddles ? 1 : 0), 1,
      kMostLines);
}

}  // namespace

Value Evaluator::Ahead(Value position, Value count, const ir::Size& width) {
  const int64_t distance =
      kLinesInFlight / std::max<int64_t>(LinesOf(width, sizeof(float)), 2);
  return builder_.Compute(Arithmetic::kMin,
                          builder_.Add(position, builder_.Int(distance)),
                          builder_.Sub(count, builder_.Int(1)));
}

void Evaluator::Request(Value data, mlir::Type element, Value row,
                        const ir::Size& width) {
  Value first = builder_.Mul(row, SizeOf(width));
  const LoopBuilder::Key key = {data.getAsOpaquePointer(),
                                first.getAsOpaquePointer(),
                                element.getAsOpaquePointer()};
  builder_.Shared(key, [&] {
    return builder_.Hoisted({first}, [&] {
      Value start = builder_.ElementAddress(data, element, first);
      for (int64_t line : llvm::seq(LinesOf(width, ElementBytes(element)))) {
        mlir::LLVM::Prefetch::create(
            builder_, builder_.FieldAddress(start, line * kLineBytes),
            /*rw=*/0, /*hint=*/3, /*cache=*/1);
      }
      return start;
    });
  });
}

// `indices` are those of the row of the gather's result that `at` is in.
void Evaluator::RequestAhead(ir::GatherOp gather, Values indices,
                             const Position& at) {
  const ir::TensorType table = gather.getInput().getType();
  const Value data = InputData(ir::BeforeReshapes(gather.getInput()));
  const bool is_narrow = at.width.IsStatic() && at.width.constant() < kMinWidth;
  if (!data || at.valid || indices.empty() || LanesOf(at.row) > 1 ||
      (is_narrow &&
       llvm::none_of(gather->getUsers(), llvm::IsaPred<ir::ScatterOp>)) ||
      ir::ProveAtMost(table.Count(), kSmallTable) == ir::Truth::kTrue) {
    return;
  }
  const Value ahead =
      Ahead(indices.front(), SizeOf(ir::ShapeOf(gather).front()),
            ir::Product(table.getShape().drop_front()));
  indices.front() = EvaluateIndex(gather.getIndices(), {.row = ahead});
  Request(data, table.getElement(),
          JoinIndices(indices, table.getShape().take_front(indices.size())),
          at.width);
}

}  // namespace lithe::codegen
