#include "dialects/lithe/bytecode.h"

#include "dialects/lithe/ops.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Parser/Parser.h"

namespace lithe::ir {
namespace {

using Reader = mlir::DialectBytecodeReader;
using Writer = mlir::DialectBytecodeWriter;
using llvm::failed;

// They follow the kinds of atom, which start an attribute that is one atom.
enum Code : uint64_t { kSum = Size::Atom::kMax + 1, kSizes, kTensor, kArray };

class Bytecode : public mlir::BytecodeDialectInterface {
 public:
  explicit Bytecode(mlir::Dialect* dialect)
      : BytecodeDialectInterface(dialect) {}

  mlir::LogicalResult writeAttribute(mlir::Attribute attribute,
                                     Writer& writer) const override {
    if (auto sizes = mlir::dyn_cast<SizesAttr>(attribute)) {
      writer.writeVarInt(kSizes);
      Write(sizes.getValue(), writer);
      return mlir::success();
    }
    auto size = mlir::dyn_cast<SizeAttr>(attribute);
    if (!size) return mlir::failure();
    const Size::Atom* atom = size.getValue().AsAtom();
    writer.writeVarInt(atom ? uint64_t{atom->kind} : kSum);
    if (atom == nullptr) {
      Write(size.getValue(), writer);
    } else if (atom->kind == Size::Atom::kSymbol) {
      writer.writeOwnedString(atom->text);
    } else {
      Write({atom->lhs, atom->rhs}, writer);
    }
    return mlir::success();
  }

  mlir::Attribute readAttribute(Reader& reader) const override {
    uint64_t code = 0;
    if (failed(reader.readVarInt(code))) return {};
    if (code == Size::Atom::kSymbol) {
      llvm::StringRef name;
      if (failed(reader.readString(name))) return {};
      return SizeAttr::get(getContext(), Size::Symbol(name));
    }
    Shape sizes;
    if (failed(Read(reader, sizes))) return {};
    if (code == kSizes) return SizesAttr::get(getContext(), sizes);
    if (code == kSum) return SizeAttr::get(getContext(), sizes[0]);
    return SizeAttr::get(getContext(),
                         Size::Atom::Apply(static_cast<Size::Atom::Kind>(code),
                                           sizes[0], sizes[1]));
  }

  mlir::LogicalResult writeType(mlir::Type type,
                                Writer& writer) const override {
    if (auto tensor = mlir::dyn_cast<TensorType>(type)) {
      writer.writeVarInt(kTensor);
      writer.writeType(tensor.getElement());
      Write(tensor.getShape(), writer);
    } else if (auto array = mlir::dyn_cast<ArrayType>(type)) {
      writer.writeVarInt(kArray);
      writer.writeType(array.getElement());
    } else {
      return mlir::failure();
    }
    return mlir::success();
  }

  mlir::Type readType(Reader& reader) const override {
    uint64_t code = 0;
    mlir::Type element;
    if (failed(reader.readVarInt(code)) || failed(reader.readType(element)))
      return {};
    if (code == kArray) return ArrayType::get(element);
    Shape shape;
    if (failed(Read(reader, shape))) return {};
    return TensorType::get(shape, element);
  }

 private:
  void Write(llvm::ArrayRef<Size> sizes, Writer& writer) const {
    writer.writeList(sizes, [&](const Size& size) {
      writer.writeSignedVarInt(size.constant());
      writer.writeList(size.terms(), [&](const Size::Term& term) {
        writer.writeSignedVarInt(term.coefficient);
        writer.writeList(term.factors, [&](const auto& atom) {
          writer.writeAttribute(SizeAttr::get(getContext(), Size(atom)));
        });
      });
    });
  }

  static mlir::LogicalResult Read(Reader& reader, Shape& sizes) {
    auto read_term = [&](Size& term) {
      int64_t coefficient = 0;
      llvm::SmallVector<SizeAttr> factors;
      if (failed(reader.readSignedVarInt(coefficient)) ||
          failed(reader.readAttributes(factors)))
        return mlir::failure();
      term = coefficient;
      for (SizeAttr factor : factors) term = term * factor.getValue();
      return mlir::success();
    };
    return reader.readList(sizes, [&](Size& size) {
      int64_t constant = 0;
      Shape terms;
      if (failed(reader.readSignedVarInt(constant)) ||
          failed(reader.readList(terms, read_term)))
        return mlir::failure();
      size = constant;
      for (const Size& term : terms) size = size + term;
      return mlir::success();
    });
  }
};

}  // namespace

std::string ToBytecode(mlir::ModuleOp module) {
  std::string bytecode;
  llvm::raw_string_ostream stream(bytecode);
  // It fails only when asked for an older version.
  (void)mlir::writeBytecodeToFile(module, stream);
  return bytecode;
}

mlir::OwningOpRef<mlir::ModuleOp> FromBytecode(llvm::StringRef bytecode,
                                               mlir::MLIRContext& context) {
  return mlir::parseSourceString<mlir::ModuleOp>(
      bytecode, mlir::ParserConfig(&context, /*verifyAfterParse=*/false));
}

void AddBytecodeInterface(mlir::Dialect& dialect) {
  dialect.addInterface<Bytecode>();
}

}  // namespace lithe::ir
