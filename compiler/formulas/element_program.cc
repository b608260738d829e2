// A program is [input types, step...], and a step is [name, attributes, operand
// numbers, result types, program of a region...]. Values are numbered in order,
// and the last step is the yield.

#include "compiler/formulas/element_program.h"

#include "compiler/transforms/regions.h"

namespace lithe::formulas {
namespace {

using internal::ValueList;
using mlir::ArrayAttr;
using mlir::Attribute;
using mlir::cast;
using mlir::Value;

ArrayAttr ElementsOf(mlir::Builder& builder, mlir::ValueRange values) {
  return builder.getTypeArrayAttr(llvm::map_to_vector(
      values, [](Value value) { return ir::TypeOf(value).getElement(); }));
}

ArrayAttr EncodeBlock(mlir::Builder& builder, mlir::Block& block,
                      llvm::DenseMap<Value, int32_t>& numbers) {
  auto number = [&](mlir::ValueRange values) {
    for (Value value : values) numbers.try_emplace(value, numbers.size());
  };
  number(block.getArguments());
  llvm::SmallVector<Attribute> program = {
      ElementsOf(builder, block.getArguments())};
  for (mlir::Operation& op : block) {
    llvm::SmallVector<Attribute> step = {
        op.getName().getIdentifier(), op.getAttrDictionary(),
        builder.getDenseI32ArrayAttr(llvm::map_to_vector(
            op.getOperands(), [&](Value value) { return numbers.at(value); })),
        ElementsOf(builder, op.getResults())};
    for (mlir::Region& region : op.getRegions()) {
      step.push_back(EncodeBlock(builder, region.front(), numbers));
    }
    number(op.getResults());
    program.push_back(builder.getArrayAttr(step));
  }
  return builder.getArrayAttr(program);
}

llvm::SmallVector<mlir::Type> TypesIn(Attribute types) {
  return llvm::to_vector(
      cast<ArrayAttr>(types).getAsValueRange<mlir::TypeAttr>());
}

// Returns the yield. `values` has all that came before, and the inputs.
mlir::Operation* EmitSteps(ir::Emitter& emit, ArrayAttr program,
                           ValueList& values) {
  const ir::TensorType like = ir::TypeOf(values.front());
  mlir::Operation* op = nullptr;
  for (Attribute attribute : program.getValue().drop_front()) {
    const llvm::ArrayRef<Attribute> step =
        cast<ArrayAttr>(attribute).getValue();
    mlir::OperationState state(emit.getLoc(), cast<mlir::StringAttr>(step[0]));
    state.addAttributes(cast<mlir::DictionaryAttr>(step[1]).getValue());
    for (int32_t index : cast<mlir::DenseI32ArrayAttr>(step[2]).asArrayRef()) {
      state.addOperands(values[index]);
    }
    for (mlir::Type element : TypesIn(step[3])) {
      state.addTypes(like.WithElement(element));
    }
    for (Attribute nested : step.drop_front(4)) {
      mlir::OpBuilder::InsertionGuard guard(emit);
      mlir::Block& block = state.addRegion()->emplaceBlock();
      emit.setInsertionPointToEnd(&block);
      for (mlir::Type element : ProgramInputs(cast<ArrayAttr>(nested))) {
        values.push_back(
            block.addArgument(like.WithElement(element), emit.getLoc()));
      }
      EmitSteps(emit, cast<ArrayAttr>(nested), values);
    }
    op = emit.insert(mlir::Operation::create(state));
    llvm::append_range(values, op->getResults());
  }
  return op;
}

}  // namespace

llvm::SmallVector<mlir::Type> ProgramInputs(ArrayAttr program) {
  return TypesIn(program[0]);
}

ValueList RunProgram(ir::Emitter& emit, ArrayAttr program,
                     mlir::ValueRange inputs) {
  ValueList values(inputs);
  mlir::Operation* yield = EmitSteps(emit, program, values);
  ValueList outputs(yield->getOperands());
  yield->erase();
  return outputs;
}

ProgramDraft::ProgramDraft(mlir::Location location)
    : emit_(location, location.getContext()),
      function_(mlir::func::FuncOp::create(location, "program",
                                           emit_.getFunctionType({}, {}))) {
  emit_.setInsertionPointToEnd(function_->addEntryBlock());
}

ProgramDraft::ProgramDraft(mlir::Location location, ArrayAttr program)
    : ProgramDraft(location) {
  for (mlir::Type element : ProgramInputs(program)) AddInput(element);
  SetOutputs(RunProgram(emit_, program, block().getArguments()));
}

Value ProgramDraft::AddInput(mlir::Type element) {
  return block().addArgument(ir::TensorType::get({}, element), emit_.getLoc());
}

void ProgramDraft::SetOutputs(mlir::ValueRange values) {
  ir::YieldOp::create(emit_, values);
}

ArrayAttr ProgramDraft::Encode() {
  EraseDeadOps(block(), [](llvm::StringRef) { return true; });
  llvm::DenseMap<Value, int32_t> numbers;
  return EncodeBlock(emit_, block(), numbers);
}

}  // namespace lithe::formulas
