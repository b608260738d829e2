// Reads functions that are written in the lithe dialect, and works out from the
// types of their leaves the interfaces that a trace would have given.

#include "compiler/aot/program.h"
#include "compiler/pipeline.h"
#include "compiler/tracer/traced.h"
#include "dialects/lithe/bytecode.h"
#include "dialects/lithe/verify.h"
#include "lithe/status_macros.h"
#include "mlir/Parser/Parser.h"
#include "runtime/files/file.h"
#include "runtime/values/errors.h"

namespace lithe::aot {
namespace {

using internal::Invalid;
using ir::Size;
using Types = llvm::ArrayRef<mlir::Type>;

// The dims that an empty bool tensor carries, if `type` is one.
std::optional<llvm::ArrayRef<Size>> Carried(mlir::Type type) {
  const auto tensor = mlir::dyn_cast<ir::TensorType>(type);
  if (!tensor || !tensor.getElement().isInteger(1) || tensor.Rank() == 0 ||
      tensor.getShape().back() != 0) {
    return std::nullopt;
  }
  return tensor.getShape().drop_back();
}

// Whether a carrier, its splits and a tensor that they divide come next.
bool StartsRaggedAxis(Types leaves) {
  if (leaves.size() < 3) return false;
  const auto dims = Carried(leaves[0]);
  const auto next = mlir::dyn_cast<ir::TensorType>(leaves[2]);
  return dims && !dims->empty() && next && next.Rank() > 0 &&
         leaves[1] ==
             ir::TensorType::get({ir::Product(*dims) + 1},
                                 mlir::IntegerType::get(next.getContext(), 64));
}

class SpecReader {
 public:
  explicit SpecReader(bool arguments) : arguments_(arguments) {}

  absl::StatusOr<std::vector<Spec>> ReadAll(Types leaves) {
    std::vector<Spec> specs;
    while (!leaves.empty()) {
      absl::StatusOr<Spec> spec = Read(leaves);
      LITHE_RETURN_IF_ERROR(internal::WithContext(
          absl::StrCat(arguments_ ? "argument " : "result ", specs.size()),
          spec.ok() ? spec->Validate() : spec.status()));
      specs.push_back(
          spec->WithName(arguments_ ? absl::StrCat("arg", specs.size()) : ""));
    }
    return specs;
  }

 private:
  // A call can only check that the dims of one name are equal.
  absl::Status Append(llvm::ArrayRef<Size> sizes) {
    for (const Size& size : sizes) {
      if (size.IsStatic()) {
        dims_.emplace_back(size.constant());
      } else if (!size.IsVarying() && !size.AsSymbol().empty()) {
        if (arguments_ && totals_.contains(size.AsSymbol()))
          return Reused(size);
        uniform_.insert(size.AsSymbol());
        dims_.emplace_back(size.AsSymbol().str());
      } else if (size.IsVarying() || !arguments_) {
        dims_.emplace_back(None);
      } else {
        return Invalid("a dim must be a number or a symbol, not ",
                       size.ToString());
      }
    }
    return absl::OkStatus();
  }

  absl::Status AppendRagged(const Size& total) {
    const llvm::StringRef name = total.AsSymbol();
    if (arguments_ && (name.empty() || uniform_.contains(name))) {
      return Reused(total);
    }
    totals_.insert(name);
    dims_.push_back(Ragged(arguments_ ? name.str() : ""));
    return absl::OkStatus();
  }

  static absl::Status Reused(const Size& total) {
    return Invalid("the total of a ragged axis, ", total.ToString(),
                   ", must be a symbol that is no other dim");
  }

  absl::StatusOr<Spec> Read(Types& leaves) {
    dims_.clear();
    Spec::Kind kind = Spec::Kind::kTensor;
    int skipped = 0;
    for (; StartsRaggedAxis(leaves); leaves = leaves.drop_front(2)) {
      LITHE_RETURN_IF_ERROR(Append(Carried(leaves[0])->drop_front(skipped)));
      LITHE_RETURN_IF_ERROR(
          AppendRagged(mlir::cast<ir::TensorType>(leaves[2]).getShape()[0]));
      kind = Spec::Kind::kRaggedTensor;
      skipped = 1;
    }
    mlir::Type type = leaves.consume_front();
    if (const auto carried = Carried(type);
        carried && skipped == 0 && !leaves.empty() &&
        mlir::isa<ir::ArrayType>(leaves[0])) {
      kind = Spec::Kind::kTensorArray;
      type = mlir::cast<ir::ArrayType>(leaves.consume_front()).getElement();
      const auto element = mlir::dyn_cast<ir::TensorType>(type);
      if (element && !llvm::equal(*carried, element.getShape(),
                                  [](const Size& held, const Size& dim) {
                                    return held == (dim.IsVarying() ? 0 : dim);
                                  })) {
        return Invalid(
            "the carrier must hold the dims of the array's elements");
      }
    }
    const auto tensor = mlir::dyn_cast<ir::TensorType>(type);
    if (!tensor) {
      return Invalid("an array must hold tensors, and follow its carrier");
    }
    LITHE_RETURN_IF_ERROR(Append(tensor.getShape().drop_front(skipped)));
    return Spec(kind, "", internal::DTypeOf(tensor.getElement()), dims_);
  }

