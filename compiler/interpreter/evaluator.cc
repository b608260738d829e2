#include "compiler/interpreter/evaluator.h"

#include "compiler/interpreter/non_finite.h"
#include "compiler/interpreter/scalar.h"
#include "compiler/interpreter/tensor_ops.h"
#include "dialects/lithe/symbols.h"
#include "lithe/status_macros.h"
#include "llvm/ADT/DenseSet.h"
#include "runtime/call/message.h"
#include "runtime/job/sums.h"

namespace lithe::interpreter {
namespace {

using ir::Size;
using mlir::dyn_cast;
using mlir::isa;

bool TouchesArrays(mlir::Operation* op) {
  return llvm::any_of(op->getOperandTypes(), llvm::IsaPred<ir::ArrayType>) ||
         llvm::any_of(op->getResultTypes(), llvm::IsaPred<ir::ArrayType>);
}

// The op's one size attribute, or 0.
Size SizeOf(mlir::Operation* op) {
  if (auto size = dyn_cast<ir::SizeOp>(op)) return size.getValue();
  if (auto slice = dyn_cast<ir::SliceOp>(op)) return slice.getStart();
  if (auto unslice = dyn_cast<ir::UnsliceOp>(op)) return unslice.getStart();
  return 0;
}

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
  auto first = [&] { return std::get<Tensor>(operands[0]); };
  if (isa<ir::CondOp>(op)) {
    return RunBlock(op->getRegion(first().scalar() ? 0 : 1).front(), {});
  }
  if (auto loop = dyn_cast<ir::WhileOp>(op)) {
    return RunWhile(loop, std::move(operands));
  }
  if (auto scan = dyn_cast<ir::ScanOp>(op)) return RunScan(scan, operands);
  if (isa<ir::BarrierOp>(op)) return operands;
  if (auto check = dyn_cast<ir::CheckOp>(op)) return RunCheck(check, operands);
  if (auto check = dyn_cast<ir::CheckSizesOp>(op)) {
    return RunCheckSizes(check, first());
  }
  if (auto print = dyn_cast<ir::PrintOp>(op)) {
    LITHE_ASSIGN_OR_RETURN(
        std::string line,
        Format(print.getMessage(), print.getSizes(), operands, std::nullopt));
    LITHE_RETURN_IF_ERROR(core::PrintLine(line));
    return Values();
  }
  if (auto read = dyn_cast<ir::ReadVariableOp>(op)) {
    return RunVariableOp(op, read.getVariable(), operands);
  }
  if (auto assign = dyn_cast<ir::AssignVariableOp>(op)) {
    return RunVariableOp(op, assign.getVariable(), operands);
  }
  if (isa<ir::AllReduceOp>(op)) return RunAllReduce(operands);
  if (isa<ir::ReshapeOp>(op)) return Reshape(op, first());
  if (isa<ir::PackRowsOp>(op)) return RunPackRows(op, first());
  if (isa<ir::BindSizeOp>(op)) {
    LITHE_ASSIGN_OR_RETURN(
        Tensor carrier,
        call_.memory.Zeros(Element::kBool, {first().scalar(), 0}));
    return Values{carrier};
  }
  if (op->getNumResults() == 0) return Broken(op, "it cannot be interpreted");
  return TouchesArrays(op) ? RunArrayOp(op, operands)
                           : RunTensorOp(op, operands);
}

absl::StatusOr<Values> Evaluator::RunTensorOp(mlir::Operation* op,
                                              const Values& operands) {
  llvm::SmallVector<Tensor, 3> inputs;
  for (const Value& value : operands) inputs.push_back(std::get<Tensor>(value));
  LITHE_ASSIGN_OR_RETURN(Tensor result, Zeros(op->getResult(0).getType()));
  LITHE_ASSIGN_OR_RETURN(int64_t size, Evaluate(SizeOf(op)));
  if (const char* flaw = Compute(op, inputs, size, result)) {
    return Broken(op, flaw);
  }
  if (call_.stop_at_non_finite) {
    result.culprit = FindCulprit(op, inputs, result);
  }
  return Values{std::move(result)};
}

absl::StatusOr<Values> Evaluator::RunPackRows(mlir::Operation* op,
                                              const Tensor& splits) {
  if (splits.count() == 0 ||
      !Divides(splits, splits.cells()[splits.count() - 1].integer)) {
    return Broken(op, "the splits do not rise from 0");
  }
  Values results;
  for (const std::vector<int64_t>& numbers : PackRows(splits)) {
    LITHE_ASSIGN_OR_RETURN(results.emplace_back(),
                           call_.memory.Integers(numbers));
  }
  return results;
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

absl::StatusOr<Values> Evaluator::RunCheck(ir::CheckOp op,
                                           const Values& operands) const {
  const Tensor& ok = std::get<Tensor>(operands[0]);
  for (int64_t i = 0, count = ok.count(); i < count; ++i) {
    if (ok.cells()[i].integer != 0) continue;
    LITHE_ASSIGN_OR_RETURN(std::string text,
                           Format(op.getMessage(), op.getSizes(),
                                  llvm::ArrayRef(operands).drop_front(2), i));
    return absl::InvalidArgumentError(text);
  }
  return Values{operands[1]};
}

absl::StatusOr<Values> Evaluator::RunCheckSizes(ir::CheckSizesOp op,
                                                const Tensor& input) const {
  LITHE_ASSIGN_OR_RETURN(int64_t lhs, Evaluate(op.getLhs()));
  LITHE_ASSIGN_OR_RETURN(int64_t rhs, Evaluate(op.getRhs()));
  if (Compare(op.getPredicate(), Element::kI64, {lhs}, {rhs})) {
    return Reshape(op, input);
  }
  LITHE_ASSIGN_OR_RETURN(std::string text,
                         Format(op.getMessage(), op.getSizes(), {}, 0));
  return absl::InvalidArgumentError(text);
}

absl::StatusOr<Values> Evaluator::RunAllReduce(const Values& operands) {
  std::vector<lithe::Tensor> parts, sums;
  std::vector<core::View> inputs;
  std::vector<void*> outputs;
  parts.reserve(operands.size());
  for (const Value& value : operands) {
    LITHE_ASSIGN_OR_RETURN(parts.emplace_back(),
                           ToHost(std::get<Tensor>(value)));
    inputs.push_back(core::ViewOf(parts.back()));
    outputs.push_back(sums.emplace_back(parts.back().Clone()).mutable_data());
  }
  LITHE_RETURN_IF_ERROR(core::SumOverRanks(inputs, outputs.data()));
  Values results;
  for (auto [sum, part] : llvm::zip(sums, operands)) {
    LITHE_ASSIGN_OR_RETURN(Tensor result, call_.memory.FromHost(sum));
    result.culprit = std::get<Tensor>(part).culprit;
    results.push_back(std::move(result));
  }
  return results;
}

absl::StatusOr<Values> Evaluator::RunVariableOp(mlir::Operation* op,
                                                size_t variable,
                                                const Values& operands) {
  if (variable >= call_.variables.size()) {
    return Broken(op, "there is no such variable");
  }
  std::optional<lithe::Tensor>& assigned = call_.assigned[variable];
  if (!operands.empty()) {
    LITHE_ASSIGN_OR_RETURN(assigned, ToHost(std::get<Tensor>(operands[0])));
    return Values();
  }
  LITHE_ASSIGN_OR_RETURN(
      Tensor value,
      call_.memory.FromHost(assigned.value_or(call_.variables[variable])));
  if (call_.stop_at_non_finite) value.culprit = FindCulprit(op, value);
  return Values{std::move(value)};
}

absl::StatusOr<std::string> Evaluator::Format(
    llvm::StringRef text, llvm::ArrayRef<Size> sizes,
    llvm::ArrayRef<Value> shown, std::optional<int64_t> position) const {
  LITHE_ASSIGN_OR_RETURN(Dims numbers, Evaluate(sizes));
  std::vector<lithe::Tensor> tensors;
  std::vector<core::View> views;
  for (const Value& value : shown) {
    LITHE_ASSIGN_OR_RETURN(tensors.emplace_back(),
                           ToHost(std::get<Tensor>(value)));
    views.push_back(core::ViewOf(tensors.back()));
  }
  const std::string terminated = text.str();
  const core::Message message{terminated.c_str(), numbers.data(), views.data()};
  return position ? core::FormatFailure(message, *position)
                  : core::FormatPrint(message);
}

}  // namespace lithe::interpreter
