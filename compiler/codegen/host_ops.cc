// Host code for the ops that have no control flow.

#include "compiler/codegen/cases.h"
#include "compiler/codegen/host_emitter.h"
#include "dialects/lithe/custom_names.h"
#include "llvm/ADT/StringExtras.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "runtime/contract/product_hints.h"
#include "runtime/routines/optional.h"

namespace lithe::codegen {

namespace LLVM = mlir::LLVM;
using core::Matrices;
using core::Product;
using core::ProductWithStreams;
using ir::Size;
using mlir::Operation;
using mlir::Value;

namespace {

// Such as "product_add_max [n, 64, 3]".
std::string Describe(kernel::FusedOp op) {
  auto list = [](llvm::ArrayRef<Size> sizes) {
    return " [" +
           llvm::join(llvm::map_range(sizes, std::mem_fn(&Size::ToString)),
                      ", ") +
           "]";
  };
  auto product = op.Find<kernel::ProductOp>();
  return KernelSummary(op) + list(product
                                      ? product.getDims()
                                      : ir::ShapeOf(op.getResults().back()));
}

// The inputs and results of a product's epilogue that are as large as the
// product, which the runtime requests while it multiplies.
llvm::SmallVector<Value> StreamsOf(kernel::FusedOp op,
                                   kernel::ProductOp product) {
  constexpr int64_t kMinElements = 16 << 10;
  const ir::TensorType type = ir::TypeOf(product);
  const Size count = type.Count();
  llvm::SmallVector<Value> streams;
  if (count.IsStatic() && count.constant() < kMinElements) return streams;
  const auto add = [&](Value value) {
    const auto other = mlir::dyn_cast<ir::TensorType>(value.getType());
    if (other && other.getElement() == type.getElement() &&
        other.Count() == count && streams.size() < core::kMaxStreams) {
      streams.push_back(value);
    }
  };
  for (auto [input, argument] :
       llvm::zip(op.getInputs(), op.getBody().getArguments())) {
    if (llvm::any_of(argument.getUsers(),
                     [&](Operation* user) { return user != product; })) {
      add(input);
    }
  }
  llvm::for_each(op.getResults().drop_back(), add);
  return streams;
}

// If the kernel only transposes a stack of matrices, their count, rows and
// columns. The runtime does that in registers, where a kernel would gather.
std::optional<ir::Shape> PlainTransposeDims(kernel::FusedOp op) {
  auto transposes = op.getBody().getOps<ir::TransposeOp>();
  if (op.getNumResults() != 1 || !llvm::hasSingleElement(transposes) ||
      op.getOverwritable().front() ||
      !llvm::all_of(op.getBody().front().without_terminator(),
                    llvm::IsaPred<ir::TransposeOp, ir::ReshapeOp>)) {
    return std::nullopt;
  }
  ir::TransposeOp transpose = *transposes.begin();
  if (ElementBytes(transpose.getType().getElement()) < 4) return std::nullopt;
  llvm::ArrayRef<int64_t> order = transpose.getPermutation();
  auto expected = llvm::to_vector(llvm::seq<int64_t>(std::ssize(order)));
  const int64_t first = llvm::mismatch(order, expected).first - order.begin();
  if (first == std::ssize(order)) return std::nullopt;
  const int64_t middle = order[first];
  std::rotate(expected.begin() + first, expected.begin() + middle,
              expected.end());
  if (!llvm::equal(order, expected)) return std::nullopt;
  llvm::ArrayRef<Size> shape = ir::ShapeOf(transpose.getInput());
  return ir::Shape{ir::Product(shape.take_front(first)),
                   ir::Product(shape.slice(first, middle - first)),
                   ir::Product(shape.drop_front(middle))};
}

// The bits of runtime/contract/product_hints.h that say what to round.
int64_t RoundingOf(kernel::ProductOp product) {
  if (!product.getRounds()) return 0;
  auto bit = [](Value operand, bool is_rounded, int64_t rounded,
                int64_t narrow) {
    if (ir::TypeOf(operand).getElement().isBF16()) return narrow;
    return is_rounded ? rounded : 0;
  };
  return core::kRounds |
         bit(product.getLhs(), product.getLhsIsRounded(), core::kRoundedA,
             core::kNarrowA) |
         bit(product.getRhs(), product.getRhsIsRounded(), core::kRoundedB,
             core::kNarrowB);
}

LLVM::ICmpPredicate Negation(ir::Predicate predicate) {
  using enum LLVM::ICmpPredicate;
  constexpr LLVM::ICmpPredicate kNegations[] = {ne, eq, sge, sgt, sle, slt};
  return kNegations[static_cast<int>(predicate)];
}

}  // namespace

void HostEmitter::Emit(Operation* op) {
  frame_used_ = 0;
  builder_.setLoc(op->getLoc());
  bool emitted = Cases(op)
                     .On([&](kernel::FusedOp it) { EmitFused(it); })
                     .On([&](ir::CondOp it) { EmitCond(it); })
                     .On([&](ir::WhileOp it) { EmitWhile(it); })
                     .On([&](ir::ScanOp it) { EmitScan(it); })
                     .Matched() ||
                 EmitBufferOp(op) || EmitPlace(op) || EmitEffect(op) ||
                 EmitAlgorithm(op) || EmitArrayOp(op);
  if (!emitted) llvm_unreachable("the codegen pass refuses other ops");
}

void HostEmitter::EmitRequire(kernel::RequireOp op) {
  Value fails = LLVM::ICmpOp::create(builder_, Negation(op.getPredicate()),
                                     SizeOf(op.getLhs()), SizeOf(op.getRhs()));
  auto branch =
      mlir::scf::IfOp::create(builder_, fails, /*withElseRegion=*/false);
  InScope([&] {
    builder_.setInsertionPointToStart(branch.thenBlock());
    Call(LITHE_SERVICE(fail), {Message(op.getMessage(), op.getSizes(), {})});
  });
}

bool HostEmitter::EmitEffect(Operation* op) {
  return Cases(op)
      .On([&](kernel::RequireOp it) { EmitRequire(it); })
      .On([&](ir::CheckOp it) {
        Call(LITHE_SERVICE(check),
             {Data(it.getOk()), SizeOf(it.getOk().getType().Count()),
              Message(it.getMessage(), it.getSizes(), it.getShown())});
        DefineAlias(it, it.getInput());
      })
      .On([&](ir::PrintOp it) {
        Call(LITHE_SERVICE(print),
             {Message(it.getMessage(), it.getSizes(), it.getShown())});
      })
      .On([&](ir::AllReduceOp it) {
        Values outputs = llvm::map_to_vector(
            it.getResults(), [&](Value result) { return Allocate(result); });
        SetSite("all_reduce");
        Call(LITHE_SERVICE(all_reduce),
             {SizeOf(std::ssize(outputs)), ViewsOf(it.getInputs()),
              List(outputs)});
      })
      .On([&](kernel::CommitOp) { Call(LITHE_SERVICE(begin_commit), {}); })
      .Matched();
}

void HostEmitter::RunRoutine(llvm::StringRef name, mlir::ValueRange operands,
                             mlir::ValueRange results,
                             llvm::ArrayRef<Value> parameters) {
  if (core::routines::IsOptional(name)) {
    module_.Declare(core::routines::kOptionalSymbolPrefix + name.str());
  }
  Call(LITHE_SERVICE(run_routine),
       {Text(name), List({SizeOf(std::ssize(operands)), ViewsOf(operands),
                          ViewsOf(results), List(parameters),
                          SizeOf(static_cast<int64_t>(module_.level()))})});
}

bool HostEmitter::EmitAlgorithm(Operation* op) {
  if (auto attend = mlir::dyn_cast<kernel::AttendOp>(op)) {
    EmitAttend(attend);
    return true;
  }
  auto rows = [&](Value splits) {
    return SizeOf(ir::ShapeOf(splits).front() - 1);
  };
  auto run_routine = [&](llvm::StringRef name, llvm::StringRef site,
                         llvm::ArrayRef<Value> parameters) {
    for (Value result : op->getResults()) Allocate(result);
    SetSite(site);
    RunRoutine(name, op->getOperands(), op->getResults(), parameters);
  };
  return Cases(op)
      .On([&](ir::Routine it) {
        run_routine(it.RoutineName(), it.RoutineName(),
                    SizesOf(it.Parameters()));
      })
      .On([&](ir::CustomCallOp it) {
        const std::string symbol =
            (ir::kCustomSymbolPrefix + it.getCallee()).str();
        module_.Declare(symbol);
        run_routine("custom_call", it.getCallee(),
                    {SizeOf(it.getNumResults()), Text(it.getWhere()),
                     Text(it.getCallee()), Address(symbol),
                     Text(it.getNote().value_or("")),
                     SizeOf(static_cast<int64_t>(it.getHidden().value_or(0)))});
      })
      .On([&](ir::ArgsortOp it) {
        Call(LITHE_SERVICE(argsort), {ViewOf(it.getInput()), Allocate(it)});
      })
      .On([&](ir::RowIdsOp it) {
        Call(LITHE_SERVICE(row_ids),
             {Data(it.getSplits()), rows(it.getSplits()), Allocate(it)});
      })
      .On([&](ir::PackRowsOp it) {
        Value steps = ViewOfType(it.getStepSplits().getType());
        Call(LITHE_SERVICE(pack_rows),
             {Data(it.getSplits()), rows(it.getSplits()), steps,
              Allocate(it.getRowOrder()), Allocate(it.getRowPlace()),
              Allocate(it.getTokenOrder()), Allocate(it.getTokenPlace())});
        DefineFromView(it.getStepSplits(), steps);
      })
      .On([&](kernel::DistinctRowsOp it) {
        Value count = Call(LITHE_SERVICE(distinct_rows),
                           {ViewOf(it.getIndices()), Allocate(it.getRows()),
                            Allocate(it.getPlaces())},
                           builder_.getI64Type());
        builder_.StoreField(count, Allocate(it.getCount()), 0);
      })
      .On([&](kernel::PackOp it) {
        llvm::ArrayRef<Size> shape = ir::ShapeOf(it);
        mlir::Type element = it.getType().getElement();
        Value product = ProductOf(element, {0, shape[1], shape[0]});
        StoreMatrices(Data(it.getInput()), element, it.getLayout(),
                      builder_.FieldAddress(product, offsetof(Product, b)));
        builder_.StoreField(SizeOf(it.getRounds() ? core::kRounds : 0), product,
                            offsetof(Product, b_is_packed));
        SetSite("pack");
        DefineOwned(it, CallForPointer(LITHE_SERVICE(pack), {product}));
      })
      .Matched();
}

bool HostEmitter::EmitArrayOp(Operation* op) {
  auto make = [&](size_t service, llvm::ArrayRef<Value> arguments) {
    DefineOwned(op->getResult(0), CallForPointer(service, arguments));
  };
  auto concat = [&](Value array, llvm::StringRef where) {
    Values views =
        llvm::map_to_vector(op->getResultTypes(),
                            [&](mlir::Type type) { return ViewOfType(type); });
    Call(LITHE_SERVICE(array_concat), {Data(array), Text(where), views[0],
                                       views.size() > 1 ? views[1] : null_});
    for (auto [result, view] : llvm::zip(op->getResults(), views)) {
      DefineFromView(result, view);
    }
  };
  return Cases(op)
      .On([&](ir::ArrayCreateOp it) {
        make(LITHE_SERVICE(array_create), {LoadScalar(it.getLength())});
      })
      .On([&](ir::ArraySizeOp it) {
        Value size = Call(LITHE_SERVICE(array_size), {Data(it.getArray())},
                          builder_.getI64Type());
        builder_.StoreField(size, Allocate(it), 0);
      })
      .On([&](ir::ArrayWriteOp it) {
        make(LITHE_SERVICE(array_write),
             {Data(it.getArray()), LoadScalar(it.getIndex()),
              ViewOf(it.getValue())});
      })
      .On([&](ir::ArrayEraseOp it) {
        make(LITHE_SERVICE(array_erase),
             {Data(it.getArray()), LoadScalar(it.getIndex())});
      })
      .On([&](ir::ArrayReadOp it) {
        Value view = ViewOfType(it.getType());
        Call(LITHE_SERVICE(array_read),
             {Data(it.getArray()), LoadScalar(it.getIndex()),
              it.getWhere() ? Text(*it.getWhere()) : null_, view});
        DefineFromView(it, view);
      })
      .On([&](ir::ArrayAddOp it) {
        make(LITHE_SERVICE(array_add), {Data(it.getLhs()), Data(it.getRhs())});
      })
      .On([&](ir::ArrayFillOp it) {
        make(LITHE_SERVICE(array_fill),
             {Data(it.getArray()), Data(it.getLike())});
      })
      .On([&](ir::ArrayStackOp it) { concat(it.getArray(), it.getWhere()); })
      .On([&](ir::ArrayConcatOp it) { concat(it.getArray(), it.getWhere()); })
      .On([&](ir::ArrayUnstackOp it) {
        make(LITHE_SERVICE(array_split),
             {ViewOf(it.getInput()), null_,
              SizeOf(ir::ShapeOf(it.getInput())[0])});
      })
      .On([&](ir::ArraySplitOp it) {
        make(LITHE_SERVICE(array_split),
             {ViewOf(it.getValues()), Data(it.getSplits()),
              SizeOf(ir::ShapeOf(it.getSplits())[0] - 1)});
      })
      .On([&](kernel::ArrayResultOp it) {
        Call(LITHE_SERVICE(set_array_result),
             {SizeOf(it.getIndex()), Data(it.getArray())});
      })
      .Matched();
}

Value HostEmitter::ProductOf(mlir::Type element, llvm::ArrayRef<Size> dims) {
  Value product = Reserve(sizeof(ProductWithStreams));
  auto set = [&](size_t offset, const Size& value) {
    builder_.StoreField(SizeOf(value), product, offset);
  };
  llvm::ArrayRef<Size> batch = dims.drop_back(3);
  set(offsetof(Product, level), static_cast<int64_t>(module_.level()));
  set(offsetof(Product, element), static_cast<int64_t>(ElementOf(element)));
  set(offsetof(Product, m), dims[batch.size()]);
  set(offsetof(Product, n), dims[batch.size() + 1]);
  set(offsetof(Product, k), dims[batch.size() + 2]);
  set(offsetof(Product, batch_rank), static_cast<int64_t>(batch.size()));
  StoreList(SizesOf(batch), product, offsetof(Product, batch_dims));
  return product;
}

void HostEmitter::StoreMatrices(Value data, mlir::Type element,
                                llvm::ArrayRef<Size> layout, Value matrices) {
  if (layout.front() != 0) {
    data = builder_.ElementAddress(data, element, SizeOf(layout.front()));
  }
  builder_.StoreField(data, matrices, offsetof(Matrices, data));
  StoreList(SizesOf(layout.take_back(2)), matrices,
            offsetof(Matrices, row_stride));
  StoreList(SizesOf(layout.drop_front().drop_back(2)), matrices,
            offsetof(Matrices, batch_strides));
}

HostEmitter::KernelCall HostEmitter::CallOf(kernel::FusedOp op) {
  CanonicalKernel kernel = Canonicalize(op);
  const EmittedKernel& emitted = module_.Kernel(kernel);
  Values values =
      llvm::map_to_vector(kernel.buffers, [&](Value it) { return Data(it); });
  values.append(SizesOf(kernel.sizes));
  const Size scratch_bytes =
      emitted.scratch_bytes.Substitute([&](llvm::StringRef name) {
        return std::optional(kernel.sizes[SizeIndex(name)]);
      });
  return {Address(emitted.function), List(values), SizeOf(scratch_bytes)};
}

void HostEmitter::EmitFused(kernel::FusedOp op) {
  for (auto [result, buffer] : llvm::zip(op.getResults(), op.getBuffers())) {
    DefineAlias(result, buffer);
  }
  auto product = op.Find<kernel::ProductOp>();
  SetSite(Describe(op));
  if (std::optional<ir::Shape> dims = PlainTransposeDims(op)) {
    Call(LITHE_SERVICE(transpose),
         {SizeOf(static_cast<int64_t>(module_.level())),
          SizeOf(ElementBytes(ir::TypeOf(op.getResult(0)).getElement())),
          List(SizesOf(*dims)), Data(op.getInputs().front()),
          Data(op.getResult(0))});
    return;
  }
  Value function = null_;
  Value arguments = null_;
  if (!product || op.getNumResults() > 1) {
    const KernelCall call = CallOf(op);
    function = call.function;
    arguments = call.arguments;
    if (!product) {
      return EmitLaunch(op, function, arguments, call.scratch_bytes);
    }
  }
  if (product.getRoutine()) {
    llvm::SmallVector<Value> operands;
    for (Value argument : product->getOperands()) {
      operands.push_back(
          op.getInputs()[mlir::cast<mlir::BlockArgument>(argument)
                             .getArgNumber()]);
    }
    Values parameters = {function, arguments};
    for (llvm::ArrayRef<Size> sizes :
         {product.getLhsLayout(), product.getRhsLayout(),
          product.getResultLayout(), *product.getParameters()}) {
      parameters.append(SizesOf(sizes));
    }
    return RunRoutine(*product.getRoutine(), operands, op.getResults().back(),
                      parameters);
  }
  Value call = ProductOf(product.getType().getElement(), product.getDims());
  auto operand = [&](Value argument) {
    return op
        .getInputs()[mlir::cast<mlir::BlockArgument>(argument).getArgNumber()];
  };
  auto store = [&](Value tensor, llvm::ArrayRef<Size> layout, size_t offset) {
    StoreMatrices(Data(tensor), ir::TypeOf(tensor).getElement(), layout,
                  builder_.FieldAddress(call, offset));
  };
  store(operand(product.getLhs()), product.getLhsLayout(),
        offsetof(Product, a));
  store(operand(product.getRhs()), product.getRhsLayout(),
        offsetof(Product, b));
  store(op.getResults().back(), product.getResultLayout(),
        offsetof(Product, c));
  int64_t flags = RoundingOf(product);
  if (product.getPacked()) flags |= core::kPackedB;
  if (!product.getDims().back().IsStatic()) flags |= core::kUnknownDepth;
  if (const auto streams = StreamsOf(op, product); !streams.empty()) {
    flags |= core::kHasStreams;
    builder_.StoreField(SizeOf(std::ssize(streams)), call,
                        offsetof(ProductWithStreams, count));
    StoreList(llvm::map_to_vector(streams, [&](Value it) { return Data(it); }),
              call, offsetof(ProductWithStreams, streams));
  }
  builder_.StoreField(SizeOf(flags), call, offsetof(Product, b_is_packed));
  builder_.StoreField(function, call, offsetof(Product, epilogue));
  builder_.StoreField(arguments, call, offsetof(Product, epilogue_arguments));
  Call(LITHE_SERVICE(multiply), {call});
}

}  // namespace lithe::codegen
