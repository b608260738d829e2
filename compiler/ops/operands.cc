#include "compiler/ops/operands.h"

#include <limits>

#include "compiler/masks/rules.h"

namespace lithe::internal {
namespace {

using ir::Size;
using mlir::Value;

// What the op needs, or null if `dtype` will do.
const char* Unmet(Elements elements, DType dtype) {
  switch (elements) {
    case Elements::kAny:
      return nullptr;
    case Elements::kFloats:
      return IsFloat(dtype) ? nullptr : "floats";
    case Elements::kIntegers:
      return IsInteger(dtype) ? nullptr : "integers";
    case Elements::kNumbers:
      return dtype != kBool ? nullptr : "floats or integers";
    case Elements::kBools:
      return dtype == kBool ? nullptr : "bools";
  }
  return nullptr;
}

// The conversions that need no Cast. They lose nothing.
bool Widens(DType from, DType to) {
  return (from == kInt32 && to == kInt64) ||
         (from == kBFloat16 && to == kFloat32);
}

void Widen(OpContext& op, Traced& x, DType to) {
  if (!Widens(x.dtype(), to)) return;
  ir::Emitter& emit = op.emit();
  x.values = emit.Cast(x.values, ElementTypeOf(to, emit.getContext()));
}

bool IsOfBFloat16(const Operand& x) {
  return x.expr() && x.expr()->dtype() == kBFloat16;
}

}  // namespace

std::string Describe(const Named& operand) {
  return operand.role + " is " +
         (operand.was_bfloat16 ? Describe(kBFloat16, operand.value.shape())
                               : Describe(operand.value));
}

std::string Describe(const Named& first, const Named& second) {
  return Describe(first) + " and " + Describe(second);
}

Named GetOperand(OpContext& op, const Operand& operand, std::string role,
                 Elements elements, std::optional<DType> meets) {
  if (!meets && elements == Elements::kFloats) meets = kFloat32;
  const bool computes =
      elements == Elements::kFloats || elements == Elements::kNumbers;
  Named named{std::move(role),
              computes ? op.GetWide(operand, meets) : op.Get(operand, meets),
              IsOfBFloat16(operand)};
  if (!op.ok()) return {};
  if (const char* needed = Unmet(elements, named.value.dtype())) {
    return op.Fail(std::string("needs ") + needed + ", but " + Describe(named) +
                   "; convert it with Cast");
  }
  return named;
}

llvm::SmallVector<Named, 3> GetOperands(OpContext& op,
                                        llvm::ArrayRef<RoleAndOperand> operands,
                                        Elements elements) {
  auto pointers = llvm::to_vector(llvm::make_second_range(operands));
  DType dtype = OpContext::CommonType(pointers);
  bool all_host = llvm::none_of(
      pointers, [](const Operand* operand) { return operand->expr(); });
  if (all_host && elements == Elements::kFloats) dtype = kFloat32;
  for (const Operand* operand : pointers) {
    if (operand->expr() && Widens(dtype, operand->expr()->dtype())) {
      dtype = operand->expr()->dtype();
    }
  }

  // Traced operands come first, so that a wrong type is blamed on its source.
  llvm::SmallVector<Named, 3> named(operands.size());
  for (bool traced : {true, false}) {
    for (auto [result, operand] : llvm::zip(named, operands)) {
      if ((operand.second->expr() != nullptr) != traced) continue;
      result = GetOperand(op, *operand.second, operand.first, elements, dtype);
    }
  }
  if (!op.ok()) return {};
  for (const Named& operand : named) {
    const DType first = named[0].value.dtype();
    const DType own = operand.value.dtype();
    if (own == first || Widens(own, first) || Widens(first, own)) continue;
    return op.Fail("the element types must match, but " +
                   Describe(named[0], operand) + "; convert one with Cast");
  }
  for (Named& operand : named) Widen(op, operand.value, dtype);
  return named;
}

llvm::SmallVector<Named, 3> GetOperandList(OpContext& op,
                                           const std::vector<Expr>& list,
                                           const std::string& stem,
                                           Elements elements) {
  if (list.empty()) return op.Fail("needs at least one " + stem);
  std::vector<Operand> held(list.begin(), list.end());
  llvm::SmallVector<RoleAndOperand> operands;
  for (const Operand& operand : held) {
    operands.push_back(
        {stem + " " + std::to_string(operands.size()), &operand});
  }
  return GetOperands(op, operands, elements);
}

Value GetScalar(OpContext& op, const Operand& operand, std::string role,
                DType dtype) {
  Named scalar =
      GetOperand(op, operand, std::move(role), Elements::kAny, dtype);
  if (!op.ok()) return {};
  Widen(op, scalar.value, dtype);
  if (scalar.value.rank() != 0 || scalar.value.dtype() != dtype) {
    return op.Fail("needs a scalar of type " + Describe(dtype) + ", but " +
                   Describe(scalar));
  }
  return scalar.value.values;
}

Value GetPadding(OpContext& op, const Operand& operand, DType dtype) {
  bool is_false = dtype == kBool && op.GetIfSize(operand) == Size(0);
  return GetScalar(op, is_false ? Operand(false) : operand, "the padding",
                   dtype);
}

llvm::SmallVector<int> GetAxes(OpContext& op, const Axes& axes, int rank) {
  if (!axes.list()) return llvm::to_vector(llvm::seq(rank));
  llvm::SmallVector<int> result;
  for (int given : *axes.list()) {
    int axis = op.GetAxis(given, rank);
    if (llvm::is_contained(result, axis)) {
      return op.Fail("axis " + std::to_string(axis) + " is given twice");
    }
    result.push_back(axis);
  }
  llvm::sort(result);
  return result;
}

Size CheckDim(OpContext& op, const Size& size, const std::string& role) {
  if (!op.ok()) return 0;
  if (ir::ProveAtMost(0, size) == ir::Truth::kTrue) return size;
  op.CheckSizes(op.emit().Carrier({}), size, ir::Predicate::kGe, 0,
                role + " must not be negative, but is {s0}");
  return AtLeast(size, 0);
}

Size GetDim(OpContext& op, const SizeExpr& size, const std::string& role) {
  return CheckDim(op, op.GetSize(size), role);
}

ir::Shape GetDims(OpContext& op, const ShapeExpr& shape) {
  ir::Shape dims;
  for (const SizeExpr& size : shape) {
    dims.push_back(GetDim(
        op, size, "dim " + std::to_string(dims.size()) + " of the shape"));
  }
  return dims;
}

bool RequireRank(OpContext& op, const Named& x, int rank) {
  if (op.ok() && x.value.rank() < rank) {
    op.Fail("needs at least " + std::to_string(rank) +
            (rank == 1 ? " axis, but " : " axes, but ") + Describe(x));
  }
  return op.ok();
}

bool RequireUniformTail(OpContext& op, const Named& x, int count,
                        const std::string& advice) {
  if (!RequireRank(op, x, count)) return false;
  if (x.value.is_ragged() && x.value.flat_axis() >= x.value.rank() - count) {
    std::string axes = count == 1 ? "axis" : std::to_string(count) + " axes";
    op.Fail("the last " + axes + " must not be ragged, but " + Describe(x) +
            "; " + advice);
  }
  return op.ok();
}

Value CheckIndices(OpContext& op, Value indices, const Size& limit,
                   const std::string& message) {
  if (!op.ok()) return {};
  Term index(op.emit(), indices);
  if (!limit.IsStatic() ||
      limit.constant() > std::numeric_limits<int32_t>::max()) {
    index = index.ToInt64();
  }
  return op.Check((index >= 0) & (index < limit), indices, message, indices,
                  limit);
}

Traced MatchLeading(OpContext& op, const Named& part, const Named& whole,
                    const std::string& need, std::optional<int> more_axes) {
  if (!op.ok()) return {};
  std::string message = need + ", but " + Describe(part, whole);
  ir::Shape dims = part.value.shape();
  ir::Shape wanted = whole.value.shape();
  int more = std::ssize(wanted) - std::ssize(dims);
  if (more < 0 || more != more_axes.value_or(more)) return op.Fail(message);
  for (auto [dim, other] : llvm::zip(dims, wanted)) {
    if (dim.IsVarying() != other.IsVarying()) return op.Fail(message);
  }

  Traced result = part.value;
  int offset = result.flat_axis();
  int first = 0;
  if (result.is_ragged()) {
    first = offset + 1;
    result = op.MatchRows(
        result,
        llvm::ArrayRef(whole.value.ragged).take_front(result.ragged.size()),
        whole.role + " and " + part.role);
  }
  for (int axis : llvm::seq<int>(first, dims.size())) {
    result.values = op.MatchDim(
        result.values, axis - offset, wanted[axis],
        message + ": {s0} against {s1} on axis " + std::to_string(axis));
  }
  return op.ok() ? result : Traced();
}

Traced MatchCovering(OpContext& op, const Named& part, const Named& whole) {
  if (!RequireRank(op, part, 1)) return {};
  std::string need =
      part.role + " must match the leading axes of " + whole.role;
  if (part.value.rank() <= whole.value.flat_axis()) {
    return op.Fail(need + ", ragged ones included, but " +
                   Describe(part, whole));
  }
  return MatchLeading(op, part, whole, need);
}

bool HasBFloat16(llvm::ArrayRef<Operand> operands) {
  return llvm::any_of(operands, IsOfBFloat16);
}

Operand Wide(const Operand& x) {
  return IsOfBFloat16(x) ? Operand(Cast(x, kFloat32), x.location()) : x;
}

Expr Wide(const Expr& x) {
  return x.dtype() == kBFloat16 ? Cast(x, kFloat32) : x;
}

Expr RoundedFor(llvm::ArrayRef<Operand> operands, const Expr& result) {
  const auto is_wider = [](const Operand& x) {
    return x.expr() && !x.expr()->empty() && IsFloat(x.expr()->dtype()) &&
           !IsOfBFloat16(x);
  };
  return result.empty() || result.dtype() != kFloat32 ||
                 !HasBFloat16(operands) || llvm::any_of(operands, is_wider)
             ? result
             : Cast(result, kBFloat16);
}

Expr MapElements(const char* name, const Operand& x, Elements elements,
                 llvm::function_ref<Term(Term)> formula) {
  OpContext op(name, x.location());
  if (HasMask(x)) {
    return masked::Elementwise({x}, [&](const masked::Operands& bare) {
      return MapElements(name, bare[0], elements, formula);
    });
  }
  Traced input = GetOperand(op, x, "x", elements).value;
  if (!op.ok()) return {};
  return op.Result(input.WithValues(formula(Term(op.emit(), input.values))));
}

}  // namespace lithe::internal
