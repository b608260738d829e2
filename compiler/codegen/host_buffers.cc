// Host code for the ops that get, name, fill and give up memory.

#include "compiler/codegen/cases.h"
#include "compiler/codegen/host_emitter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace lithe::codegen {

using mlir::Operation;
using mlir::Value;

void HostEmitter::EmitConstant(ir::ConstantOp op) {
  auto elements = mlir::cast<mlir::DenseElementsAttr>(op.getValue());
  std::string bytes;
  llvm::ArrayRef<char> raw = elements.getRawData();
  if (elements.getElementType().isInteger(1)) {
    for (bool element : elements.getValues<bool>())
      bytes += element ? '\1' : '\0';
  } else if (elements.isSplat()) {
    for (int64_t i = 0; i < elements.size(); ++i)
      bytes.append(raw.begin(), raw.end());
  } else if (!raw.empty()) {
    return DefineBorrowed(op,
                          Address(module_.Constant({raw.data(), raw.size()})));
  }
  if (bytes.empty()) bytes.push_back(0);
  DefineBorrowed(op, Address(module_.Constant(bytes)));
}

void HostEmitter::EmitWritable(kernel::WritableOp op) {
  Value view = ViewOf(op.getInput());
  if (op.getStarts()) {
    Call(LITHE_SERVICE(make_slice_writable),
         {view, List(SizesOf(*op.getStarts())), List(SizesOf(*op.getDims()))});
  } else {
    Call(LITHE_SERVICE(make_rows_writable),
         {view, op.getRows() ? ViewOf(op.getRows()) : null_});
  }
  DefineFromView(op, view);
}

bool HostEmitter::EmitBufferOp(Operation* op) {
  auto owner = [&](Value value) { return buffers_.at(value).owner; };
  return Cases(op)
      .On([&](ir::ConstantOp it) { EmitConstant(it); })
      .On([&](kernel::AllocateOp it) { Allocate(it); })
      .On([&](kernel::ReuseOp it) { DefineAlias(it, it.getInput()); })
      .On([&](kernel::ContentsOp it) { DefineAlias(it, it.getBuffer()); })
      .On([&](kernel::WritableOp it) { EmitWritable(it); })
      .On([&](kernel::RetainOp it) {
        if (owner(it.getInput()) != null_) {
          Call(LITHE_SERVICE(retain), {owner(it.getInput())});
        }
        DefineAlias(it, it.getInput());
      })
      .On([&](kernel::ReleaseOp it) {
        Call(LITHE_SERVICE(release), {owner(it.getBuffer())});
      })
      .On([&](kernel::ViewOp it) {
        Buffer view = buffers_.at(it.getInput());
        if (it.getOffset() != 0) {
          view.data = builder_.ElementAddress(
              view.data, it.getType().getElement(), SizeOf(it.getOffset()));
        }
        buffers_[it] = view;
      })
      .On([&](ir::BarrierOp it) {
        for (auto [result, input] :
             llvm::zip(it.getResults(), it.getInputs())) {
          DefineAlias(result, input);
        }
      })
      .On([&](kernel::CopyOp it) {
        ir::TensorType type = kernel::TensorOf(it.getTo());
        if (type.Count() == 0) return;
        Call(LITHE_SERVICE(copy),
             {Data(it.getTo()), Data(it.getFrom()), BytesOf(type)});
      })
      .On([&](kernel::CopyToSliceOp it) {
        Call(LITHE_SERVICE(copy_to_slice),
             {ViewOf(it.getFrom()), ViewOf(it.getTo()),
              List(SizesOf(it.getStarts()))});
      })
      .On([&](ir::BindSizeOp it) {
        Bind(ir::ShapeOf(it).front(), LoadScalar(it.getInput()));
        DefineBorrowed(it, null_);
      })
      .Matched();
}

Value HostEmitter::VariableData(int64_t index) {
  mlir::Type pointer = builder_.PointerType();
  Value table = builder_.LoadField(pointer, entry_->getArgument(0),
                                   offsetof(core::Context, variables));
  return builder_.LoadField(pointer, table, index * sizeof(void*));
}

void HostEmitter::EmitSettle(kernel::SettleOp op) {
  Value moved = mlir::LLVM::ICmpOp::create(
      builder_, mlir::LLVM::ICmpPredicate::ne, Data(op.getValue()),
      VariableData(op.getIndex()));
  auto branch =
      mlir::scf::IfOp::create(builder_, moved, /*withElseRegion=*/false);
  InScope([&] {
    builder_.setInsertionPointToStart(branch.thenBlock());
    Value staged =
        CallForPointer(LITHE_SERVICE(stage_variable), {SizeOf(op.getIndex())});
    Call(LITHE_SERVICE(copy),
         {staged, Data(op.getValue()), BytesOf(op.getValue().getType())});
  });
}

bool HostEmitter::EmitPlace(Operation* op) {
  return Cases(op)
      .On([&](kernel::ResultOp it) {
        ir::TensorType type = kernel::TensorOf(it);
        DefineBorrowed(
            it, CallForPointer(LITHE_SERVICE(allocate_result),
                               {SizeOf(it.getIndex()), SizeOf(type.Rank()),
                                List(SizesOf(type.getShape()))}));
      })
      .On([&](kernel::StagedOp it) {
        DefineBorrowed(it, CallForPointer(LITHE_SERVICE(stage_variable),
                                          {SizeOf(it.getIndex())}));
      })
      // The trip has defined it.
      .On([](kernel::OutputBlockOp) {})
      .On([&](ir::ReadVariableOp it) {
        DefineBorrowed(it, VariableData(it.getVariable()));
      })
      .On([&](kernel::VariableOp it) {
        DefineBorrowed(it, VariableData(it.getIndex()));
      })
      .On([&](kernel::LendOp it) {
        Value data = VariableData(it.getIndex());
        Value owner =
            CallForPointer(LITHE_SERVICE(lend), {data, BytesOf(it.getType())});
        buffers_[it] = {data, owner};
      })
      .On([&](kernel::SettleOp it) { EmitSettle(it); })
      .Matched();
}

}  // namespace lithe::codegen
