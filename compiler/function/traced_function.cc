#include "compiler/function/traced_function.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "compiler/function/carrying_trace.h"
#include "compiler/pipeline.h"
#include "compiler/tracer/any_traced.h"
#include "compiler/tracer/distributed.h"
#include "compiler/tracer/tracer.h"
#include "dialects/lithe/bytecode.h"
#include "lithe/status_macros.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "runtime/system/fork.h"

namespace lithe::internal {
namespace {

using ir::Shape;
using ir::Size;
using mlir::Value;

// Turns specs into the leaves of a function, and results back into specs.
class Boundary {
 public:
  Boundary(OpContext& op, mlir::Block* entry, const Signature& signature)
      : op_(op), entry_(entry), signature_(signature) {}

  AnyTraced AddArgument(int index) {
    const Spec& spec = signature_[index];
    const mlir::Type element =
        ElementTypeOf(spec.dtype(), op_.emit().getContext());
    AnyTraced value;
    Shape dims;
    for (auto [axis, dim] : llvm::enumerate(spec.dims())) {
      if (!dim.is_ragged()) {
        dims.push_back(UniformDim(index, axis));
        continue;
      }
      AddCarrier(dims);
      Value splits = AddLeaf({ir::Product(dims) + 1}, op_.emit().getI64Type());
      const RaggedAxis& rows = value.ragged.emplace_back(
          NameRows(index, axis,
                   {Shape(llvm::drop_begin(dims, value.is_ragged())), splits}));
      dims = {rows.total};
    }
    if (spec.kind() != Spec::Kind::kTensorArray) {
      value.values = AddLeaf(dims, element);
      return value;
    }
    AddCarrier(ZeroVarying(dims));
    return Traced(entry_->addArgument(
        ir::ArrayType::get(ir::TensorType::get(dims, element)), Loc()));
  }

  Spec AddResult(const AnyTraced& value, llvm::SmallVector<Value>& leaves) {
    const ir::TensorType type = value.tensor_type();
    Spec::Kind kind =
        value.is_ragged() ? Spec::Kind::kRaggedTensor : Spec::Kind::kTensor;
    if (value.is_array()) {
      kind = Spec::Kind::kTensorArray;
      leaves.push_back(op_.emit().Carrier(ZeroVarying(type.getShape())));
    }
    leaves.append(ToLeaves(op_.emit(), value));
    std::vector<Dim> dims;
    size_t level = 0;
    for (const Size& dim :
         value.is_array() ? Shape(type.getShape()) : value.shape()) {
      dims.push_back(value.is_ragged() && dim.IsVarying()
                         ? ToDim(value.ragged[level++])
                         : ToDim(dim));
    }
    return Spec(kind, "", DTypeOf(type.getElement()), std::move(dims));
  }

 private:
  mlir::Location Loc() { return op_.emit().getLoc(); }

  static Shape ZeroVarying(llvm::ArrayRef<Size> dims) {
    return llvm::map_to_vector<4>(
        dims, [](const Size& dim) { return dim.IsVarying() ? 0 : dim; });
  }

  Value AddLeaf(llvm::ArrayRef<Size> shape, mlir::Type element) {
    return entry_->addArgument(ir::TensorType::get(shape, element), Loc());
  }

  void AddCarrier(Shape dims) {
    dims.push_back(0);
    AddLeaf(dims, op_.emit().getI1Type());
  }

  std::string AxisLabel(int index, int axis) const {
    return absl::StrCat("axis ", axis, " of ",
                        ArgumentLabel(signature_, index));
  }

  std::string ArgumentStem(int index) const {
    const std::string& name = signature_[index].name();
    return name.empty() ? absl::StrCat("arg", index) : name;
  }

  // The rows of an earlier argument that has the same name on this axis.
  const RaggedAxis* NamedRows(int index, int axis) const {
    const Spec& spec = signature_[index];
    if (axis >= spec.rank() || !spec.dims()[axis].is_ragged()) return nullptr;
    auto found = named_rows_.find(spec.dims()[axis].name());
    return found == named_rows_.end() ? nullptr : &found->second;
  }

