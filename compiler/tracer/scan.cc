// Scan and Map: a trip for each index of the first axis.
//
// Both are one lithe.scan, which for Map asks to be batched. A ragged input is
// several sequences, each divided by splits of its own. An output whose shape
// only its trip knows is collected in arrays, and becomes ragged.

#include "absl/strings/str_cat.h"
#include "compiler/formulas/term.h"
#include "compiler/tracer/any_traced.h"
#include "compiler/tracer/masked_flow.h"
#include "compiler/tracer/nodes.h"
#include "compiler/tracer/tracer.h"
#include "compiler/transforms/regions.h"
#include "dialects/lithe/queries.h"

namespace lithe::internal {
namespace {

using ir::Shape;
using ir::Size;
using mlir::Value;

Shape Prepend(const Size& first, llvm::ArrayRef<Size> rest) {
  Shape shape = {first};
  llvm::append_range(shape, rest);
  return shape;
}

// The custom ops of a map's body that may differ from row to row. The others
// fail for every row alike, and stay free to run only once.
llvm::SmallVector<mlir::Operation*> CustomOpsOfARow(mlir::Block& body) {
  bool assigns = false;
  body.walk([&](ir::AssignVariableOp) { assigns = true; });
  llvm::SmallVector<mlir::Operation*> found;
  llvm::DenseSet<Value> differing;
  differing.insert_range(body.getArguments());
  const auto differs = [&](Value value) { return differing.contains(value); };
  body.walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation* op) {
    if (!assigns && op->getNumRegions() == 0 &&
        llvm::none_of(op->getOperands(), differs) &&
        AllBound(op, [](llvm::StringRef) { return false; })) {
      return;
    }
    differing.insert_range(op->getResults());
    for (mlir::Region& region : op->getRegions()) {
      differing.insert_range(region.getArguments());
    }
    if (mlir::isa<ir::CustomCallOp>(op)) found.push_back(op);
  });
  return found;
}

struct Input {
  // One ragged axis, as trips divide it.
  struct Level {
    // The row lengths, and the `[trips + 1]` bounds of each trip's. Null if a
    // trip has one row, whose length is then an ordinary dim.
    Value lengths;
    Value row_bounds;
    // The bounds of each trip's elements.
    Value bounds;
  };

  AnyTraced whole;
  llvm::SmallVector<Level, 1> levels;
  // What a trip sees.
  Traced row;
};

struct Output {
  // The block of a scan output, which has these ragged axes outside the loop.
  Value block;
  llvm::SmallVector<RaggedAxis, 1> ragged;
  // Or one trip's part as `[1, ...]`, whose lengths and values go into arrays.
  Traced collected;
};

class ScanBuilder {
 public:
  ScanBuilder(OpContext& op, bool is_map) : op_(op), is_map_(is_map) {}

  Step Build(const Flat& state, const Flat& inputs, const StepBody& body,
             bool reverse) {
    const AnyTracedList first = GetAll(op_, state);
    if (inputs.empty()) op_.Fail("needs at least one input");
    for (const AnyTraced& input : GetAll(op_, inputs)) {
      if (op_.ok()) AddInput(input);
    }
    if (!op_.ok()) return SkipBody(body);

    Tracer::Region region(op_);
    body_ = region.block();
    Flat current;
    for (const AnyTraced& value : first) {
      inits_.push_back(value.values);
      Value argument = body_->addArgument(value.values.getType(), Loc());
      current.push_back(
          AnyResult(op_, {value.WithValues(argument), value.fixed_size}));
    }
    Flat rows;
    for (Input& input : inputs_) rows.push_back(Row(input));
    const Step step = body(current, rows);
    for (const AnyTraced& next : ConformState(op_, step.state, first)) {
      yielded_.push_back(next.values);
    }
    for (const AnyTraced& output : GetAll(op_, step.outputs)) {
      if (op_.ok()) AddOutput(output);
    }
    if (!op_.ok()) return {};
    if (is_map_) {
      NameRowInChecks();
      NoteLookups();
    }
    region.Close();

    mlir::ValueRange results = CreateOp(region, reverse).getResults();
    Step last;
    for (auto [value, result] : llvm::zip_first(first, results)) {
      last.state.push_back(
          AnyResult(op_, {value.WithValues(result), value.fixed_size}));
    }
    auto array = results.begin() + first.size();
    auto stacked = results.begin() + inits_.size();
    for (const Output& output : outputs_) {
      last.outputs.push_back(op_.Result(output.block
                                            ? Traced(*stacked++, output.ragged)
                                            : Join(output.collected, array)));
    }
    return last;
  }

