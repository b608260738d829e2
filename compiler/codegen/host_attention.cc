// The call of the attention routine, and the functions that it calls on blocks.

#include "compiler/codegen/elementwise.h"
#include "compiler/codegen/host_emitter.h"
#include "compiler/formulas/element_program.h"
#include "dialects/lithe/properties.h"
#include "llvm/ADT/StringExtras.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "runtime/attention/arguments.h"

namespace lithe::codegen {
namespace {

namespace LLVM = mlir::LLVM;
using core::attention::Block;
using mlir::Value;

int VectorBytes(core::CpuLevel level) {
  return level == core::CpuLevel::kX86V4   ? 64
         : level == core::CpuLevel::kX86V3 ? 32
                                           : 16;
}

// Emits a core::attention::BlockFunction.
class BlockEmitter {
 public:
  BlockEmitter(mlir::ArrayAttr program, mlir::Location loc,
               core::CpuLevel level)
      : draft_(loc, program),
        builder_(loc, loc.getContext()),
        elementwise_(builder_, level),
        lanes_(VectorBytes(level) / static_cast<int>(ElementBytes(
                                        formulas::ProgramInputs(program)[0]))) {
  }

  void Emit(mlir::ModuleOp module, const std::string& name) {
    mlir::Type integer = builder_.getI64Type();
    mlir::Block* entry = builder_.BeginFunction(
        module, name, {builder_.PointerType(), integer, integer});
    builder_.BeginBody(entry);
    const size_t count =
        draft_.block().getNumArguments() + draft_.outputs().size();
    for (size_t at = 0; at < count * sizeof(Block); at += sizeof(Block)) {
      auto field = [&](mlir::Type type, size_t offset) {
        return builder_.LoadField(type, entry->getArgument(0), at + offset);
      };
      blocks_.push_back({field(builder_.PointerType(), offsetof(Block, data)),
                         field(integer, offsetof(Block, row_stride)),
                         field(integer, offsetof(Block, vector_stride))});
    }
    Loop(entry->getArgument(2), [&](Value vector) {
      Loop(entry->getArgument(1), [&](Value row) { EmitVector(row, vector); });
    });
    LLVM::ReturnOp::create(builder_, mlir::ValueRange());
  }

 private:
  struct Fields {
    Value data;
    Value row_stride;
    Value vector_stride;
  };

  void Loop(Value count, llvm::function_ref<void(Value)> body) {
    builder_.For(builder_.Int(0), count, 1, {},
                 [&](Value index, const Values&) {
                   body(index);
                   return Values();
                 });
  }

  void EmitVector(Value row, Value vector) {
    const Fields* block = blocks_.begin();
    auto next_address = [&] {
      const Fields& it = *block++;
      const Value across = builder_.Mul(vector, it.vector_stride);
      return builder_.ElementAddress(
          it.data, builder_.getI8Type(),
          builder_.Add(across, builder_.Mul(row, it.row_stride)));
    };
    llvm::DenseMap<Value, Value> vectors;
    for (Value input : draft_.block().getArguments()) {
      vectors[input] = Load(next_address(), ir::TypeOf(input).getElement());
    }
    for (mlir::Operation& op : draft_.block().without_terminator()) {
      auto fill = mlir::dyn_cast<ir::FillOp>(op);
      const Values operands = llvm::map_to_vector(
          op.getOperands(), [&](Value it) { return vectors.at(it); });
      vectors[op.getResult(0)] =
          fill ? builder_.Constant(fill.getValue(), lanes_)
               : elementwise_.Emit(&op, operands);
    }
    for (Value output : draft_.outputs()) {
      LLVM::StoreOp::create(builder_, vectors.at(output), next_address(),
                            kAlignment);
    }
  }

  Value Load(Value address, mlir::Type element) {
    const mlir::Type stored =
        element.isInteger(1) ? builder_.getI32Type() : element;
    const Value loaded = LLVM::LoadOp::create(
        builder_, builder_.TypeWithLanes(stored, lanes_), address, kAlignment);
    if (stored == element) return loaded;
    return LLVM::ICmpOp::create(
        builder_, LLVM::ICmpPredicate::ne, loaded,
        builder_.Constant(builder_.getI32IntegerAttr(0), lanes_));
  }

  static constexpr uint32_t kAlignment = 4;

  formulas::ProgramDraft draft_;
  LoopBuilder builder_;
  ElementwiseEmitter elementwise_;
  int lanes_;
  llvm::SmallVector<Fields> blocks_;
};

}  // namespace

const std::string& ModuleEmitter::BlockFunction(mlir::ArrayAttr program,
                                                mlir::Location loc) {
  std::string& name = block_functions_[program];
  if (name.empty()) {
    name = UniqueName("attention_block");
    BlockEmitter(program, loc, level_).Emit(module_, name);
    module_.getBody()->back().setAttr(kKernelAttribute,
                                      mlir::UnitAttr::get(loc.getContext()));
  }
  return name;
}

void HostEmitter::EmitAttend(kernel::AttendOp op) {
  const bool rounds = op.getRoundsScores() || op.getRoundsValues();
  Values parameters;
  if (rounds) {
    parameters =
        SizesOf(ir::SizesOf(op.getRoundsScores(), op.getRoundsValues()));
  }
  for (auto program : op.getPrograms().getAsRange<mlir::ArrayAttr>()) {
    parameters.push_back(
        program.empty() ? null_
                        : Address(module_.BlockFunction(program, op.getLoc())));
  }
  parameters.append(SizesOf(op.getSettings()));
  for (Value result : op.getResults()) Allocate(result);
  const auto dims = llvm::map_range(ir::ShapeOf(op.getResult(0)),
                                    std::mem_fn(&ir::Size::ToString));
  SetSite((op.getBackward() ? "attention_grad [" : "attention [") +
          llvm::join(dims, ", ") + "]");
  RunRoutine(rounds ? llvm::StringRef("rounded_attention") : op.RoutineName(),
             op.getInputs(), op.getResults(), parameters);
}

}  // namespace lithe::codegen
