// Lowers attention to calls of the routine that streams it.
//
// Expects: gradients expanded.
// Ensures: each attention op and its gradient are kernel.attend ops, whose
// operands are read through their transposes, slices and broadcasts.
//
// A gradient op makes the forward op again, for its result and its statistics,
// so simplification must follow.

#include <array>
#include <bit>

#include "compiler/attention/block_programs.h"
#include "compiler/attention/folder.h"
#include "compiler/formulas/attention.h"
#include "compiler/lowering/strided_view.h"
#include "compiler/passes.h"
#include "dialects/kernel/ops.h"
#include "dialects/lithe/properties.h"
#include "runtime/attention/arguments.h"
#include "runtime/routines/optional.h"

namespace lithe::attention {
namespace {

using core::attention::kUnbounded;
using core::attention::SideKind;
using fusion::StridedView;
using internal::Term;
using internal::ValueList;
using ir::ShapeOf;
using ir::Size;
using mlir::ArrayAttr;
using mlir::OpOperand;
using mlir::Value;

// The result of a gradient op for `operand`, if anything uses it.
Value WantedCotangent(OpOperand& operand) {
  mlir::Operation* op = operand.getOwner();
  auto is_float = [](Value value) { return ir::TypeOf(value).IsFloat(); };
  if (!mlir::isa<ir::AttentionGradOp>(op) || !is_float(operand.get())) {
    return nullptr;
  }
  const Value result = op->getResult(llvm::count_if(
      op->getOperands().take_front(operand.getOperandNumber()).drop_front(),
      is_float));
  return result.use_empty() ? Value() : result;
}

// The change of the scores, or the reweighting, with all that the op puts in
// it.
struct Stage {
  Stage(Frame& frame, mlir::Location location, mlir::Type element)
      : frame(frame),
        folder(frame, location, element),
        output(folder.input()) {}

  // Map gives ragged rows their masks as formulas, which must not be stored.
  Term Take(OpOperand& operand, bool is_ragged) {
    const Value steps = operand.getOwner()->getOperand(0);
    if (ShapeOf(operand.get()).size() < ShapeOf(steps).size()) {
      return folder.Bits(operand.get());
    }
    const Seen seen = frame.Of(operand.get());
    const Value cotangent = WantedCotangent(operand);
    if (is_ragged && !cotangent) {
      Folder trial(frame, operand.getOwner()->getLoc(),
                   output.type().getElement());
      trial.Fold(seen);
      if (trial.side_count() + folder.side_count() <= kMostSides) {
        return folder.Fold(seen);
      }
    }
    const Term side = folder.Side(seen);
    if (cotangent)
      wanted.push_back({static_cast<int>(folder.side_count()), cotangent});
    return side;
  }

  void Run(ArrayAttr program, llvm::MutableArrayRef<OpOperand> extras,
           bool is_ragged) {
    if (!program) return;
    ValueList inputs = {output};
    for (OpOperand& extra : extras) inputs.push_back(Take(extra, is_ragged));
    output = {output.emit(),
              formulas::RunProgram(output.emit(), program, inputs)[0]};
  }

  // Null if the stage does nothing.
  ArrayAttr Finish() {
    if (Value(output) == folder.input() && folder.side_count() == 0) {
      return nullptr;
    }
    folder.draft().SetOutputs(Value(output));
    return folder.draft().Encode();
  }

  Frame& frame;
  Folder folder;
  Term output;
  // The program's input for each operand whose cotangent is used, and that.
  llvm::SmallVector<std::pair<int, Value>> wanted;
};

// The operands and parameters of one kernel.attend.
struct Arguments {
  void AddStrided(Value value) {
    const StridedView view = StridedView::Trace(value);
    inputs.push_back(view.base);
    settings.push_back(view.offset);
    for (auto [dim, stride] : llvm::zip(view.shape, view.strides)) {
      settings.push_back(dim == 1 ? 0 : stride);
    }
  }

  ValueList inputs;
  ir::Shape settings;
};

template <typename Op>
class Lowering {
 public:
  explicit Lowering(Op op)
      : op_(op),
        emit_(op),
        weights_(formulas::WeightsShape(op.getQuery(), op.getKey())),
        frame_(weights_),
        change_(frame_, op.getLoc(), ir::TypeOf(op.getQuery()).getElement()),
        reweight_(frame_, op.getLoc(), ir::TypeOf(op.getQuery()).getElement()) {
    BuildStages();
  }

