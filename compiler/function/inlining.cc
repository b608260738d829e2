// Calls a function inside another trace, by copying its ops there.

#include "absl/strings/str_cat.h"
#include "compiler/function/carrying_trace.h"
#include "compiler/function/function_state.h"
#include "compiler/tracer/any_traced.h"
#include "compiler/tracer/masked_call.h"
#include "compiler/tracer/precision.h"
#include "compiler/tracer/tracer.h"
#include "dialects/lithe/symbols.h"
#include "llvm/ADT/StringExtras.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"

namespace lithe {
namespace internal {
namespace {

using ir::Size;

class Inliner {
 public:
  Inliner(OpContext& op, const core::Interface& interface,
          mlir::func::FuncOp callee)
      : op_(op),
        interface_(interface),
        body_(callee.front()),
        parameters_(body_.getArguments()) {}

  Flat Inline(llvm::ArrayRef<AnyTraced> arguments) {
    for (size_t i = 0; i < arguments.size() && op_.ok(); ++i) {
      Pass(i, arguments[i]);
    }
    if (!op_.ok()) return {};
    AdoptVariables();
    ir::SubstituteSymbols(body_.getParentOp(),
                          [&](llvm::StringRef name) { return Lookup(name); });
    for (mlir::Operation& original : body_.without_terminator()) Copy(original);
    const Leaves returned = llvm::map_to_vector<3>(
        body_.getTerminator()->getOperands(),
        [&](mlir::Value value) { return values_.lookup(value); });
    llvm::ArrayRef<mlir::Value> rest = returned;
    Flat results;
    for (const Spec& spec : interface_.results) {
      const auto own = rest.take_front(core::LeafCount(spec));
      rest = rest.drop_front(own.size());
      const bool skip_carrier = spec.kind() == Spec::Kind::kTensorArray;
      results.push_back(
          AnyResult(op_, FromLeaves(op_.emit(), own.drop_front(skip_carrier))));
    }
    return results;
  }

 private:
  // The caller's size for one of the callee's. Other symbols get new names.
  Size Translate(const Size& size) {
    return size.Substitute([&](llvm::StringRef name) { return Lookup(name); });
  }

  std::optional<Size> Lookup(llvm::StringRef name) {
    if (Size::Symbol(name).IsVarying()) return std::nullopt;
    auto [entry, is_new] = symbols_.try_emplace(name);
    if (is_new) {
      entry->second = op_.FreshSymbol(name, "a size in the called function");
    }
    return entry->second;
  }

  static bool CanBe(const AnyTraced& argument, const Spec& spec) {
    if (argument.is_array() != (spec.kind() == Spec::Kind::kTensorArray) ||
        DTypeOf(argument.tensor_type().getElement()) != spec.dtype()) {
      return false;
    }
    const bool is_array = argument.is_array();
    return llvm::equal(is_array ? ir::Shape(argument.tensor_type().getShape())
                                : argument.shape(),
                       spec.dims(), [&](const Size& found, const Dim& dim) {
                         return !found.IsVarying() ||
                                (is_array ? dim == None : dim.is_ragged());
                       });
  }

  void Pass(int index, const AnyTraced& argument) {
    const Spec& spec = interface_.signature[index];
    const std::string mismatch = ArgumentLabel(interface_.signature, index) +
                                 " must be " + spec.ToString() + ", but is " +
                                 Describe(argument);
    if (!CanBe(argument, spec)) {
      op_.Fail(mismatch);
      return;
    }
    ir::Emitter& emit = op_.emit();
    Leaves leaves;
    if (argument.is_array()) {
      ir::Shape dims(argument.tensor_type().getShape());
      for (auto [size, dim] : llvm::zip_equal(dims, spec.dims())) {
        if (dim == None) size = 0;
      }
      leaves = {emit.Carrier(dims), argument.values};
    } else {
      const auto ragged =
          llvm::map_to_vector(spec.dims(), std::mem_fn(&Dim::is_ragged));
      const Traced value = MakeRagged(emit, argument, ragged);
      leaves = ToLeaves(emit, value);
      MatchNamedRows(index, value);
    }
    for (mlir::Value leaf : leaves) {
      if (!op_.ok()) return;
      PassLeaf(leaf, parameters_.front(), mismatch);
      parameters_ = parameters_.drop_front();
    }
  }

  void MatchNamedRows(int index, const Traced& value) {
    for (auto [level, own] : llvm::enumerate(value.ragged)) {
      const std::string& name =
          interface_.signature[index].dims()[value.AxisOf(level)].name();
      if (name.empty() || !op_.ok()) continue;
      const RaggedAxis flat = {{own.rows()}, own.splits, own.total};
      const RaggedAxis& first = rows_.try_emplace(name, flat).first->second;
      op_.MatchRows({op_.emit().Carrier(own.total), flat}, first,
                    "the arguments that are ragged(" + name + ")");
    }
  }