  Size UniformDim(int index, int axis) {
    const Spec& spec = signature_[index];
    const Dim& dim = spec.dims()[axis];
    if (dim.is_static()) return dim.size();
    if (!dim.name().empty()) {
      auto [entry, is_new] = named_dims_.try_emplace(dim.name());
      if (is_new) {
        entry->second =
            op_.tracer().FreshSymbol(dim.name(), AxisLabel(index, axis));
      }
      return entry->second;
    }
    if (spec.kind() == Spec::Kind::kTensorArray) return Size::Varying();
    // Equal splits are equally many.
    const RaggedAxis* rows = axis == 0 ? NamedRows(index, 1) : nullptr;
    if (rows != nullptr) return rows->rows();
    return op_.tracer().FreshSymbol(
        absl::StrCat(ArgumentStem(index), "_", axis), AxisLabel(index, axis));
  }

  // Completes `rows` with its total. The caller checks that rows of one name
  // are equal, so they share their splits.
  RaggedAxis NameRows(int index, int axis, RaggedAxis rows) {
    if (const RaggedAxis* earlier = NamedRows(index, axis)) {
      rows.total = earlier->total;
      if (earlier->rows() == rows.rows()) rows.splits = earlier->splits;
      return rows;
    }
    const std::string& name = signature_[index].dims()[axis].name();
    rows.total = op_.tracer().FreshSymbol(
        (name.empty() ? ArgumentStem(index) : name) + "_total",
        "the total length of " + AxisLabel(index, axis));
    if (!name.empty()) named_rows_[name] = rows;
    return rows;
  }

  Dim ToDim(const Size& size) const {
    if (size.IsStatic()) return size.constant();
    for (const auto& [name, named] : named_dims_) {
      if (named == size) return name;
    }
    return None;
  }

  Dim ToDim(const RaggedAxis& rows) const {
    for (const auto& [name, named] : named_rows_) {
      if (named.splits == rows.splits) return Ragged(name);
    }
    return Ragged;
  }

