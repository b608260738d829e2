#include "compiler/interpreter/evaluator.h"

#include "compiler/interpreter/non_finite.h"
#include "compiler/interpreter/scalar.h"
#include "dialects/lithe/symbols.h"
#include "lithe/status_macros.h"
#include "llvm/ADT/DenseSet.h"

namespace lithe::interpreter {
namespace {

using ir::Size;
using mlir::dyn_cast;

int64_t Combine(Size::Atom::Kind kind, int64_t lhs, int64_t rhs) {
  const auto step = kind == Size::Atom::kMin   ? ir::BinaryKind::kMin
                    : kind == Size::Atom::kMax ? ir::BinaryKind::kMax
                                               : ir::BinaryKind::kFloorDiv;
  return Apply(step, Element::kI64, {lhs}, {rhs}).integer;
}

}  // namespace

LastUses FindLastUses(mlir::Operation* function) {
  LastUses last_uses;
  function->walk([&](mlir::Block* block) {
    llvm::DenseSet<mlir::Value> needed;
    for (mlir::Operation& op : llvm::reverse(*block)) {
      auto note = [&](mlir::Value value) {
        if (value.getParentBlock() == block && needed.insert(value).second) {
          last_uses[&op].push_back(value);
        }
      };
      llvm::for_each(op.getResults(), note);
      op.walk([&](mlir::Operation* nested) {
        llvm::for_each(nested->getOperands(), note);
      });
    }
  });
  return last_uses;
}

absl::Status Broken(mlir::Operation* op, const llvm::Twine& what) {
  return absl::InternalError((Describe(op) + ": internal error in " +
                              op->getName().getStringRef() + ": " + what)
                                 .str());
}

void Evaluator::Bind(llvm::StringRef symbol, int64_t value) {
  auto [entry, added] = symbols_.try_emplace(symbol, value);
  if (added) symbol_stack_.push_back(entry->getKey());
}

void Evaluator::UnbindAllBut(size_t count) {
  while (symbol_stack_.size() > count) {
    calls_.clear();
    symbols_.erase(symbol_stack_.back());
    symbol_stack_.pop_back();
  }
}

absl::StatusOr<int64_t> Evaluator::Evaluate(const Size::Atom& atom) const {
  if (atom.kind == Size::Atom::kSymbol) {
    auto symbol = symbols_.find(atom.text);
    if (symbol != symbols_.end()) return symbol->second;
    return absl::InternalError("unbound symbol " + atom.text);
  }
  if (auto known = calls_.find(atom.key()); known != calls_.end())
    return known->second;
  LITHE_ASSIGN_OR_RETURN(const int64_t lhs, Evaluate(atom.lhs));
  LITHE_ASSIGN_OR_RETURN(const int64_t rhs, Evaluate(atom.rhs));
  return calls_[atom.key()] = Combine(atom.kind, lhs, rhs);
}

absl::StatusOr<int64_t> Evaluator::Evaluate(const Size& size) const {
  int64_t sum = size.constant();
  if (size.IsStatic()) return sum;
  bool overflows = false;
  for (const Size::Term& term : size.terms()) {
    int64_t product = term.coefficient;
    for (const auto& atom : term.factors) {
      LITHE_ASSIGN_OR_RETURN(const int64_t factor, Evaluate(*atom));
      overflows |= __builtin_mul_overflow(product, factor, &product);
    }
    overflows |= __builtin_add_overflow(sum, product, &sum);
  }
  if (overflows) {
    return absl::ResourceExhaustedError("a size does not fit in 64 bits");
  }
  return sum;
}

absl::StatusOr<Dims> Evaluator::Evaluate(llvm::ArrayRef<Size> sizes) const {
  Dims dims;
  for (const Size& size : sizes) {
    LITHE_ASSIGN_OR_RETURN(dims.emplace_back(), Evaluate(size));
  }
  return dims;
}

absl::StatusOr<Tensor> Evaluator::Zeros(mlir::Type type) {
  auto tensor = mlir::cast<ir::TensorType>(type);
  LITHE_ASSIGN_OR_RETURN(Dims dims, Evaluate(tensor.getShape()));
  return call_.memory.Zeros(ElementOf(tensor.getElement()), dims);
}

absl::Status Evaluator::Define(mlir::Operation* op, mlir::ValueRange names,
                               Values values) {
  if (names.size() != values.size()) return Broken(op, "a value is missing");
  for (auto [name, value] : llvm::zip(names, values)) {
    auto type = dyn_cast<ir::TensorType>(name.getType());
    const Tensor* tensor = std::get_if<Tensor>(&value);
    if (!type && !tensor) continue;
    if (!type || !tensor || type.Rank() != std::ssize(tensor->dims) ||
        ElementOf(type.getElement()) != tensor->element) {
      return Broken(op, "a value is not of its type");
    }
    ir::ForEachBindableSymbol(type, [&](llvm::StringRef symbol, int axis) {
      Bind(symbol, tensor->dims[axis] - type.getShape()[axis].constant());
    });
  }
  for (auto [name, value] : llvm::zip(names, values)) {
    if (const Tensor* tensor = std::get_if<Tensor>(&value)) {
      for (auto [size, found] : llvm::zip(ir::ShapeOf(name), tensor->dims)) {
        LITHE_ASSIGN_OR_RETURN(int64_t needed, Evaluate(size));
        if (found == needed) continue;
        return Broken(op, "the dim " + size.ToString() + " should be " +
                              llvm::Twine(needed) + ", but is " +
                              llvm::Twine(found));
      }
    }
    values_[name] = std::move(value);
  }
  return absl::OkStatus();
}

absl::StatusOr<Values> Evaluator::OperandsOf(mlir::Operation* op) const {
  Values operands;
  operands.reserve(op->getNumOperands());
  for (mlir::Value name : op->getOperands()) {
    operands.push_back(values_.at(name));
    if (const Tensor* tensor = std::get_if<Tensor>(&operands.back())) {
      LITHE_RETURN_IF_ERROR(CheckUse(*tensor, op));
    }
  }
  return operands;
}

absl::StatusOr<Values> Evaluator::RunBlock(mlir::Block& block,
                                           Values arguments) {
  const size_t outer_symbols = symbol_stack_.size();
  LITHE_RETURN_IF_ERROR(
      Define(block.getParentOp(), block.getArguments(), std::move(arguments)));
  Values operands;
  for (mlir::Operation& op : block) {
    LITHE_ASSIGN_OR_RETURN(operands, OperandsOf(&op));
    if (&op != &block.back()) {
      LITHE_ASSIGN_OR_RETURN(Values results,
                             RunOp(&op, std::exchange(operands, {})));
      LITHE_RETURN_IF_ERROR(Define(&op, op.getResults(), std::move(results)));
    }
    auto dead = call_.last_uses.find(&op);
    if (dead == call_.last_uses.end()) continue;
    for (mlir::Value name : dead->second) values_.erase(name);
  }
  UnbindAllBut(outer_symbols);
  return operands;
}

absl::StatusOr<Values> Evaluator::RunOp(mlir::Operation* op, Values operands) {
  const RuleTable::Rule* rule = RuleTable::Find(op->getName());
  if (rule == nullptr) return Broken(op, "the op should have been lowered");
  if (rule->run) return rule->run(op, operands, *this);

  llvm::SmallVector<Tensor, 3> inputs, results;
  for (const Value& value : operands) inputs.push_back(std::get<Tensor>(value));
  for (mlir::Type type : op->getResultTypes()) {
    LITHE_ASSIGN_OR_RETURN(results.emplace_back(), Zeros(type));
  }
  absl::Status sizes_fit;
  auto value_of = [&](const Size& size) {
    const absl::StatusOr<int64_t> value = Evaluate(size);
    sizes_fit.Update(value.status());
    return value.value_or(0);
  };
  const char* flaw = rule->compute(op, {inputs, results, value_of});
  LITHE_RETURN_IF_ERROR(sizes_fit);
  if (flaw != nullptr) return Broken(op, flaw);
  for (Tensor& result : results) {
    if (call_.stop_at_non_finite) {
      result.culprit = FindCulprit(op, inputs, result);
    }
  }
  return Values(results.begin(), results.end());
}

absl::StatusOr<Values> Evaluator::Reshape(mlir::Operation* op,
                                          Tensor input) const {
  const int64_t count = input.count();
  LITHE_ASSIGN_OR_RETURN(input.dims, Evaluate(ir::ShapeOf(op->getResult(0))));
  if (input.count() != count ||
      llvm::any_of(input.dims, [](int64_t dim) { return dim < 0; })) {
    return Broken(op, "the new shape does not hold the elements");
  }
  return Values{std::move(input)};
}

}  // namespace lithe::interpreter