 private:
  mlir::Location Loc() { return op_.emit().getLoc(); }

  // Before the loop.

  void AddInput(AnyTraced input) {
    ir::Emitter& emit = op_.emit();
    if (!input.is_array() && input.rank() == 0) {
      op_.Fail(absl::StrCat("input ", inputs_.size(),
                            " needs a first axis, but is ", Describe(input)));
      return;
    }
    const Size count = CountRows(input);
    if (inputs_.empty()) trips_ = count;
    const std::string message = absl::StrCat(
        "input ", inputs_.size(), " has {s0} rows, but input 0 has {s1}");
    if (input.is_array()) {
      op_.CheckSizes(emit.Carrier({}), count, ir::Predicate::kEq, trips_,
                     message);
    } else if (input.is_ragged()) {
      RaggedAxis& axis = input.ragged[0];
      axis.outer[0] = trips_;
      axis.splits =
          op_.CheckSizes(axis.splits, count, ir::Predicate::kEq, trips_,
                         message, {}, Shape{ir::Product(axis.outer) + 1});
    } else {
      input.values = op_.MatchDim(input.values, 0, trips_, message);
    }
    if (op_.ok()) inputs_.push_back({input, DivideLevels(input)});
  }

  Size CountRows(const AnyTraced& input) {
    if (!input.is_array()) return input.shape()[0];
    if (input.fixed_size) return *input.fixed_size;
    return op_.BindSize(ArraySize(op_.emit(), input.values), "length",
                        "the length of an array");
  }

  llvm::SmallVector<Input::Level, 1> DivideLevels(const Traced& input) {
    ir::Emitter& emit = op_.emit();
    const Shape shape = {trips_ + 1};
    llvm::SmallVector<Input::Level, 1> levels;
    for (const RaggedAxis& axis : input.ragged) {
      const auto outer = llvm::ArrayRef(axis.outer).drop_front(levels.empty());
      if (levels.empty() && outer.empty()) {
        levels.push_back({.bounds = axis.splits});
        continue;
      }
      Value rows = levels.empty() ? emit.Iota(shape, 0) : levels.back().bounds;
      if (!outer.empty()) {
        rows = emit.Mul(
            rows, emit.Broadcast(emit.SizeValue(ir::Product(outer)), shape));
      }
      levels.push_back({LengthsOfSplits(emit, axis.splits), rows,
                        emit.Gather(axis.splits, rows)});
    }
    return levels;
  }

  // In the body.

  // The size of this trip's part of what `bounds` divides.
  Size Segment(Value bounds) {
    const auto* known = llvm::find(splits_, bounds);
    if (known != splits_.end()) return segments_[known - splits_.begin()];
    splits_.push_back(bounds);
    return segments_.emplace_back(
        op_.FreshSymbol("row", "the length of a row"));
  }

  Value Block(Value sequence, const Size& rows) {
    sequences_.push_back(sequence);
    return body_->addArgument(ir::TypeOf(sequence).WithDim(0, rows), Loc());
  }

  // The trip's number. Its sequence is made once the body is closed.
  Value Index() {
    if (index_) return index_;
    ir::Emitter& emit = op_.emit();
    sequences_.push_back(nullptr);
    const auto type = ir::TensorType::get({1}, emit.getI64Type());
    return index_ = emit.Reshape(body_->addArgument(type, Loc()), {});
  }

  Expr Row(Input& input) {
    ir::Emitter& emit = op_.emit();
    const AnyTraced& whole = input.whole;
    if (whole.is_array()) return op_.Result(ReadElement(op_, whole, Index()));
    if (!whole.is_ragged()) {
      return op_.Result(emit.Reshape(Block(whole.values, 1),
                                     ir::ShapeOf(whole.values).drop_front()));
    }
    Shape outer;
    Size total = 1;
    for (auto [i, level] : llvm::enumerate(input.levels)) {
      const auto uniform =
          llvm::ArrayRef(whole.ragged[i].outer).drop_front(i == 0);
      const Size rows = total * ir::Product(uniform);
      total = Segment(level.bounds);
      if (!level.lengths) {
        outer = {total};
        continue;
      }
      llvm::append_range(outer, uniform);
      Value lengths =
          emit.Reshape(Block(level.lengths, Segment(level.row_bounds)), {rows});
      input.row.ragged.push_back(
          {std::exchange(outer, {}), SplitsOfLengths(emit, lengths), total});
    }
    input.row.values = Block(whole.values, total);
    return op_.Result(input.row);
  }

