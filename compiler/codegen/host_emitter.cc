#include "compiler/codegen/host_emitter.h"

#include "dialects/lithe/origin.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace lithe::codegen {

namespace LLVM = mlir::LLVM;
using core::View;
using ir::Size;
using mlir::Value;

namespace {

// What the profiler calls the work of a service. It is empty if the caller says
// more, or if the work is too slight to name its op.
llvm::StringRef WorkOf(size_t service) {
#define LITHE_NAMED(name)   \
  case LITHE_SERVICE(name): \
    return #name
  switch (service) {
    LITHE_NAMED(copy);
    LITHE_NAMED(check);
    LITHE_NAMED(print);
    LITHE_NAMED(argsort);
    LITHE_NAMED(row_ids);
    LITHE_NAMED(pack_rows);
    LITHE_NAMED(array_write);
    LITHE_NAMED(array_erase);
    LITHE_NAMED(array_read);
    LITHE_NAMED(array_add);
    LITHE_NAMED(array_fill);
    LITHE_NAMED(array_concat);
    LITHE_NAMED(array_split);
    LITHE_NAMED(set_array_result);
    LITHE_NAMED(copy_to_slice);
    LITHE_NAMED(distinct_rows);
    case LITHE_SERVICE(make_rows_writable):
    case LITHE_SERVICE(make_slice_writable):
      return "save or copy before an update";
    case LITHE_SERVICE(run_trips):
    case LITHE_SERVICE(run_uneven_trips):
    case LITHE_SERVICE(run_row_blocks):
      return "loop: waiting, and between kernels";
    default:
      return "";
  }
#undef LITHE_NAMED
}

}  // namespace

HostEmitter::HostEmitter(ModuleEmitter& module, mlir::Location location,
                         llvm::StringRef name,
                         llvm::ArrayRef<mlir::Type> more_parameters)
    : module_(module), builder_(location, location.getContext()) {
  mlir::Type pointer = builder_.PointerType();
  llvm::SmallVector<mlir::Type> parameters = {pointer};
  llvm::append_range(parameters, more_parameters);
  entry_ = builder_.BeginFunction(module.module(), name, parameters);
  frame_ = LLVM::AllocaOp::create(builder_, pointer, builder_.getI8Type(),
                                  builder_.Int(0), /*alignment=*/16);
  null_ = LLVM::ZeroOp::create(builder_, pointer);
  services_ = builder_.LoadField(pointer, entry_->getArgument(0),
                                 offsetof(core::Context, services));
}

void HostEmitter::EndFunction() {
  LLVM::ReturnOp::create(builder_, mlir::ValueRange());
  frame_.getDefiningOp<LLVM::AllocaOp>()
      .getArraySize()
      .getDefiningOp<LLVM::ConstantOp>()
      .setValueAttr(
          builder_.getI64IntegerAttr(static_cast<int64_t>(frame_size_)));
}

void HostEmitter::EmitEntry(ModuleEmitter& module,
                            mlir::func::FuncOp function) {
  HostEmitter host(module, function.getLoc(), function.getName(), {});
  Builder& builder = host.builder_;
  Value inputs =
      builder.LoadField(builder.PointerType(), host.entry_->getArgument(0),
                        offsetof(core::Context, inputs));
  for (mlir::BlockArgument argument : function.getArguments()) {
    host.DefineFromView(
        argument,
        builder.FieldAddress(inputs, argument.getArgNumber() * sizeof(View)));
  }
  host.EmitOps(function.front());
  host.EndFunction();
}