  kernel::AttendOp Forward() {
    const ir::TensorType query = ir::TypeOf(op_.getQuery());
    const int last = query.Rank() - 1;
    return Attend(/*backward=*/false, Begin(/*backward=*/false),
                  {query.WithDim(last, ShapeOf(op_.getValue()).back()),
                   query.WithDim(last, 2)});
  }

  void ReplaceGradient(Value cotangent) {
    const mlir::ValueRange forward = Forward().getResults();
    Arguments arguments = Begin(/*backward=*/true);
    const bool rounds = op_.getRoundsScores() || op_.getRoundsValues();
    arguments.inputs.append({forward[rounds ? 1 : 0], forward[1]});
    arguments.AddStrided(cotangent);
    mlir::ResultRange of_steps = op_->getResults().take_front(3);
    kernel::AttendOp backward = Attend(/*backward=*/true, std::move(arguments),
                                       llvm::to_vector(of_steps.getTypes()));
    of_steps.replaceAllUsesWith(backward.getResults().take_front(3));
    auto next = backward.getResults().begin() + 3;
    for (const Stage* stage : {&change_, &reweight_}) {
      for (auto [input, result] : stage->wanted) {
        result.replaceAllUsesWith(Term(emit_, *next++)
                                      .SumTo(ShapeOf(result))
                                      .Cast(ir::TypeOf(result).getElement()));
      }
    }
  }

 private:
  void BuildStages() {
    const bool is_ragged = !op_.getSplits().empty();
    const auto extras = op_->getOpOperands().take_back(op_.getExtras().size());
    const size_t first = formulas::ExtrasOf(op_.getChangeAttr());
    change_.Run(op_.getChangeAttr(), extras.take_front(first), is_ragged);
    for (OpOperand& bias : op_.getBiasMutable()) {
      change_.output = change_.output + change_.Take(bias, is_ragged);
    }
    for (OpOperand& allowed : op_.getAllowedMutable()) {
      change_.output =
          HideUnless(change_.Take(allowed, is_ragged), change_.output);
    }
    reweight_.Run(op_.getReweightAttr(), extras.drop_front(first), is_ragged);
    if (op_.getSeed()) {
      reweight_.output = formulas::Dropped(reweight_.output,
                                           reweight_.folder.Bits(op_.getSeed()),
                                           op_.getDropout().convertToDouble());
    }
    change_program_ = change_.Finish();
    reweight_program_ = reweight_.Finish();
    if (change_program_) {
      change_values_ = ValueProgram(op_.getLoc(), change_program_);
      if (change_.folder.side_count() > 0) {
        ceiling_ = CeilingOf(op_.getLoc(), change_program_);
      }
    }
  }

  // The settings, and the query, the key and the value.
  Arguments Begin(bool backward) {
    const llvm::ArrayRef<Size> dims = llvm::ArrayRef(weights_).take_back(3);
    const bool has_band = op_.getCausal() != ir::Causal::kNone;
    auto reach = [&](std::optional<uint64_t> keys, int64_t otherwise) {
      return !has_band
                 ? kUnbounded
                 : std::clamp(static_cast<int64_t>(keys.value_or(otherwise)),
                              -kUnbounded, kUnbounded);
    };
    auto count = [](size_t n) { return Size(static_cast<int64_t>(n)); };
    const size_t change_sides = change_.folder.side_count();
    Arguments arguments;
    arguments.settings = ir::SizesOf(
        backward, !op_.getSplits().empty(), count(weights_.size() - 3), dims[1],
        dims[2], dims[0], ShapeOf(op_.getKey()).end()[-2],
        ShapeOf(op_.getKey()).back(), ShapeOf(op_.getValue()).back(),
        std::bit_cast<int64_t>(op_.getScale().convertToDouble()),
        op_.getCausal() == ir::Causal::kEnd, reach(op_.getBehind(), kUnbounded),
        reach(op_.getAhead(), 0), op_.getNanIfBlind(), ceiling_.only_hides,
        count(change_sides),
        count(change_sides + reweight_.folder.side_count()));
    assert(arguments.settings.size() * sizeof(int64_t) ==
           sizeof(core::attention::Settings));
    llvm::append_range(arguments.settings,
                       llvm::ArrayRef(weights_).drop_back(3));
    arguments.AddStrided(op_.getQuery());
    arguments.AddStrided(op_.getKey());
    arguments.AddStrided(op_.getValue());
    return arguments;
  }