  OpContext& op_;
  mlir::Block* entry_;
  const Signature& signature_;
  std::map<std::string, Size> named_dims_;
  std::map<std::string, RaggedAxis> named_rows_;
};

std::vector<int> MatchedAxes(Tracer& tracer, const AnyTraced& argument) {
  std::vector<int> axes;
  if (argument.is_array()) return axes;
  for (auto [axis, dim] : llvm::enumerate(argument.shape())) {
    const Tracer::Symbol* symbol = tracer.FindSymbol(dim.AsSymbol());
    if (symbol != nullptr && symbol->matched) axes.push_back(axis);
  }
  return axes;
}

// Ends `function` with `results`, and stores it in `traced`.
void Return(OpContext& op, Boundary& boundary, mlir::func::FuncOp function,
            const AnyTracedList& results, TracedFunction& traced) {
  if (!op.ok()) return;
  llvm::SmallVector<Value> leaves;
  for (auto [i, result] : llvm::enumerate(results)) {
    traced.interface.results.push_back(boundary.AddResult(result, leaves));
    if (absl::Status valid = traced.interface.results[i].Validate();
        !valid.ok()) {
      op.Fail(absl::StrCat("result ", i, ": ", valid.message()));
    }
  }
  if (!op.ok()) return;
  mlir::func::ReturnOp::create(op.emit(), leaves);
  function.setType(
      op.emit().getFunctionType(function.front().getArgumentTypes(),
                                mlir::ValueRange(leaves).getTypes()));
  traced.bytecode = ir::ToBytecode(function->getParentOfType<mlir::ModuleOp>());
}

bool Carries(const AnyExpr& result) {
  const Expr* x = std::get_if<Expr>(&result);
  return x && (IsPadded(*x) || ProbabilitiesOf(*x));
}

// Ends `function` anew, with what the results carry.
void AddCarryingTrace(OpContext& op, Boundary& boundary,
                      mlir::func::FuncOp function, const Flat& returned,
                      Location loc, TracedFunction& traced) {
  CarryingTrace carrying = {{.interface = traced.interface}, {"Trace", loc}};
  carrying.packed.interface.results.clear();
  function.front().back().erase();
  Return(op, boundary, function, GetAll(op, carrying.results.Pack(returned)),
         carrying.packed);
  // No caller can take a gradient for a value of this trace.
  for (Crossing::Note& note : carrying.results.notes()) note.to_bypass.clear();
  traced.carrying = std::make_shared<CarryingTrace>(std::move(carrying));
}

// Fills in `function` and `traced`.
absl::Status BuildBody(mlir::func::FuncOp function, const Body& body,
                       const TraceOptions& options, Location loc,
                       TracedFunction& traced) {
  const Signature& signature = traced.interface.signature;
  mlir::Block* entry = function.addEntryBlock();
  Tracer tracer(entry, options.mode, loc);
  tracer.set_precision(options.precision);
  if (options.distributed) BeginDistributed(tracer);
  OpContext op("Trace", loc);
  std::vector<Spec::Kind> kinds;
  for (const Spec& spec : signature) kinds.push_back(spec.kind());
  if (absl::Status valid = Validate(signature); !valid.ok()) {
    op.Fail(std::string(valid.message()));
  } else if (std::string why = RefuseParameters(body, kinds); !why.empty()) {
    op.Fail(why);
  }
  LITHE_RETURN_IF_ERROR(tracer.status());

  Boundary boundary(op, entry, signature);
  AnyTracedList arguments;
  for (int i = 0; i < std::ssize(signature); ++i) {
    arguments.push_back(boundary.AddArgument(i));
  }
  const Flat handles = AllResults(op, arguments);
  tracer.set_active_op(nullptr);
  const Flat returned = body.run(handles);
  const AnyTracedList results = GetAll(op, returned);
  EndDistributed(op);
  Return(op, boundary, function, results, traced);
  LITHE_RETURN_IF_ERROR(tracer.status());

  for (core::VariableUse& use : tracer.variables()) {
    if (tracer.trains() && !use.trainable) {
      use.trainable = use.variable.trainable();
    }
  }
  traced.interface.variables = tracer.variables();
  traced.warnings = tracer.warnings();
  for (const AnyTraced& argument : arguments) {
    traced.matched_axes.push_back(MatchedAxes(tracer, argument));
  }
  if (!options.distributed && llvm::any_of(returned, Carries)) {
    AddCarryingTrace(op, boundary, function, returned, loc, traced);
  }
  return tracer.status();
}

}  // namespace

std::string RefuseParameters(const Body& body,
                             const std::vector<Spec::Kind>& kinds) {
  if (!body.variadic && body.parameters.size() != kinds.size()) {
    return absl::StrCat("the body takes ", body.parameters.size(),
                        " parameters, but there are ", kinds.size(),
                        " arguments");
  }
  for (auto [i, kind] : llvm::enumerate(kinds)) {
    const Parameter parameter = body.parameters[body.variadic ? 0 : i];
    const bool is_array = kind == Spec::Kind::kTensorArray;
    if (parameter == (is_array ? Parameter::kExpr : Parameter::kArray)) {
      return absl::StrCat("argument ", i, " is ", is_array ? "" : "not ",
                          "a tensor array, so the body must take it as ",
                          is_array ? "a TensorArrayExpr" : "an Expr");
    }
  }
  return "";
}

absl::StatusOr<TracedFunction> TraceBody(const Signature& signature,
                                         const Body& body,
                                         const TraceOptions& options,
                                         Location loc) {
  const core::ForkDelay mlir_locks;
  const std::unique_ptr<mlir::MLIRContext> context = CreateContext();
  mlir::OpBuilder builder(context.get());
  mlir::OwningOpRef module = mlir::ModuleOp::create(builder.getUnknownLoc());
  builder.setInsertionPointToEnd(module->getBody());
  auto function =
      mlir::func::FuncOp::create(builder, builder.getUnknownLoc(), "traced",
                                 builder.getFunctionType({}, {}));

  TracedFunction traced = {
      .interface = {.name = options.name, .signature = signature}};
  LITHE_RETURN_IF_ERROR(BuildBody(function, body, options, loc, traced));
  return traced;
}

absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> ParseModule(
    const TracedFunction& function, mlir::MLIRContext& context) {
  const core::ForkGuard mlir_locks;
  std::string error;
  const mlir::ScopedDiagnosticHandler handler(
      &context, [&](mlir::Diagnostic& diagnostic) {
        if (!error.empty()) return;
        llvm::raw_string_ostream(error)
            << diagnostic.getLocation() << ": " << diagnostic;
      });
  auto module = ir::FromBytecode(function.bytecode, context);
  if (!module) return absl::InternalError("the trace is not valid: " + error);
  return module;
}

}  // namespace lithe::internal
