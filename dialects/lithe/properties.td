// What an op may declare about itself. Passes ask these, through properties.h,
// and never keep a list of ops. An op that says nothing stays where it is, is
// not rewritten, and is recomputed by a backward pass.
//
// A parameter of type `code` is a C++ expression in a method of the op.

#ifndef LITHE_DIALECTS_LITHE_PROPERTIES_TD
#define LITHE_DIALECTS_LITHE_PROPERTIES_TD

include "mlir/IR/OpBase.td"

// Each has a line in traits.h.
class Lithe_Trait<string name> : NativeOpTrait<name> {
  let cppNamespace = "::lithe::ir";
}

// Gives the op a method that returns `answer`.
class Lithe_Method<string type, string signature, code answer>
    : NativeOpTrait<"HasMethods", [], type # " " # signature # ";",
        type # " $cppClass::" # signature # " { return " # answer # "; }\n"> {
  let cppNamespace = "::lithe::ir";
}

class Lithe_Interface<string name, string type, string method,
                      dag arguments = (ins)> : OpInterface<name> {
  let cppNamespace = "::lithe::ir";
  let methods = [InterfaceMethod<"", type, method, arguments>];
}

// ---- What makes the op valid.

// `holds` chains the checks of verify_rules.h, as in `rules.Axis(...) && ...`.
// An op without it defines verify() in a verify_*.cc.
class Lithe_Verify<code holds> : NativeOpTrait<"HasMethods", [], "", [{
  ::llvm::LogicalResult $cppClass::verify() {
    const ::lithe::ir::Rules rules(*this);
    return ::llvm::success(}] # holds # ");\n}\n"> {
  let cppNamespace = "::lithe::ir";
}

// ---- How the op is compiled. Each op of the lithe dialect has one of these.

// Kernels compute it, by position.
def Lithe_Fusable : Lithe_Trait<"Fusable">;

// A call of runtime/routines/NAME.cc, with its operands, its allocated results
// and the `parameters`, which are integers or sizes. It binds no symbol.
def Lithe_RoutineInterface : OpInterface<"Routine"> {
  let cppNamespace = "::lithe::ir";
  let methods = [InterfaceMethod<"", "::llvm::StringRef", "RoutineName">,
                 InterfaceMethod<"", "::lithe::ir::Shape", "Parameters">];
}
class Lithe_Routine<string name, code parameters = ""> : TraitList<[
    Lithe_RoutineInterface,
    Lithe_Method<"::llvm::StringRef", "RoutineName()", "\"" # name # "\"">,
    Lithe_Method<"::lithe::ir::Shape", "Parameters()",
                 "::lithe::ir::SizesOf(" # parameters # ")">]>;

// The code between kernels has a case for it.
def Lithe_Hosted : Lithe_Trait<"Hosted">;

// A pass after autodiff turns it into other ops.
def Lithe_Lowered : Lithe_Trait<"Lowered">;

// It is gone once gradients are expanded, so the interpreter never meets it.
def Lithe_Expanded : Lithe_Trait<"Expanded">;

// ---- What the op computes.

// No float result depends on a float operand. Any other op needs a rule in
// compiler/autodiff.
def Lithe_NoGradient : Lithe_Trait<"NoGradient">;

// A backward pass keeps the results rather than compute them again.
def Lithe_Costly : Lithe_Trait<"Costly">;

// The result is defined wherever the operands and symbols are in scope, with no
// check before it, so the op may leave a loop. Not so an op that trusts indices
// or splits.
def Lithe_MovableInterface : Lithe_Interface<"Movable", "bool", "IsMovable">;
class Lithe_MovableIf<code holds> : TraitList<[Lithe_MovableInterface,
    Lithe_Method<"bool", "IsMovable()", holds>]>;
def Lithe_Movable : Lithe_MovableIf<"true">;

// Each index of the result on `axis` comes from that index of the operands
// alone, by the same formula, so the op may run on any block of such rows.
def Lithe_RowWiseInterface
    : Lithe_Interface<"RowWise", "bool", "KeepsApart", (ins "int":$axis)>;
class Lithe_KeepsApartIf<code holds> : TraitList<[Lithe_RowWiseInterface,
    Lithe_Method<"bool", "KeepsApart([[maybe_unused]] int axis)", holds>]>;
def Lithe_KeepsApart : Lithe_KeepsApartIf<"true">;
def Lithe_AlongAxis : Lithe_KeepsApartIf<"axis != static_cast<int>(getAxis())">;

// Each row of the result is a product of that row of the first operand with all
// of `weight`, so one large product can do the work of a loop's small ones.
def Lithe_WeightedInterface
    : Lithe_Interface<"Weighted", "::mlir::Value", "SharedWeight">;
class Lithe_TimesWeightIf<code weight, code holds> : TraitList<[
    Lithe_WeightedInterface,
    Lithe_Method<"::mlir::Value", "SharedWeight()",
        "(" # holds # ") ? ::mlir::Value(" # weight # ") : nullptr">]>;

// The result is linear in these operands together, while the others are fixed.
def Lithe_LinearInterface : Lithe_Interface<"Linear",
    "::llvm::SmallVector<::mlir::Value, 2>", "LinearOperands">;
class Lithe_LinearIn<code operands, code holds = "true"> : TraitList<[
    Lithe_LinearInterface,
    Lithe_Method<"::llvm::SmallVector<::mlir::Value, 2>", "LinearOperands()",
        "(" # holds # ") ? ::llvm::SmallVector<::mlir::Value, 2>(" #
        "::mlir::ValueRange(" # operands # ")) " #
        ": ::llvm::SmallVector<::mlir::Value, 2>()">]>;
class Lithe_LinearIf<code holds> : Lithe_LinearIn<"(*this)->getOperands()", holds>;
def Lithe_Linear : Lithe_LinearIf<"true">;

// Each element of the result is an element of a linear operand.
def Lithe_Copies : Lithe_Trait<"Copies">;

// The result is its first operand with a part changed, and may take its memory.
def Lithe_UpdatesPart : Lithe_Trait<"UpdatesPart">;

// It may give one value to many elements of the result.
def Lithe_Repeats : Lithe_Trait<"Repeats">;

// It does nothing if the result has the type of its one operand.
def Lithe_TypeDecides : Lithe_Trait<"TypeDecides">;

// The result is its operand in memory, at another offset and other strides.
// `Restride` is defined in properties.cc.
def Lithe_StridedInterface : Lithe_Interface<"Strided", "void", "Restride",
    (ins "::lithe::ir::Size&":$offset, "::lithe::ir::Shape&":$strides)>;
defvar Lithe_Strided = DeclareOpInterfaceMethods<Lithe_StridedInterface>;

// It combines elements by its `kind`, from that kind's identity.
def Lithe_Reduces
    : Lithe_Interface<"Reduces", "::lithe::ir::Reduction", "getKind">;

// Its gradient may go to some elements of its operands and not to others.
def Lithe_ChooserInterface : Lithe_Interface<"Chooser", "bool", "Chooses">;
class Lithe_ChoosesIf<code holds> : TraitList<[Lithe_ChooserInterface,
    Lithe_Method<"bool", "Chooses()", holds>]>;
def Lithe_Chooses : Lithe_ChoosesIf<"true">;
def Lithe_ChoosesExtreme : Lithe_ChoosesIf<[{
  getKind() == decltype(getKind())::kMax || getKind() == decltype(getKind())::kMin
}]>;

// The result differs between the processes of a job, even for equal operands.
def Lithe_PerProcess : Lithe_Trait<"PerProcess">;

// ---- Ops in kernels.

// An element comes from the same row-major position of each operand.
def Lithe_KeepsPosition : Lithe_Trait<"KeepsPosition">;

// It makes each row from several, and so ends the kernel that it is in.
def Lithe_CombinesRows : Lithe_Trait<"CombinesRows">;

// Operands and result have one shape, and each element is computed alone.
def Lithe_Elementwise : TraitList<[Lithe_Trait<"Elementwise">, Lithe_Fusable,
    Lithe_KeepsPosition, Lithe_Movable, Lithe_KeepsApart]>;

// Computes nothing: the elements come from the first operand by position, or
// from the position alone. Fusion repeats such an op in each user.
def Lithe_Indexing : TraitList<[Lithe_Trait<"Indexing">, Lithe_Fusable]>;

// ---- Structure and effects. Effects themselves are MLIR's MemoryEffects.

// The results bind those symbols of their dims that are not bound yet.
def Lithe_BinderInterface : Lithe_Interface<"Binder", "bool", "BindsSymbols">;
class Lithe_BindsIf<code holds> : TraitList<[Lithe_BinderInterface,
    Lithe_Method<"bool", "BindsSymbols()", holds>]>;
def Lithe_Binds : Lithe_BindsIf<"true">;

// Its region binds these symbols on entry, and its block arguments bind none.
def Lithe_EntryBinderInterface
    : Lithe_Interface<"EntryBinder", "::lithe::ir::Shape", "EntrySymbols">;
class Lithe_BindsOnEntry<code symbols> : TraitList<[Lithe_EntryBinderInterface,
    Lithe_Method<"::lithe::ir::Shape", "EntrySymbols()", symbols>]>;

// It runs one of its regions once, and returns what that yields.
def Lithe_Branch : Lithe_Trait<"Branch">;

// It repeats its region on state that starts from `inits`.
def Lithe_Loop
    : Lithe_Interface<"Loop", "::mlir::MutableOperandRange", "getInitsMutable">;

// It may fail the call, and else returns the value that it guards.
def Lithe_Guard : Lithe_Trait<"Guard">;

// Its point is not what it computes, so it is never folded or merged.
def Lithe_Opaque : Lithe_Trait<"Opaque">;

// It only steers gradients. Afterwards its first operand takes its place.
def Lithe_Marker : Lithe_Trait<"Marker">;

// It hands its operands on, and never looks at their elements.
def Lithe_HandsOn : Lithe_Trait<"HandsOn">;

// Its result holds references to its operands.
def Lithe_KeepsOperands : Lithe_Trait<"KeepsOperands">;

// Its result is in memory that the function does not release.
def Lithe_Borrowed : Lithe_Trait<"Borrowed">;

// Trips of a loop that holds it cannot run in parallel.
def Lithe_Serial : Lithe_Trait<"Serial">;

#endif  // LITHE_DIALECTS_LITHE_PROPERTIES_TD
