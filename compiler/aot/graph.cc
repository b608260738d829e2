// Ops are stored by name with generic attributes, so a new op needs nothing
// here, and the file depends on neither MLIR's text nor its bytecode.

#include "compiler/aot/graph.h"

#include "compiler/aot/program.h"
#include "compiler/aot/stored_sizes.h"
#include "compiler/tracer/traced.h"
#include "dialects/lithe/verify.h"
#include "lithe/status_macros.h"
#include "runtime/abi/c_values.h"

namespace lithe::aot {
namespace {

using ir::Size;

int32_t StoredDType(mlir::Type element) {
  return element.isSignedInteger() ? 0 : abi::ToC(internal::DTypeOf(element));
}

void WriteElements(mlir::DenseElementsAttr elements,
                   schema::Attribute::Elements& stored) {
  stored.set_dtype(StoredDType(elements.getElementType()));
  for (int64_t dim : elements.getType().getShape()) stored.add_dims(dim);
  VisitDType(abi::FromC(stored.dtype()), [&]<typename T>(T) {
    const auto append = [&](T element) {
      stored.mutable_data()->append(reinterpret_cast<const char*>(&element),
                                    sizeof(T));
    };
    if constexpr (std::is_same_v<T, BFloat16>) {
      for (const llvm::APFloat& element : elements.getValues<llvm::APFloat>()) {
        append(BFloat16::FromBits(element.bitcastToAPInt().getZExtValue()));
      }
    } else {
      llvm::for_each(elements.getValues<T>(), append);
    }
  });
}

// Returns whether the format has a place for it.
bool WriteAttribute(mlir::Attribute attribute, SizeWriter& writer,
                    schema::Attribute& stored) {
  const auto number = [&](mlir::Type type, const llvm::APInt& bits) {
    stored.mutable_number()->set_dtype(StoredDType(type));
    stored.mutable_number()->set_bits(bits.getZExtValue());
  };
  llvm::TypeSwitch<mlir::Attribute>(attribute)
      .Case([&](mlir::UnitAttr) { stored.set_flag(true); })
      .Case([&](mlir::IntegerAttr a) { number(a.getType(), a.getValue()); })
      .Case([&](mlir::FloatAttr a) {
        number(a.getType(), a.getValue().bitcastToAPInt());
      })
      .Case([&](mlir::StringAttr a) { stored.set_text(a.str()); })
      .Case<mlir::DenseI32ArrayAttr, mlir::DenseI64ArrayAttr>([&](auto a) {
        schema::Attribute::Integers& integers = *stored.mutable_integers();
        integers.set_are_32_bit(a.getElementType().isInteger(32));
        for (int64_t value : a.asArrayRef()) integers.add_values(value);
      })
      .Case([&](ir::SizeAttr a) {
        writer.Write(a.getValue(), *stored.mutable_size());
      })
      .Case([&](ir::SizesAttr a) {
        schema::Attribute::Sizes& sizes = *stored.mutable_sizes();
        for (const Size& size : a.getValue()) {
          writer.Write(size, *sizes.add_values());
        }
      })
      .Case([&](mlir::DenseElementsAttr a) {
        WriteElements(a, *stored.mutable_elements());
      });
  return stored.value_case() != schema::Attribute::VALUE_NOT_SET;
}

class Writer {
 public:
  explicit Writer(schema::Function& function)
      : function_(function), sizes_(function) {}

