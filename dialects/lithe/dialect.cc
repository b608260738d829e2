// Registers the dialect, and prints and parses its types and sizes.

#include "dialects/lithe/bytecode.h"
#include "dialects/lithe/ops.h"
#include "dialects/lithe/properties.h"
#include "dialects/lithe/verify_rules.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/IR/DialectImplementation.h"

namespace lithe::ir {
namespace {

using mlir::failure;
using mlir::ParseResult;
using mlir::success;

ParseResult ParseSize(mlir::AsmParser& parser, Size& size);

ParseResult ParseFactor(mlir::AsmParser& parser, Size& size) {
  llvm::StringRef name;
  if (parser.parseOptionalKeyword(&name)) {
    int64_t constant = 0;
    if (auto parsed = parser.parseOptionalInteger(constant);
        parsed.has_value()) {
      size = constant;
      return *parsed;
    }
    SizeAttr alias;
    if (parser.parseAttribute(alias)) return failure();
    size = alias.getValue();
    return success();
  }
  if (parser.parseOptionalLParen()) {
    size = Size::Symbol(name);
    return success();
  }
  auto* function = llvm::StringSwitch<decltype(&Size::Min)>(name)
                       .Case("floordiv", &Size::FloorDiv)
                       .Case("min", &Size::Min)
                       .Case("max", &Size::Max)
                       .Default(nullptr);
  if (function == nullptr) {
    return parser.emitError(parser.getCurrentLocation(),
                            "expected floordiv, min or max");
  }
  Size lhs;
  Size rhs;
  if (ParseSize(parser, lhs) || parser.parseComma() || ParseSize(parser, rhs) ||
      parser.parseRParen()) {
    return failure();
  }
  size = function(lhs, rhs);
  return success();
}

ParseResult ParseSize(mlir::AsmParser& parser, Size& size) {
  if (!parser.parseOptionalQuestion()) {
    size = Size::Varying();
    return success();
  }
  size = 0;
  bool negative = !parser.parseOptionalMinus();
  do {
    Size term = negative ? -1 : 1;
    do {
      Size factor;
      if (ParseFactor(parser, factor)) return failure();
      term = term * factor;
    } while (!parser.parseOptionalStar());
    size = size + term;
    negative = !parser.parseOptionalMinus();
  } while (negative || !parser.parseOptionalPlus());
  return success();
}

ParseResult ParseSizes(mlir::AsmParser& parser, Shape& sizes) {
  return parser.parseCommaSeparatedList(
      mlir::AsmParser::Delimiter::Square,
      [&] { return ParseSize(parser, sizes.emplace_back()); });
}

// A long atom is an attribute, so that an alias defines it once.
void PrintSize(mlir::AsmPrinter& printer, mlir::MLIRContext* context,
               const Size& size, bool defines = false) {
  size.Print(printer.getStream(), [&](const auto& atom) {
    if (atom->kind == Size::Atom::kSymbol) {
      printer << atom->text;
    } else if (atom->is_abbreviated && !defines) {
      printer.printAttribute(SizeAttr::get(context, Size(atom)));
    } else {
      printer << Size::Atom::NameOf(atom->kind) << "(";
      PrintSize(printer, context, atom->lhs);
      printer << ", ";
      PrintSize(printer, context, atom->rhs);
      printer << ")";
    }
  });
}

struct Aliases : mlir::OpAsmDialectInterface {
  using OpAsmDialectInterface::getAlias;
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(mlir::Attribute attribute,
                       llvm::raw_ostream& stream) const override {
    auto size = mlir::dyn_cast<SizeAttr>(attribute);
    const Size::Atom* atom = size ? size.getValue().AsAtom() : nullptr;
    if (atom == nullptr || !atom->is_abbreviated) return AliasResult::NoAlias;
    stream << "size";
    return AliasResult::FinalAlias;
  }
};

void PrintSizes(mlir::AsmPrinter& printer, mlir::MLIRContext* context,
                llvm::ArrayRef<Size> sizes) {
  printer << "[";
  llvm::interleaveComma(sizes, printer, [&](const Size& size) {
    PrintSize(printer, context, size);
  });
  printer << "]";
}

}  // namespace

// NOLINTNEXTLINE: LLVM's name.
static llvm::hash_code hash_value(const Shape& shape) {
  return llvm::hash_combine_range(shape);
}

TensorType TensorType::WithDim(int axis, const Size& dim) const {
  Shape shape(getShape());
  shape[axis] = dim;
  return WithShape(shape);
}

mlir::Type TensorType::parse(mlir::AsmParser& parser) {
  Shape shape;
  mlir::Type element;
  if (parser.parseLess() || ParseSizes(parser, shape) || parser.parseComma() ||
      parser.parseType(element) || parser.parseGreater()) {
    return {};
  }
  return get(shape, element);
}

void TensorType::print(mlir::AsmPrinter& printer) const {
  printer << "<";
  PrintSizes(printer, getContext(), getShape());
  printer << ", " << getElement() << ">";
}

mlir::Attribute SizeAttr::parse(mlir::AsmParser& parser, mlir::Type /*type*/) {
  Size size;
  if (parser.parseLess() || ParseSize(parser, size) || parser.parseGreater()) {
    return {};
  }
  return get(parser.getContext(), size);
}

void SizeAttr::print(mlir::AsmPrinter& printer) const {
  printer << "<";
  PrintSize(printer, getContext(), getValue(),
            /*defines=*/getValue().AsAtom() != nullptr);
  printer << ">";
}

mlir::Attribute SizesAttr::parse(mlir::AsmParser& parser, mlir::Type /*type*/) {
  Shape sizes;
  if (parser.parseLess() || ParseSizes(parser, sizes) ||
      parser.parseGreater()) {
    return {};
  }
  return get(parser.getContext(), sizes);
}

void SizesAttr::print(mlir::AsmPrinter& printer) const {
  printer << "<";
  PrintSizes(printer, getContext(), getValue());
  printer << ">";
}

}  // namespace lithe::ir

#include "lithe_dialect.cc.inc"
#include "lithe_enums.cc.inc"
#include "lithe_interfaces.cc.inc"
#define GET_ATTRDEF_CLASSES
#include "lithe_attrs.cc.inc"
#define GET_TYPEDEF_CLASSES
#include "lithe_types.cc.inc"
#define GET_OP_CLASSES
#include "lithe_ops.cc.inc"

void lithe::ir::LitheDialect::initialize() {
  addAttributes<SizeAttr, SizesAttr>();
  addTypes<TensorType, ArrayType>();
  addInterfaces<Aliases>();
  AddBytecodeInterface(*this);
  addOperations<
#define GET_OP_LIST
#include "lithe_ops.cc.inc"
      >();
}