Value HostEmitter::SizeOf(const Size& size) {
  auto remembered = [&](const Size::Digest& digest, auto compute) {
    const llvm::StringRef key(digest.data(), digest.size());
    if (Value known = sizes_.lookup(key)) return known;
    const Value value = compute();
    size_history_.push_back(key.str());
    return sizes_[key] = value;
  };
  auto value_of = [&](const Size::Atom& atom) {
    if (atom.kind == Size::Atom::kSymbol) return sizes_.at(atom.text);
    return remembered(atom.digest, [&] {
      Value lhs = SizeOf(atom.lhs);
      return builder_.EvaluateCall(atom, lhs, SizeOf(atom.rhs));
    });
  };
  return remembered(size.digest(), [&] {
    return builder_.Evaluate(size, value_of, Arithmetic::kSaturatingMul);
  });
}

Values HostEmitter::SizesOf(llvm::ArrayRef<Size> sizes) {
  return llvm::map_to_vector(sizes, [&](const Size& it) { return SizeOf(it); });
}

Value HostEmitter::BytesOf(ir::TensorType type) {
  return SizeOf(type.Count() * ElementBytes(type.getElement()));
}

bool HostEmitter::Binds(const Size& dim) const {
  return !dim.OffsetSymbol().empty() && !sizes_.contains(dim.OffsetSymbol());
}

void HostEmitter::Bind(const Size& dim, Value value) {
  if (!Binds(dim)) return;
  if (dim.constant() != 0) value = builder_.Sub(value, SizeOf(dim.constant()));
  sizes_[dim.OffsetSymbol()] = value;
  size_history_.push_back(dim.OffsetSymbol().str());
}

void HostEmitter::InScope(llvm::function_ref<void()> emit) {
  mlir::OpBuilder::InsertionGuard guard(builder_);
  size_t known = size_history_.size();
  emit();
  for (; size_history_.size() > known; size_history_.pop_back()) {
    sizes_.erase(size_history_.back());
  }
}

void HostEmitter::DefineAlias(Value value, Value of) {
  // Inserting can move the map's entries. g++ elides an unnamed copy.
  const Buffer buffer = buffers_.at(of);
  buffers_[value] = buffer;
}

Value HostEmitter::Reserve(size_t bytes) {
  Value address = builder_.FieldAddress(frame_, frame_used_);
  frame_used_ += bytes;
  frame_size_ = std::max(frame_size_, frame_used_);
  return address;
}

void HostEmitter::StoreList(llvm::ArrayRef<Value> values, Value base,
                            size_t offset) {
  for (auto [index, value] : llvm::enumerate(values)) {
    builder_.StoreField(value, base, offset + index * sizeof(int64_t));
  }
}

Value HostEmitter::List(llvm::ArrayRef<Value> values) {
  Value list = Reserve(values.size() * sizeof(int64_t));
  StoreList(values, list, 0);
  return list;
}

Value HostEmitter::Address(llvm::StringRef symbol) {
  return LLVM::AddressOfOp::create(builder_, builder_.PointerType(), symbol);
}

Value HostEmitter::Text(llvm::StringRef text) {
  return Address(module_.Constant(text.str() + '\0'));
}

void HostEmitter::StoreType(mlir::Type type, Value view) {
  auto tensor = mlir::dyn_cast<ir::TensorType>(type);
  core::Element element =
      tensor ? ElementOf(tensor.getElement()) : core::Element::kArray;
  builder_.StoreField(SizeOf(static_cast<int64_t>(element)), view,
                      offsetof(View, element));
  builder_.StoreField(SizeOf(tensor ? tensor.Rank() : 0), view,
                      offsetof(View, rank));
  if (!tensor) return;
  Values dims = llvm::map_to_vector(tensor.getShape(), [&](const Size& dim) {
    return SizeOf(dim.Substitute([&](llvm::StringRef name) {
      return sizes_.contains(name) ? std::nullopt : std::optional<Size>(0);
    }));
  });
  StoreList(dims, view, offsetof(View, dims));
}

Value HostEmitter::ViewOfType(mlir::Type type) {
  Value view = Reserve(sizeof(View));
  StoreType(type, view);
  return view;
}