  bool AnyLocal(llvm::ArrayRef<Size> dims) {
    return llvm::any_of(
        dims, [&](const Size& dim) { return op_.tracer().IsLocal(dim); });
  }

  // The leading ragged axes of an input, if they are all that `output` has.
  llvm::ArrayRef<RaggedAxis> SharedRows(const Traced& output) {
    const llvm::ArrayRef<Size> dims = ir::ShapeOf(output.values);
    if (dims.empty() || AnyLocal(dims.drop_front())) return {};
    for (const Input& input : inputs_) {
      if (input.levels.empty()) continue;
      const size_t count = output.ragged.size() + !input.levels[0].lengths;
      if (count == 0 || count > input.levels.size() ||
          dims[0] != Segment(input.levels[count - 1].bounds)) {
        continue;
      }
      auto same = [](const RaggedAxis& a, const RaggedAxis& b) {
        return a.splits == b.splits && a.outer == b.outer;
      };
      if (std::equal(output.ragged.begin(), output.ragged.end(),
                     input.row.ragged.begin(), same)) {
        return llvm::ArrayRef(input.whole.ragged).take_front(count);
      }
    }
    return {};
  }

  void AddOutput(const AnyTraced& output) {
    if (output.is_array()) {
      op_.Fail(absl::StrCat("output ", outputs_.size(), " is ",
                            Describe(output), ", which cannot be stacked"));
      return;
    }
    if (const auto rows = SharedRows(output); !rows.empty()) {
      outputs_.push_back({output.values, llvm::to_vector<1>(rows)});
      return;
    }
    ir::Emitter& emit = op_.emit();
    Traced part = output;
    if (part.is_ragged()) {
      part.ragged[0].outer = Prepend(1, part.ragged[0].outer);
    } else {
      part.values = emit.Reshape(part.values, Prepend(1, output.shape()));
      if (!AnyLocal(output.shape())) {
        outputs_.push_back({.block = part.values});
        return;
      }
    }
    auto differs = [&](const Size& dim) {
      return dim.IsVarying() || AnyLocal(dim);
    };
    part = MakeRagged(emit, part, llvm::map_to_vector(part.shape(), differs));
    for (const RaggedAxis& axis : part.ragged) {
      Collect(LengthsOfSplits(emit, axis.splits));
    }
    Collect(part.values);
    outputs_.push_back({.collected = part});
  }

  // Adds an array to the state, with `value` in this trip's slot.
  void Collect(Value value) {
    const auto type =
        ir::ArrayType::get(ir::TypeOf(value).WithDim(0, Size::Varying()));
    Value array = body_->insertArgument(yielded_.size(), type, Loc());
    Value index = Index();
    yielded_.push_back(
        ir::ArrayWriteOp::create(op_.emit(), type, array, index, value));
  }

  // Makes each check and custom op of the body say which row failed it.
  void NameRowInChecks() {
    llvm::SmallVector<mlir::Operation*> checks = CustomOpsOfARow(*body_);
    body_->walk([&](mlir::Operation* op) {
      if (op->hasTrait<ir::Guard>()) checks.push_back(op);
    });
    if (checks.empty()) return;
    ir::Emitter& emit = op_.emit();
    const mlir::OpBuilder::InsertionGuard guard(emit);
    emit.setInsertionPointToStart(body_);
    index_ = nullptr;
    const Value row = Index();
    const std::string map = EscapeBraces(Describe(Birth::Here(op_).location));
    auto note = [&](llvm::StringRef message, const char* kind, size_t place) {
      return absl::StrCat(message.str(), "\n  note: in row {", kind, place,
                          "} of the Map at ", map);
    };
    std::optional<Size> number;
    for (mlir::Operation* op : checks) {
      if (auto check = mlir::dyn_cast<ir::CheckOp>(op)) {
        check.setMessage(
            note(check.getMessage(), "v", check.getShown().size()));
        check.getShownMutable().append(row);
        continue;
      }
      if (auto call = mlir::dyn_cast<ir::CustomCallOp>(op)) {
        call.setNoteAttr(emit.getStringAttr(
            note(call.getNote().value_or(""), "v", call.getNumOperands())));
        call.setHidden(call.getHidden().value_or(0) + 1);
        call.getInputsMutable().append(row);
        continue;
      }
      auto check = mlir::cast<ir::CheckSizesOp>(op);
      if (!number) number = op_.BindSize(row, "index", "the number of a row");
      check.setMessage(note(check.getMessage(), "s", check.getSizes().size()));
      check.setSizes(internal::Join(check.getSizes(), {*number}));
    }
  }

