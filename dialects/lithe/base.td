#ifndef LITHE_DIALECTS_LITHE_BASE_TD
#define LITHE_DIALECTS_LITHE_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

include "dialects/lithe/properties.td"

def Lithe_Dialect : Dialect {
  let name = "lithe";
  let cppNamespace = "::lithe::ir";
  let summary = "Shape-polymorphic tensor programs";
  let description = [{
    Every dim of a tensor type is a size expression over symbols, so types alone
    give every shape and no op takes a shape operand.

    A symbol is *bound* by the first value in scope, in program order, that has
    it as a dim of the form `symbol + constant`: a function argument, a block
    argument or a result. It keeps its value to the end of that block; in a loop
    body it is bound afresh on each trip. Sibling blocks may reuse a name. An op
    depends on the binders of the symbols that it mentions, as it does on its
    operands (see symbols.h).

    A ragged value is several tensors: its flat values, and for each ragged axis
    its i64 splits and a *carrier*, an empty tensor `[dims..., 0]` that holds
    the uniform dims before that axis.
  }];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

def Lithe_Tensor : TypeDef<Lithe_Dialect, "Tensor"> {
  let mnemonic = "tensor";
  let summary = "dense tensor of f32, f64, bf16, i32, i64 or i1";
  let parameters = (ins
      TypeParameter<"::lithe::ir::Shape", "", "::llvm::ArrayRef<Size>">:$shape,
      "::mlir::Type":$element);
  let builders = [TypeBuilderWithInferredContext<
      (ins "::llvm::ArrayRef<Size>":$shape, "::mlir::Type":$element),
      [{ return $_get(element.getContext(), Shape(shape), element); }]>];
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    int Rank() const { return static_cast<int>(getShape().size()); }
    Size Count() const { return Product(getShape()); }
    bool IsFloat() const { return getElement().isFloat(); }
    TensorType WithShape(::llvm::ArrayRef<Size> shape) const {
      return get(shape, getElement());
    }
    TensorType WithElement(::mlir::Type element) const {
      return get(getShape(), element);
    }
    TensorType WithDim(int axis, const Size& dim) const;
  }];
}

def Lithe_Array : TypeDef<Lithe_Dialect, "Array"> {
  let mnemonic = "array";
  let summary = "immutable list of slots, each unwritten or holding an element";
  let description = [{
    The element is a tensor, whose dims may be `?` to differ between slots, or
    an array. An array type binds no symbol.
  }];
  let parameters = (ins "::mlir::Type":$element);
  let builders = [TypeBuilderWithInferredContext<(ins "::mlir::Type":$element),
      [{ return $_get(element.getContext(), element); }]>];
  let assemblyFormat = "`<` qualified($element) `>`";
}

def Lithe_Value : AnyTypeOf<[Lithe_Tensor, Lithe_Array]>;

def Lithe_SizeAttr : AttrDef<Lithe_Dialect, "Size"> {
  let mnemonic = "size";
  let parameters = (ins "::lithe::ir::Size":$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::lithe::ir::Size";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::lithe::ir::SizeAttr::get($_builder.getContext(), $0)";
}

def Lithe_SizesAttr : AttrDef<Lithe_Dialect, "Sizes"> {
  let mnemonic = "sizes";
  let parameters = (ins
      AttrParameter<"::lithe::ir::Shape", "", "::llvm::ArrayRef<Size>">:$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::llvm::ArrayRef<::lithe::ir::Size>";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = [{::lithe::ir::SizesAttr::get($_builder.getContext(),
                                                       ::lithe::ir::Shape($0))}];
}

// Cases are given as ["CppName", "spelling"].
class Lithe_Enum<string name, list<list<string>> cases>
    : I32EnumAttr<name, name,
                  !foreach(i, !range(cases),
                           I32EnumAttrCase<"k" # cases[i][0], i, cases[i][1]>)> {
  let cppNamespace = "::lithe::ir";
}

def Lithe_UnaryKind : Lithe_Enum<"UnaryKind", [
    ["Neg", "neg"], ["Abs", "abs"], ["Sign", "sign"], ["Not", "not"],
    ["Floor", "floor"], ["Ceil", "ceil"], ["Round", "round"], ["Sqrt", "sqrt"],
    ["Exp", "exp"], ["Expm1", "expm1"], ["Log", "log"], ["Log1p", "log1p"],
    ["Sin", "sin"], ["Cos", "cos"], ["Tanh", "tanh"], ["Sigmoid", "sigmoid"],
    ["Erf", "erf"], ["Trunc", "trunc"], ["Exp2", "exp2"], ["Log2", "log2"],
    ["Log10", "log10"], ["Tan", "tan"], ["Asin", "asin"], ["Acos", "acos"],
    ["Atan", "atan"], ["Sinh", "sinh"], ["Cosh", "cosh"], ["Asinh", "asinh"],
    ["Acosh", "acosh"], ["Atanh", "atanh"], ["Erfc", "erfc"],
    ["Erfinv", "erfinv"]]>;

def Lithe_BinaryKind : Lithe_Enum<"BinaryKind", [
    ["Add", "add"], ["Sub", "sub"], ["Mul", "mul"], ["Div", "div"],
    ["Pow", "pow"], ["Max", "max"], ["Min", "min"], ["FloorDiv", "floor_div"],
    ["FloorMod", "floor_mod"], ["And", "and"], ["Or", "or"],
    ["Atan2", "atan2"], ["Fmod", "fmod"], ["CopySign", "copy_sign"],
    ["BitAnd", "bit_and"], ["BitOr", "bit_or"], ["BitXor", "bit_xor"],
    ["ShiftLeft", "shift_left"], ["ShiftRight", "shift_right"]]>;

def Lithe_Predicate : Lithe_Enum<"Predicate", [
    ["Eq", "eq"], ["Ne", "ne"], ["Lt", "lt"], ["Le", "le"], ["Gt", "gt"],
    ["Ge", "ge"]]>;

// `set` keeps the later of two elements. Only a scatter takes it.
def Lithe_Reduction : Lithe_Enum<"Reduction", [
    ["Sum", "sum"], ["Prod", "prod"], ["Max", "max"], ["Min", "min"],
    ["Set", "set"]]>;

class Lithe_Op<string mnemonic, list<Trait> traits = []>
    : Op<Lithe_Dialect, mnemonic, traits> {
  let hasVerifier = 1;
}

// An assembly format that ends with the types of all operands and results.
class Typed<string start> {
  string format = start # " attr-dict `:` functional-type(operands, results)";
}

#endif  // LITHE_DIALECTS_LITHE_BASE_TD