  void PassLeaf(mlir::Value leaf, mlir::Value parameter,
                const std::string& mismatch) {
    if (auto type = mlir::dyn_cast<ir::TensorType>(parameter.getType())) {
      for (auto [axis, dim] : llvm::enumerate(type.getShape())) {
        if (!dim.OffsetSymbol().empty()) {
          symbols_.try_emplace(dim.OffsetSymbol(),
                               ir::ShapeOf(leaf)[axis] - dim.constant());
        }
        leaf = op_.MatchDim(leaf, axis, Translate(dim),
                            EscapeBraces(mismatch) + ": {s0} is not {s1}");
        if (!op_.ok()) return;
      }
    }
    // The callee's gradients must tell its parameters from other values.
    const mlir::Type type = ir::SubstituteSymbols(
        parameter.getType(),
        [&](llvm::StringRef name) { return Lookup(name); });
    if (type != leaf.getType() ||
        llvm::any_of(parameter.getUsers(), llvm::IsaPred<ir::GradientOp>)) {
      leaf = Identity(op_.emit(), leaf, type);
    }
    values_.map(parameter, leaf);
  }

  void AdoptVariables() {
    Tracer& tracer = op_.tracer();
    for (const core::VariableUse& use : interface_.variables) {
      numbers_.push_back(tracer.UseVariable(use.variable));
      tracer.variables()[numbers_.back()].assigned |= use.assigned;
      if (use.trainable) tracer.RelyOnTrainable(use.variable, *use.trainable);
    }
  }

  void Copy(mlir::Operation& original) {
    mlir::Operation* copy = op_.emit().clone(original, values_);
    SettlePrecision(copy, op_.tracer().precision());
    copy->walk([&](mlir::Operation* each) {
      if (auto read = mlir::dyn_cast<ir::ReadVariableOp>(each)) {
        read.setVariable(numbers_[read.getVariable()]);
      } else if (auto assign = mlir::dyn_cast<ir::AssignVariableOp>(each)) {
        assign.setVariable(numbers_[assign.getVariable()]);
      } else if (auto gradient = mlir::dyn_cast<ir::GradientOp>(each)) {
        gradient.setVariables(llvm::map_to_vector(
            gradient.getVariables(), [&](int64_t i) { return numbers_[i]; }));
      }
    });
  }

  OpContext& op_;
  const core::Interface& interface_;
  mlir::Block& body_;
  // Those that have no argument yet.
  mlir::ValueRange parameters_;
  mlir::IRMapping values_;
  llvm::StringMap<Size> symbols_;
  llvm::StringMap<RaggedAxis> rows_;
  llvm::SmallVector<int64_t> numbers_;
};

Flat CopyTrace(const TracedFunction& traced, const Flat& handles,
               Location loc) {
  OpContext op("Apply", loc);
  const AnyTracedList arguments = GetAll(op, handles);
  const Signature& signature = traced.interface.signature;
  if (arguments.size() != signature.size()) {
    op.Fail(absl::StrCat("the function takes ", ToString(signature),
                         ", but got ", arguments.size(), " arguments"));
  }
  // Callers may index the results even after a failure.
  const Flat failed(traced.interface.results.size());
  if (!op.ok()) return failed;
  const TracedFunction& copied =
      traced.carrying ? traced.carrying->packed : traced;
  auto module = ParseModule(copied, *op.emit().getContext());
  if (!module.ok()) {
    op.Fail(std::string(module.status().message()));
    return failed;
  }
  auto callee = mlir::cast<mlir::func::FuncOp>((*module)->getBody()->front());
  Flat results = Inliner(op, copied.interface, callee).Inline(arguments);
  if (traced.carrying) results = traced.carrying->results.Unpack(results);
  RefuseCountedPadding(op, handles, results);
  return op.ok() ? results : failed;
}

Flat RunBody(const Body& body, const TraceOptions& options,
             const Flat& arguments, Location loc) {
  std::vector<Spec::Kind> kinds;
  for (const AnyExpr& argument : arguments) {
    kinds.push_back(std::holds_alternative<Expr>(argument)
                        ? Spec::Kind::kTensor
                        : Spec::Kind::kTensorArray);
  }
  Flat parameters;
  {
    OpContext op("Apply", loc);
    if (std::string why = RefuseParameters(body, kinds); !why.empty()) {
      return op.Fail(why);
    }
    parameters = PassMasks(arguments, [&](const Flat& bare) {
      return AllResults(op, GetAll(op, bare));
    });
  }
  const Scope scope(options.name, loc);
  const ModeScope mode(options.mode == Mode::kUnspecified ? CurrentMode()
                                                          : options.mode);
  const PrecisionScope precision(options.precision);
  return body.run(parameters);
}

}  // namespace
}  // namespace internal

internal::Flat Function::TraceCall(const internal::Flat& arguments,
                                   const internal::Flat* wanted,
                                   Location loc) const {
  using internal::OpContext;
  if (state_ == nullptr) {
    return OpContext("Apply", loc).Fail("the Function is empty");
  }
  if (state_->options().distributed) {
    return OpContext("Apply", loc)
        .Fail(
            "a distributed function cannot be part of another; call its body");
  }
  internal::Flat results =
      state_->declared()
          ? internal::CopyTrace(state_->declared()->traced(), arguments, loc)
          : internal::RunBody(*state_->body(), state_->options(), arguments,
                              loc);
  auto same_kind = [](const AnyExpr& a, const AnyExpr& b) {
    return a.index() == b.index();
  };
  if (wanted != nullptr && !llvm::equal(results, *wanted, same_kind)) {
    std::vector<std::string> types;
    for (const AnyExpr& result : results) {
      types.push_back(
          std::visit([](const auto& each) { return each.ToString(); }, result));
    }
    return OpContext("Apply", loc)
        .Fail("the function returns (" + llvm::join(types, ", ") +
              "); name those kinds of value in Apply<...>");
  }
  return results;
}

}  // namespace lithe