  // RowGradients will need the indices at which the body looks up a variable,
  // and an op cannot gain results later. So they become spare outputs.
  void NoteLookups() {
    for (ir::GatherOp gather : body_->getOps<ir::GatherOp>()) {
      const Value table = ir::BeforeReshapes(gather.getInput());
      if (!table.getDefiningOp<ir::ReadVariableOp>()) continue;
      const Value indices = gather.getIndices();
      if (const auto total = TotalOf(ir::ShapeOf(indices)[0])) {
        spare_.emplace_back(indices, *total);
      }
    }
  }

  // The sum of a size over the trips, if it is known before the loop.
  std::optional<Size> TotalOf(const Size& size) {
    if (!AnyLocal(size)) return trips_ * size;
    const auto blocks = body_->getArguments().take_back(sequences_.size());
    for (auto [block, whole] : llvm::zip(blocks, sequences_)) {
      if (ir::ShapeOf(block)[0] == size) return ir::ShapeOf(whole)[0];
    }
    return std::nullopt;
  }

  // After the body.

  ir::ScanOp CreateOp(Tracer::Region& region, bool reverse) {
    ir::Emitter& emit = op_.emit();
    for (Value& sequence : sequences_) {
      if (!sequence) sequence = emit.Iota({trips_}, 0);
    }
    for (Value array : llvm::drop_begin(yielded_, inits_.size())) {
      inits_.push_back(
          ir::ArrayCreateOp::create(emit, array.getType(), emit.SizeValue(0)));
    }
    llvm::SmallVector<mlir::Type> types(mlir::ValueRange(inits_).getTypes());
    for (const Output& output : outputs_) {
      if (!output.block) continue;
      yielded_.push_back(output.block);
      types.push_back(ir::TypeOf(output.block)
                          .WithDim(0, output.ragged.empty()
                                          ? trips_
                                          : output.ragged.back().total));
    }
    for (const auto& [block, total] : spare_) {
      yielded_.push_back(block);
      types.push_back(ir::TypeOf(block).WithDim(0, total));
    }
    auto scan = ir::ScanOp::create(emit, types, inits_, sequences_, splits_,
                                   trips_, segments_, reverse, is_map_);
    region.MoveTo(scan.getBody(), yielded_);
    return scan;
  }

  // All trips' parts, from the arrays at `array` and after.
  Traced Join(const Traced& part, mlir::ValueRange::iterator& array) {
    ir::Emitter& emit = op_.emit();
    Traced whole;
    Size total = trips_;
    for (const RaggedAxis& axis : part.ragged) {
      const Size rows = total * ir::Product(axis.outer);
      Value lengths = JoinElements(op_, Traced(*array++)).values;
      Value splits = SplitsOfLengths(emit, emit.Reshape(lengths, {rows}));
      total = op_.BindSize(emit.Reshape(emit.Slice(splits, 0, rows, 1), {}),
                           "total", "the total length of an output's rows");
      whole.ragged.push_back({axis.outer, splits, total});
    }
    whole.ragged[0].outer[0] = trips_;
    Value values = JoinElements(op_, Traced(*array++)).values;
    whole.values =
        emit.Reshape(values, Prepend(total, ir::ShapeOf(values).drop_front()));
    return whole;
  }

  OpContext& op_;
  const bool is_map_;
  Size trips_;
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  std::vector<std::pair<Value, Size>> spare_;
  mlir::Block* body_ = nullptr;
  Value index_;
  llvm::SmallVector<Value> inits_;
  llvm::SmallVector<Value> sequences_;
  llvm::SmallVector<Value> splits_;
  Shape segments_;
  llvm::SmallVector<Value> yielded_;
};

}  // namespace

Step TraceBareScan(const Flat& state, const Flat& inputs, const StepBody& body,
                   const ScanOptions& options, Location loc) {
  OpContext op("Scan", loc);
  return ScanBuilder(op, /*is_map=*/false)
      .Build(state, inputs, body, options.reverse);
}

Step TraceBareMap(const Flat& state, const Flat& inputs, const StepBody& body,
                  const ScanOptions& options, Location loc) {
  OpContext op("Map", loc);
  return ScanBuilder(op, /*is_map=*/true)
      .Build(state, inputs, body, options.reverse);
}

}  // namespace lithe::internal
