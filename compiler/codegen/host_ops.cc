// Host code for the ops that have no control flow.

#include "compiler/codegen/host_emitter.h"
#include "llvm/ADT/StringExtras.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace lithe::codegen {

namespace LLVM = mlir::LLVM;
using core::Matrices;
using core::Product;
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

// A type switch that says whether a case matched.
class Cases {
 public:
  explicit Cases(Operation* op) : op_(op) {}

  template <typename Emit>
  Cases& On(Emit emit) {
    using Op = typename llvm::function_traits<Emit>::template arg_t<0>;
    if (auto op = mlir::dyn_cast<Op>(op_)) {
      emit(op);
      matched_ = true;
    }
    return *this;
  }
  bool Matched() const { return matched_; }

 private:
  Operation* op_;
  bool matched_ = false;
};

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
                 EmitBufferOp(op) || EmitEffect(op) || EmitAlgorithm(op) ||
                 EmitArrayOp(op);
  if (!emitted) llvm_unreachable("the codegen pass refuses other ops");
}

void HostEmitter::EmitConstant(ir::ConstantOp op) {
  auto elements = mlir::cast<mlir::DenseElementsAttr>(op.getValue());
  std::string bytes;
  llvm::ArrayRef<char> raw = elements.getRawData();
  if (elements.getElementType().isInteger(1)) {
    for (bool element : elements.getValues<bool>())
      bytes += element ? '\1' : '\0';
  } else {
    int64_t copies = elements.isSplat() ? elements.size() : 1;
    for (; copies > 0; --copies) bytes.append(raw.begin(), raw.end());
  }
  if (bytes.empty()) bytes.push_back(0);
  DefineBorrowed(op, Address(module_.Constant(bytes)));
}

bool HostEmitter::EmitBufferOp(Operation* op) {
  auto owner = [&](Value value) { return buffers_.at(value).owner; };
  return Cases(op)
      .On([&](ir::ConstantOp it) { EmitConstant(it); })
      .On([&](kernel::AllocateOp it) { Allocate(it); })
      .On([&](kernel::RetainOp it) {
        if (owner(it.getInput()) != null_) {
          Call(LITHE_SERVICE(retain), {owner(it.getInput())});
        }
        DefineAlias(it, it.getInput());
      })
      .On([&](kernel::ReleaseOp it) {
        Call(LITHE_SERVICE(release), {owner(it.getBuffer())});
      })
      .On([&](kernel::WritableOp it) {
        DefineOwned(it,
                    CallForPointer(LITHE_SERVICE(make_writable),
                                   {owner(it.getInput()), Data(it.getInput()),
                                    BytesOf(it.getType())}));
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
        if (it.getTo().getType().Count() == 0) return;
        Call(LITHE_SERVICE(copy), {Data(it.getTo()), Data(it.getFrom()),
                                   BytesOf(it.getTo().getType())});
      })
      .On([&](kernel::ResultOp it) {
        DefineBorrowed(it, CallForPointer(LITHE_SERVICE(allocate_result),
                                          {SizeOf(it.getIndex()),
                                           SizeOf(it.getType().Rank()),
                                           List(SizesOf(ir::ShapeOf(it)))}));
      })
      .On([&](kernel::StagedOp it) {
        DefineBorrowed(it, CallForPointer(LITHE_SERVICE(stage_variable),
                                          {SizeOf(it.getIndex())}));
      })
      // The trip has defined it.
      .On([](kernel::OutputBlockOp) {})
      .On([&](ir::ReadVariableOp it) {
        mlir::Type pointer = builder_.PointerType();
        Value table = builder_.LoadField(pointer, entry_->getArgument(0),
                                         offsetof(core::Context, variables));
        DefineBorrowed(it,
                       builder_.LoadField(pointer, table,
                                          it.getVariable() * sizeof(void*)));
      })
      .On([&](ir::BindSizeOp it) {
        Bind(ir::ShapeOf(it).front(), LoadScalar(it.getInput()));
        DefineBorrowed(it, null_);
      })
      .Matched();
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

bool HostEmitter::EmitAlgorithm(Operation* op) {
  auto rows = [&](Value splits) {
    return SizeOf(ir::ShapeOf(splits).front() - 1);
  };
  return Cases(op)
      .On([&](ir::CumsumOp it) {
        Call(LITHE_SERVICE(cumsum),
             {ViewOf(it.getInput()), Allocate(it), SizeOf(it.getAxis()),
              SizeOf(it.getExclusive()), SizeOf(it.getReverse())});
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
      .On([&](kernel::PackOp it) {
        llvm::ArrayRef<Size> shape = ir::ShapeOf(it);
        mlir::Type element = it.getType().getElement();
        Value product = ProductOf(element, {0, shape[1], shape[0]});
        StoreMatrices(Data(it.getInput()), element, it.getLayout(),
                      builder_.FieldAddress(product, offsetof(Product, b)));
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
  Value product = Reserve(sizeof(Product));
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
    CanonicalKernel kernel = Canonicalize(op);
    const Launch& launch = module_.Kernel(kernel);
    Values values =
        llvm::map_to_vector(kernel.buffers, [&](Value it) { return Data(it); });
    values.append(SizesOf(kernel.sizes));
    function = Address(launch.function);
    arguments = List(values);
    auto size_of = [&](const Size& size) {
      return SizeOf(size.Substitute([&](llvm::StringRef name) {
        return std::optional(kernel.sizes[SizeIndex(name)]);
      }));
    };
    if (!product) {
      Call(LITHE_SERVICE(launch),
           {function, arguments, size_of(launch.rows),
            size_of(launch.cost_per_row), size_of(launch.scratch_bytes),
            SizeOf(launch.max_blocks_per_thread)});
      return;
    }
  }
  mlir::Type element = product.getType().getElement();
  Value call = ProductOf(element, product.getDims());
  auto operand = [&](Value argument) {
    return Data(op.getInputs()[mlir::cast<mlir::BlockArgument>(argument)
                                   .getArgNumber()]);
  };
  auto store = [&](Value data, llvm::ArrayRef<Size> layout, size_t offset) {
    StoreMatrices(data, element, layout, builder_.FieldAddress(call, offset));
  };
  store(operand(product.getLhs()), product.getLhsLayout(),
        offsetof(Product, a));
  store(operand(product.getRhs()), product.getRhsLayout(),
        offsetof(Product, b));
  store(Data(op.getBuffers().back()), product.getResultLayout(),
        offsetof(Product, c));
  builder_.StoreField(SizeOf(product.getPacked()), call,
                      offsetof(Product, b_is_packed));
  builder_.StoreField(function, call, offsetof(Product, epilogue));
  builder_.StoreField(arguments, call, offsetof(Product, epilogue_arguments));
  Call(LITHE_SERVICE(multiply), {call});
}

}  // namespace lithe::codegen
