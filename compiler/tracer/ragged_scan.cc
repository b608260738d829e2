// RaggedScan: steps along all rows of ragged values at once.

#include "absl/strings/str_cat.h"
#include "compiler/tracer/any_traced.h"
#include "compiler/tracer/masked_flow.h"
#include "compiler/tracer/tracer.h"

namespace lithe::internal {
namespace {

using mlir::Value;

// A dense value with `rows` on its first axis.
Value PerRow(OpContext& op, const AnyTraced& value, const ir::Size& rows,
             const std::string& what) {
  if (!op.ok()) return nullptr;
  if (value.is_array() || value.is_ragged() || value.rank() == 0) {
    return op.Fail(what + " must be a dense [" + rows.ToString() +
                   ", ...], but is " + Describe(value));
  }
  return op.MatchDim(value.values, 0, rows,
                     what + " must have {s1} rows, but has {s0}");
}

// The rows that the scan steps along: those of the first ragged input.
RaggedAxis FindRows(OpContext& op, llvm::ArrayRef<AnyTraced> inputs) {
  if (!op.ok()) return {};
  const RaggedAxis* rows = nullptr;
  for (auto [i, input] : llvm::enumerate(inputs)) {
    if (!input.is_ragged()) continue;
    if (input.flat_axis() != 1) {
      return op.Fail(absl::StrCat("input ", i,
                                  " must be ragged on axis 1 alone, but is ",
                                  Describe(input)));
    }
    if (rows == nullptr) rows = &input.ragged[0];
  }
  if (rows == nullptr) {
    return op.Fail("needs a ragged input; for dense ones, use Scan");
  }
  return *rows;
}

ir::Size ActiveRows(OpContext& op) {
  const ir::Size active =
      op.FreshSymbol("active", "the number of rows that have not ended");
  op.tracer().FindSymbol(active.AsSymbol())->unmatchable =
      "; the body of a RaggedScan sees only some rows, so it cannot capture a "
      "per-row value: pass that among the inputs";
  return active;
}

Value Output(OpContext& op, const AnyTraced& output, const ir::Size& active,
             size_t index) {
  const std::string what = absl::StrCat("output ", index);
  Value block = PerRow(op, output, active, what);
  if (!op.ok()) return nullptr;
  for (const ir::Size& dim : ir::ShapeOf(block).drop_front()) {
    if (!op.tracer().IsLocal(dim)) continue;
    return op.Fail(what + " must have one shape on every step, but is " +
                   Describe(output));
  }
  return block;
}

}  // namespace

Step TraceBareRaggedScan(const Flat& state, const Flat& inputs,
                         const StepBody& body, const ScanOptions& options,
                         Location loc) {
  OpContext op("RaggedScan", loc);
  const AnyTracedList values = GetAll(op, inputs);
  const RaggedAxis rows = FindRows(op, values);
  if (!op.ok()) return SkipBody(body);
  llvm::SmallVector<Value> inits;
  for (const AnyTraced& value : GetAll(op, state)) {
    inits.push_back(
        PerRow(op, value, rows.outer[0], absl::StrCat("state ", inits.size())));
  }
  // A per-row input is state that no step changes.
  llvm::SmallVector<Value> sequences;
  for (auto [i, input] : llvm::enumerate(values)) {
    const std::string what = absl::StrCat("input ", i);
    if (input.is_ragged()) {
      sequences.push_back(
          op.MatchRows(input, rows, "the first ragged input and " + what)
              .values);
    } else {
      inits.push_back(PerRow(op, input, rows.outer[0], what));
    }
  }
  if (!op.ok()) return SkipBody(body);

  Tracer::Region region(op);
  const ir::Size active = ActiveRows(op);
  auto add_argument = [&](Value whole) -> Value {
    return region.block()->addArgument(ir::TypeOf(whole).WithDim(0, active),
                                       op.emit().getLoc());
  };
  llvm::SmallVector<Value> yielded = llvm::map_to_vector(inits, add_argument);
  const AnyTracedList current =
      llvm::map_to_vector<2>(llvm::ArrayRef(yielded).take_front(state.size()),
                             [](Value value) { return AnyTraced(value); });
  Flat slices;
  const Value* sequence = sequences.begin();
  const Value* per_row = yielded.begin() + state.size();
  for (const AnyTraced& input : values) {
    slices.push_back(
        op.Result(input.is_ragged() ? add_argument(*sequence++) : *per_row++));
  }
  const Step step = body(AllResults(op, current), slices);
  for (auto [i, next] :
       llvm::enumerate(ConformState(op, step.state, current))) {
    yielded[i] = next.values;
  }
  llvm::SmallVector<mlir::Type> types(mlir::ValueRange(inits).getTypes());
  for (auto [i, output] : llvm::enumerate(GetAll(op, step.outputs))) {
    yielded.push_back(Output(op, output, active, i));
    if (!op.ok()) break;
    types.push_back(ir::TypeOf(yielded.back()).WithDim(0, rows.total));
  }
  if (!op.ok()) return {};
  region.Close();

  auto scan = ir::RaggedScanOp::create(op.emit(), types, inits, sequences,
                                       rows.splits, active, options.reverse);
  region.MoveTo(scan.getBody(), yielded);
  Step last;
  for (Value result : scan.getResults().take_front(state.size())) {
    last.state.push_back(op.Result(result));
  }
  for (Value result : scan.getResults().drop_front(inits.size())) {
    last.outputs.push_back(op.Result({result, rows}));
  }
  return last;
}

}  // namespace lithe::internal
