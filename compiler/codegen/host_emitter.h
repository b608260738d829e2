// Emits the code that runs between kernels: sizes, control flow and calls of
// the runtime's services. Its parts are host_emitter.cc (values and services),
// host_buffers.cc (memory), host_ops.cc (other ops without regions) and
// host_control.cc (branches and loops).

#ifndef LITHE_COMPILER_CODEGEN_HOST_EMITTER_H_
#define LITHE_COMPILER_CODEGEN_HOST_EMITTER_H_

#include <cstddef>

#include "compiler/codegen/loop_builder.h"
#include "compiler/codegen/module_emitter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

// The place of a service in the runtime's table.
#define LITHE_SERVICE(name) offsetof(::lithe::core::Services, name)

namespace lithe::codegen {

class HostEmitter {
 public:
  // Emits a core::Entry with the function's name.
  static void EmitEntry(ModuleEmitter& module, mlir::func::FuncOp function);

 private:
  using Value = mlir::Value;

  struct Buffer {
    Value data;
    Value owner;
  };

  // Starts a function whose first parameter is the context.
  HostEmitter(ModuleEmitter& module, mlir::Location location,
              llvm::StringRef name, llvm::ArrayRef<mlir::Type> more_parameters);
  void EndFunction();

  // Sizes.
  Value SizeOf(const ir::Size& size);
  Values SizesOf(llvm::ArrayRef<ir::Size> sizes);
  Value BytesOf(ir::TensorType type);
  // Whether `dim` has a symbol to bind.
  bool Binds(const ir::Size& dim) const;
  void Bind(const ir::Size& dim, Value value);
  // Forgets afterwards what `emit` bound and evaluated.
  void InScope(llvm::function_ref<void()> emit);

  // Memory that lasts until the next op, for the arguments of a service.
  Value Reserve(size_t bytes);
  Value List(llvm::ArrayRef<Value> values);
  void StoreList(llvm::ArrayRef<Value> values, Value base, size_t offset);
  Value Address(llvm::StringRef symbol);
  Value Text(llvm::StringRef text);
  // Dims that are not bound yet are 0.
  void StoreType(mlir::Type type, Value view);
  Value ViewOf(Value value, Value view = {});
  Value ViewsOf(mlir::ValueRange values);
  Value ViewOfType(mlir::Type type);
  void DefineFromView(Value value, Value view);
  void DefineAlias(Value value, Value of);
  Value Message(llvm::StringRef text, llvm::ArrayRef<ir::Size> sizes,
                mlir::ValueRange shown);

  // Tells the profiler what the next service does for the current op.
  void SetSite(llvm::StringRef work);

  Value Call(size_t service, llvm::ArrayRef<Value> arguments,
             mlir::Type result = {});
  Value CallForPointer(size_t service, llvm::ArrayRef<Value> arguments);
  Value Data(Value value) const { return buffers_.at(value).data; }
  Value LoadScalar(Value value);
  void DefineOwned(Value value, Value block) {
    buffers_[value] = {block, block};
  }
  void DefineBorrowed(Value value, Value data) {
    buffers_[value] = {data, null_};
  }
  Value Allocate(Value value);

  void EmitOps(mlir::Block& block);
  void Emit(mlir::Operation* op);
  bool EmitBufferOp(mlir::Operation* op);
  bool EmitPlace(mlir::Operation* op);
  bool EmitEffect(mlir::Operation* op);
  bool EmitAlgorithm(mlir::Operation* op);
  void RunRoutine(llvm::StringRef name, mlir::ValueRange operands,
                  mlir::ValueRange results,
                  llvm::ArrayRef<mlir::Value> parameters);
  bool EmitArrayOp(mlir::Operation* op);
  void EmitAttend(kernel::AttendOp op);
  void EmitConstant(ir::ConstantOp op);
  void EmitWritable(kernel::WritableOp op);
  void EmitSettle(kernel::SettleOp op);
  Value VariableData(int64_t index);
  void EmitRequire(kernel::RequireOp op);
  struct KernelCall {
    Value function;
    Value arguments;
    Value scratch_bytes;
  };
  KernelCall CallOf(kernel::FusedOp op);
  // The ops after the commit, in host_updates.cc.
  void EmitUpdates(llvm::iterator_range<mlir::Block::iterator> ops);
  void EmitFused(kernel::FusedOp op);
  Value ProductOf(mlir::Type element, llvm::ArrayRef<ir::Size> dims);
  void StoreMatrices(Value data, mlir::Type element,
                     llvm::ArrayRef<ir::Size> layout, Value matrices);

  // A dim that a branch or loop passes along with its buffers.
  struct PassedDim {
    size_t value;
    int axis;
  };
  using PassedDims = llvm::SmallVector<PassedDim>;
  void FindPassedDims(mlir::TypeRange types, PassedDims& dims) const;
  Values Pass(mlir::ValueRange values, const PassedDims& dims);
  void Receive(mlir::ValueRange values, const PassedDims& dims,
               mlir::ValueRange passed);
  void EmitCond(ir::CondOp op);
  void EmitWhile(ir::WhileOp op);
  void EmitScan(ir::ScanOp op);
  void EmitLoop(ir::ScanOp op, Value trips);
  // Returns where the trip starts in what each segment divides.
  Values BindSegments(ir::ScanOp op, mlir::Value trip);
  void EmitTrip(ir::ScanOp op, Value trip);

  // Work for threads, in host_parallel.cc.
  void EmitLaunch(kernel::FusedOp op, Value function, Value arguments,
                  Value scratch_bytes);
  void EmitParallelTrips(ir::ScanOp op,
                         const scheduling::ParallelTrips& schedule);
  void EmitRowBlocks(ir::ScanOp op, const scheduling::RowBlocks& schedule);
  struct Closure {
    Value function;
    Value arguments;
  };
  // A function of its own that knows the scan's values and sizes, and takes
  // `indices` more parameters. `emit` writes its body.
  Closure Outline(
      ir::ScanOp op, size_t indices,
      llvm::function_ref<void(HostEmitter&, mlir::ValueRange indices)> emit);
  // In such a function: all trips, for rows `begin` to `end`.
  void EmitRowBlock(ir::ScanOp op, const ir::Size& rows, Value begin,
                    Value end);
  // Makes each operand and result of the scan start `count` rows later.
  void SkipRows(ir::ScanOp op, Value count);
  Value RowLength(ir::TensorType block);

  ModuleEmitter& module_;
  Builder builder_;
  mlir::Block* entry_;
  Value services_;
  Value null_;
  Value frame_;
  size_t frame_used_ = 0;
  size_t frame_size_ = 0;
  llvm::DenseMap<Value, Buffer> buffers_;
  // Symbols, and the expressions that have been evaluated, by their text.
  llvm::StringMap<Value> sizes_;
  std::vector<std::string> size_history_;
  // In a block of a loop's rows: their symbol, and how many all blocks have.
  llvm::StringRef rows_symbol_;
  Value all_rows_;
};

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_HOST_EMITTER_H_