  void AddSides(const Stage& stage, bool backward, Arguments& arguments,
                llvm::SmallVector<mlir::Type>& results) {
    const auto* wanted = stage.wanted.begin();
    for (auto [index, side] :
         llvm::enumerate(stage.folder.PlaceSides(emit_, frame_.order()))) {
      SideKind kind =
          stage.folder.IsSeed(index) ? SideKind::kSeeds : SideKind::kConstant;
      if (backward && wanted != stage.wanted.end() &&
          wanted->first == static_cast<int>(index) + 1) {
        ++wanted;
        ir::Shape shape = weights_;
        kind = SideKind::kWholeCotangent;
        if (ShapeOf(side).back() == 1) {
          kind = SideKind::kCotangentSummedOverKeys;
          shape.back() = 1;
        } else if (ShapeOf(side).end()[-2] == 1) {
          kind = SideKind::kCotangentSummedOverQueries;
          shape.end()[-2] = 1;
        }
        results.push_back(ir::TypeOf(op_.getQuery()).WithShape(shape));
      }
      arguments.settings.push_back(static_cast<int64_t>(kind));
      if (kind != SideKind::kSeeds) {
        arguments.AddStrided(side);
        continue;
      }
      arguments.inputs.push_back(side);
      arguments.settings.append(weights_.size() + 1, 0);
    }
  }

  ArrayAttr Gradient(const Stage& stage, ArrayAttr program) {
    if (!program) return nullptr;
    return GradientProgram(
        op_.getLoc(), program,
        llvm::to_vector(llvm::make_first_range(stage.wanted)));
  }

  kernel::AttendOp Attend(bool backward, Arguments arguments,
                          llvm::SmallVector<mlir::Type> results) {
    llvm::append_range(arguments.inputs, op_.getSplits());
    AddSides(change_, backward, arguments, results);
    AddSides(reweight_, backward, arguments, results);
    // In the order of core::attention::BlockFunctions.
    std::array<mlir::Attribute, 5> programs = {
        change_values_, ceiling_.program,
        backward ? Gradient(change_, change_program_) : nullptr,
        reweight_program_ ? ValueProgram(op_.getLoc(), reweight_program_)
                          : nullptr,
        backward ? Gradient(reweight_, reweight_program_) : nullptr};
    for (mlir::Attribute& program : programs) {
      if (!program) program = emit_.getArrayAttr({});
    }
    const Size widths =
        ShapeOf(op_.getKey()).back() + ShapeOf(op_.getValue()).back();
    const Size cycles = Size::FloorDiv(
        ir::Product(weights_) * (widths + 16) * (backward ? 5 : 2), 32);
    return kernel::AttendOp::create(
        emit_, results, arguments.inputs, arguments.settings,
        emit_.getArrayAttr(programs), cycles, backward, op_.getRoundsScores(),
        op_.getRoundsValues());
  }

  Op op_;
  ir::Emitter emit_;
  const ir::Shape weights_;
  Frame frame_;
  Stage change_;
  Stage reweight_;
  ArrayAttr change_program_;
  ArrayAttr change_values_;
  ArrayAttr reweight_program_;
  Ceiling ceiling_ = {};
};

void Lower(mlir::Operation* op) {
  if (auto forward = mlir::dyn_cast<ir::AttentionOp>(op)) {
    forward.replaceAllUsesWith(Lowering(forward).Forward().getResult(0));
  } else if (auto backward = mlir::dyn_cast<ir::AttentionGradOp>(op)) {
    Lowering(backward).ReplaceGradient(backward.getCotangent());
  } else {
    return;
  }
  op->erase();
  core::routines::LinkAttention();
}

struct LowerAttentionPass : NamedPass<LowerAttentionPass> {
  static constexpr char kName[] = "lithe-lower-attention";
  static constexpr char kSummary[] = "Lowers attention to its routine";

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<kernel::KernelDialect>();
  }

  void runOnOperation() override { getOperation().walk(Lower); }
};

}  // namespace
}  // namespace lithe::attention

std::unique_ptr<mlir::Pass> lithe::CreateLowerAttentionPass() {
  return std::make_unique<attention::LowerAttentionPass>();
}