Value HostEmitter::ViewOf(Value value, Value view) {
  if (!view) view = Reserve(sizeof(View));
  ir::TensorType tensor = kernel::TensorOf(value);
  StoreType(tensor ? tensor : value.getType(), view);
  builder_.StoreField(Data(value), view, offsetof(View, data));
  builder_.StoreField(buffers_.at(value).owner, view, offsetof(View, owner));
  return view;
}

void HostEmitter::DefineFromView(Value value, Value view) {
  mlir::Type pointer = builder_.PointerType();
  buffers_[value] = {builder_.LoadField(pointer, view, offsetof(View, data)),
                     builder_.LoadField(pointer, view, offsetof(View, owner))};
  if (!mlir::isa<ir::TensorType>(value.getType())) return;
  for (auto [axis, dim] : llvm::enumerate(ir::ShapeOf(value))) {
    if (!Binds(dim)) continue;
    Bind(dim,
         builder_.LoadField(builder_.getI64Type(), view,
                            offsetof(View, dims) + axis * sizeof(int64_t)));
  }
}

Value HostEmitter::ViewsOf(mlir::ValueRange values) {
  Value views = Reserve(values.size() * sizeof(View));
  for (auto [index, value] : llvm::enumerate(values)) {
    ViewOf(value, builder_.FieldAddress(views, index * sizeof(View)));
  }
  return views;
}

Value HostEmitter::Message(llvm::StringRef text, llvm::ArrayRef<Size> sizes,
                           mlir::ValueRange shown) {
  return List({Text(text), List(SizesOf(sizes)), ViewsOf(shown)});
}

void HostEmitter::SetSite(llvm::StringRef work) {
  ir::Origin origin = ir::OriginOf(builder_.getLoc());
  std::string site =
      absl::StrCat(origin.line, "\t", origin.scope, "\t",
                   origin.is_gradient ? "gradient: " : "",
                   origin.is_row_by_row ? "row by row: " : "", work.str());
  builder_.StoreField(Text(site), entry_->getArgument(0),
                      offsetof(core::Context, site));
}

Value HostEmitter::Call(size_t service, llvm::ArrayRef<Value> arguments,
                        mlir::Type result) {
  if (const llvm::StringRef work = WorkOf(service); !work.empty()) {
    SetSite(work);
  }
  Values operands = {
      builder_.LoadField(builder_.PointerType(), services_, service),
      entry_->getArgument(0)};
  llvm::append_range(operands, arguments);
  auto type = LLVM::LLVMFunctionType::get(
      result ? result : LLVM::LLVMVoidType::get(builder_.getContext()),
      llvm::to_vector(mlir::ValueRange(operands).drop_front().getTypes()));
  auto call = LLVM::CallOp::create(builder_, type, operands);
  return result ? call.getResult() : Value();
}

Value HostEmitter::CallForPointer(size_t service,
                                  llvm::ArrayRef<Value> arguments) {
  return Call(service, arguments, builder_.PointerType());
}

Value HostEmitter::LoadScalar(Value value) {
  mlir::Type element = ir::TypeOf(value).getElement();
  Value loaded = builder_.LoadField(StoredType(element), Data(value), 0);
  if (loaded.getType() == element) return loaded;
  return LLVM::TruncOp::create(builder_, element, loaded);
}

Value HostEmitter::Allocate(Value value) {
  ir::TensorType type = kernel::TensorOf(value);
  DefineOwned(value, CallForPointer(LITHE_SERVICE(allocate),
                                    {SizeOf(ElementBytes(type.getElement())),
                                     SizeOf(type.Rank()),
                                     List(SizesOf(type.getShape()))}));
  return Data(value);
}

void HostEmitter::EmitOps(mlir::Block& block) {
  const auto ops = block.without_terminator();
  for (mlir::Operation& op : ops) {
    Emit(&op);
    if (mlir::isa<kernel::CommitOp>(op)) {
      return EmitUpdates({std::next(op.getIterator()), ops.end()});
    }
  }
}

}  // namespace lithe::codegen