  absl::Status WriteRegion(mlir::Region& region, schema::Region& stored) {
    for (mlir::Value argument : region.getArguments()) {
      stored.add_argument_types(Define(argument));
    }
    for (mlir::Operation& op : region.front()) {
      LITHE_RETURN_IF_ERROR(WriteOp(op, *stored.add_ops()));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status WriteOp(mlir::Operation& op, schema::Op& stored) {
    stored.set_name(op.getName().getStringRef().str());
    stored.set_location(LocationIndex(op.getLoc()));
    for (mlir::Value operand : op.getOperands()) {
      stored.add_operands(values_.lookup(operand));
    }
    for (mlir::NamedAttribute attribute : op.getAttrDictionary()) {
      schema::Attribute& place = *stored.add_attributes();
      place.set_name(attribute.getName().str());
      if (!WriteAttribute(attribute.getValue(), sizes_, place)) {
        return absl::InternalError(absl::StrCat(
            "cannot export attribute ", place.name(), " of ", stored.name()));
      }
    }
    for (mlir::Region& region : op.getRegions()) {
      LITHE_RETURN_IF_ERROR(WriteRegion(region, *stored.add_regions()));
    }
    for (mlir::Value result : op.getResults()) {
      stored.add_result_types(Define(result));
    }
    return absl::OkStatus();
  }

  // Numbers the value, and gives the position of its type.
  uint32_t Define(mlir::Value value) {
    values_.try_emplace(value, values_.size());
    mlir::Type type = value.getType();
    const auto [entry, is_new] = types_.try_emplace(type, types_.size());
    if (!is_new) return entry->second;
    schema::Type& stored = *function_.add_types();
    while (auto array = mlir::dyn_cast<ir::ArrayType>(type)) {
      stored.set_array_depth(stored.array_depth() + 1);
      type = array.getElement();
    }
    const auto tensor = mlir::cast<ir::TensorType>(type);
    stored.set_dtype(StoredDType(tensor.getElement()));
    for (const Size& dim : tensor.getShape())
      sizes_.Write(dim, *stored.add_dims());
    return entry->second;
  }

  uint32_t LocationIndex(mlir::Location location) {
    const auto [entry, is_new] =
        locations_.try_emplace(location, locations_.size());
    if (!is_new) return entry->second;
    schema::Location& stored = *function_.add_locations();
    if (auto named = location->findInstanceOf<mlir::NameLoc>()) {
      stored.set_label(named.getName().str());
    }
    if (auto place = location->findInstanceOf<mlir::FileLineColLoc>()) {
      stored.set_file(place.getFilename().str());
      stored.set_line(place.getLine());
      stored.set_column(place.getColumn());
    }
    return entry->second;
  }

  schema::Function& function_;
  SizeWriter sizes_;
  llvm::DenseMap<mlir::Value, uint32_t> values_;
  llvm::DenseMap<mlir::Type, uint32_t> types_;
  llvm::DenseMap<mlir::Location, uint32_t> locations_;
};

absl::Status Unknown(const std::string& what) {
  return absl::FailedPreconditionError(
      "it uses " + what + ", which this version of Lithe does not know");
}

template <typename Table>
absl::StatusOr<typename Table::value_type> At(const Table& table,
                                              uint32_t index) {
  if (index < table.size()) return table[index];
  return absl::DataLossError("it refers to something that it does not define");
}

// An op may gain groups of operands at its end, which an older file leaves out.
void PadOperandGroups(const mlir::OperationState& stored, mlir::Operation& op) {
  constexpr llvm::StringLiteral kName = "operandSegmentSizes";
  const auto found = mlir::dyn_cast_if_present<mlir::DenseI32ArrayAttr>(
      stored.attributes.get(kName));
  const auto needed = op.getAttrOfType<mlir::DenseI32ArrayAttr>(kName);
  if (!found || !needed || found.size() >= needed.size()) return;
  llvm::SmallVector<int32_t> sizes(found.asArrayRef());
  sizes.resize(needed.size());
  op.setAttr(kName, mlir::DenseI32ArrayAttr::get(op.getContext(), sizes));
}

class Reader {
 public:
  explicit Reader(mlir::MLIRContext& context) : builder_(&context) {}

  absl::Status ReadTables(const schema::Function& function) {
    LITHE_RETURN_IF_ERROR(sizes_.ReadTable(function));
    for (const schema::Type& stored : function.types()) {
      LITHE_ASSIGN_OR_RETURN(const mlir::Type element, Element(stored.dtype()));
      LITHE_ASSIGN_OR_RETURN(const ir::Shape dims, sizes_.Read(stored.dims()));
      mlir::Type& type =
          types_.emplace_back(ir::TensorType::get(dims, element));
      for (uint32_t i = 0; i < stored.array_depth(); ++i) {
        type = ir::ArrayType::get(type);
      }
    }
    for (const schema::Location& stored : function.locations()) {
      mlir::Location& location =
          locations_.emplace_back(builder_.getUnknownLoc());
      if (!stored.file().empty()) {
        location =
            mlir::FileLineColLoc::get(builder_.getContext(), stored.file(),
                                      stored.line(), stored.column());
      }
      if (!stored.label().empty()) {
        location = mlir::NameLoc::get(builder_.getStringAttr(stored.label()),
                                      location);
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadRegion(const schema::Region& stored, mlir::Region& region) {
    mlir::Block& block = region.emplaceBlock();
    for (const uint32_t index : stored.argument_types()) {
      LITHE_ASSIGN_OR_RETURN(const mlir::Type type, At(types_, index));
      values_.push_back(block.addArgument(type, builder_.getUnknownLoc()));
    }
    for (const schema::Op& op : stored.ops()) {
      LITHE_RETURN_IF_ERROR(ReadOp(op, block));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ReadOp(const schema::Op& stored, mlir::Block& block) {
    const auto name = mlir::RegisteredOperationName::lookup(
        stored.name(), builder_.getContext());
    if (!name) return Unknown("the op " + stored.name());
    LITHE_ASSIGN_OR_RETURN(const mlir::Location location,
                           At(locations_, stored.location()));
    mlir::OperationState state(location, *name);
    for (const uint32_t index : stored.operands()) {
      LITHE_ASSIGN_OR_RETURN(state.operands.emplace_back(), At(values_, index));
    }
    for (const uint32_t index : stored.result_types()) {
      LITHE_ASSIGN_OR_RETURN(state.types.emplace_back(), At(types_, index));
    }
    for (const schema::Attribute& attribute : stored.attributes()) {
      // One that is ignored could change what the op means.
      if (!llvm::is_contained(name->getAttributeNames(), attribute.name())) {
        return Unknown("the attribute " + attribute.name() + " of " +
                       stored.name());
      }
      LITHE_ASSIGN_OR_RETURN(const mlir::Attribute value,
                             ReadAttribute(attribute));
      state.addAttribute(attribute.name(), value);
    }
    for (const schema::Region& region : stored.regions()) {
      LITHE_RETURN_IF_ERROR(ReadRegion(region, *state.addRegion()));
    }
    block.push_back(mlir::Operation::create(state));
    PadOperandGroups(state, block.back());
    llvm::append_range(values_, block.back().getResults());
    return absl::OkStatus();
  }

  absl::StatusOr<mlir::Type> Element(int32_t dtype) {
    if (!abi::IsDType(dtype)) return Unknown(absl::StrCat("dtype ", dtype));
    return internal::ElementTypeOf(abi::FromC(dtype), builder_.getContext());
  }

  absl::StatusOr<mlir::Attribute> ReadNumber(
      const schema::Attribute::Number& stored) {
    mlir::Type type = builder_.getIntegerType(64, /*isSigned=*/true);
    if (stored.dtype() != 0) {
      LITHE_ASSIGN_OR_RETURN(type, Element(stored.dtype()));
    }
    const llvm::APInt bits =
        llvm::APInt(64, stored.bits()).trunc(type.getIntOrFloatBitWidth());
    if (auto floats = mlir::dyn_cast<mlir::FloatType>(type)) {
      return builder_.getFloatAttr(
          type, llvm::APFloat(floats.getFloatSemantics(), bits));
    }
    return builder_.getIntegerAttr(type, bits);
  }

  absl::StatusOr<mlir::Attribute> ReadElements(
      const schema::Attribute::Elements& stored) {
    LITHE_ASSIGN_OR_RETURN(const mlir::Type element, Element(stored.dtype()));
    const std::vector<int64_t> dims(stored.dims().begin(), stored.dims().end());
    LITHE_ASSIGN_OR_RETURN(
        const Tensor tensor,
        Tensor::FromBytes(abi::FromC(stored.dtype()), dims,
                          stored.data().data(), stored.data().size()));
    return VisitDType(tensor.dtype(), [&]<typename T>(T) -> mlir::Attribute {
      return internal::ElementsAttrOf(
          mlir::RankedTensorType::get(dims, element),
          llvm::ArrayRef<T>(tensor.data<T>(), tensor.size()));
    });
  }

  absl::StatusOr<mlir::Attribute> ReadAttribute(
      const schema::Attribute& stored) {
    if (stored.has_flag()) return builder_.getUnitAttr();
    if (stored.has_number()) return ReadNumber(stored.number());
    if (stored.has_text()) return builder_.getStringAttr(stored.text());
    if (stored.has_elements()) return ReadElements(stored.elements());
    if (stored.has_integers()) {
      const auto& values = stored.integers().values();
      if (stored.integers().are_32_bit()) {
        return builder_.getDenseI32ArrayAttr(
            llvm::to_vector_of<int32_t>(values));
      }
      return builder_.getDenseI64ArrayAttr(llvm::to_vector_of<int64_t>(values));
    }
    if (stored.has_size()) {
      LITHE_ASSIGN_OR_RETURN(const Size size, sizes_.Read(stored.size()));
      return ir::SizeAttr::get(builder_.getContext(), size);
    }
    if (!stored.has_sizes()) return Unknown("a kind of attribute");
    LITHE_ASSIGN_OR_RETURN(const ir::Shape sizes,
                           sizes_.Read(stored.sizes().values()));
    return ir::SizesAttr::get(builder_.getContext(), sizes);
  }

  mlir::Builder builder_;
  SizeReader sizes_;
  std::vector<mlir::Type> types_;
  std::vector<mlir::Location> locations_;
  std::vector<mlir::Value> values_;
};

}  // namespace

absl::Status WriteGraph(mlir::func::FuncOp function, schema::Function& stored) {
  return Writer(stored).WriteRegion(function.getBody(), *stored.mutable_body());
}

absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> ReadGraph(
    const schema::Function& stored, mlir::MLIRContext& context) {
  mlir::OpBuilder builder(&context);
  mlir::OwningOpRef module = mlir::ModuleOp::create(builder.getUnknownLoc());
  builder.setInsertionPointToEnd(module->getBody());
  auto function =
      mlir::func::FuncOp::create(builder, builder.getUnknownLoc(), "traced",
                                 builder.getFunctionType({}, {}));
  Reader reader(context);
  LITHE_RETURN_IF_ERROR(reader.ReadTables(stored));
  LITHE_RETURN_IF_ERROR(reader.ReadRegion(stored.body(), function.getBody()));
  mlir::Block& body = function.front();
  if (body.empty()) return absl::DataLossError("it has no ops");
  function.setType(builder.getFunctionType(body.getArgumentTypes(),
                                           body.back().getOperandTypes()));
  LITHE_RETURN_IF_ERROR(Diagnose(
      context, [&] { return mlir::succeeded(ir::VerifyModule(*module)); }));
  return module;
}

}  // namespace lithe::aot