  const bool arguments_;
  std::vector<Dim> dims_;
  llvm::StringSet<> uniform_;
  llvm::StringSet<> totals_;
};

// Calls `visit` with the number and the type of each use of a variable.
void ForEachUse(
    mlir::Operation* root,
    llvm::function_ref<void(uint64_t, mlir::Type, bool assigns)> visit) {
  root->walk([&](mlir::Operation* op) {
    if (auto read = mlir::dyn_cast<ir::ReadVariableOp>(op)) {
      visit(read.getVariable(), read.getType(), false);
    } else if (auto assign = mlir::dyn_cast<ir::AssignVariableOp>(op)) {
      visit(assign.getVariable(), assign.getValue().getType(), true);
    } else if (auto request = mlir::dyn_cast<ir::GradientOp>(op)) {
      for (auto [number, result] : llvm::zip(
               request.getVariables(),
               request.getResults().drop_front(request.getSources().size()))) {
        visit(number, result.getType(), false);
      }
    }
  });
}

absl::Status MakeVariables(mlir::ModuleOp module,
                           std::vector<Variable>& variables) {
  std::map<uint64_t, llvm::SetVector<mlir::Type>> uses;
  ForEachUse(module, [&](uint64_t number, mlir::Type type, bool) {
    uses[number].insert(type);
  });
  for (const auto& [number, types] : uses) {
    if (number != variables.size()) {
      return Invalid("variables must be numbered from 0 with no gap, but ",
                     variables.size(), " is never used");
    }
    const auto type = mlir::dyn_cast<ir::TensorType>(types[0]);
    if (!type || types.size() > 1) {
      return Invalid("variable ", number, " must have one tensor type");
    }
    const auto dims = llvm::map_to_vector(
        type.getShape(), [](const Size& dim) { return dim.constant(); });
    LITHE_ASSIGN_OR_RETURN(
        const Tensor zeros,
        Tensor::Zeros(internal::DTypeOf(type.getElement()), dims));
    variables.emplace_back(absl::StrCat("variable_", number), zeros);
  }
  return absl::OkStatus();
}

absl::Status AddFunction(mlir::func::FuncOp function, Program& program) {
  if (function.isExternal()) return Invalid("it has no body");
  core::Interface interface = {.name = function.getName().str()};
  LITHE_ASSIGN_OR_RETURN(interface.signature,
                         SpecReader(true).ReadAll(function.getArgumentTypes()));
  LITHE_ASSIGN_OR_RETURN(interface.results,
                         SpecReader(false).ReadAll(function.getResultTypes()));
  for (const Variable& variable : program.variables()) {
    interface.variables.push_back({variable});
  }
  ForEachUse(function, [&](uint64_t number, mlir::Type, bool assigns) {
    interface.variables[number].assigned |= assigns;
  });
  mlir::OwningOpRef alone = mlir::ModuleOp::create(function.getLoc());
  mlir::func::FuncOp copy = function.clone();
  // Its own name could be that of a routine which generated code calls.
  copy.setName("traced");
  alone->push_back(copy);
  program.functions.push_back({ir::ToBytecode(*alone), std::move(interface)});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Program> ParseTextProgram(std::string_view text,
                                         const std::string& path) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const std::unique_ptr<mlir::MLIRContext> context = CreateContext();
  mlir::OwningOpRef<mlir::ModuleOp> module;
  LITHE_RETURN_IF_ERROR(Diagnose(*context, [&] {
    module = mlir::parseSourceString<mlir::ModuleOp>(text, context.get(), path);
    return module && mlir::succeeded(ir::VerifyModule(*module));
  }));
  Program program;
  LITHE_RETURN_IF_ERROR(internal::WithContext(
      path, MakeVariables(*module, program.state().variables)));
  for (auto function : module->getOps<mlir::func::FuncOp>()) {
    LITHE_RETURN_IF_ERROR(internal::WithContext(
        path + ": function \"" + function.getName().str() + "\"",
        AddFunction(function, program)));
  }
  if (program.functions.empty()) return Invalid(path, ": it has no func.func");
  return program;
}

}  // namespace lithe::aot
