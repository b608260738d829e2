#include "compiler/tracer/op_context.h"

#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "compiler/tracer/any_traced.h"
#include "compiler/tracer/dims.h"
#include "compiler/tracer/nodes.h"
#include "compiler/tracer/tracer.h"
#include "dialects/lithe/bfloat16.h"
#include "lithe/spec.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Path.h"

namespace lithe::internal {
namespace {

ir::TensorType ScalarType(OpContext& op, DType dtype) {
  return ir::TensorType::get({}, ElementTypeOf(dtype, op.emit().getContext()));
}

mlir::Value FloatScalar(OpContext& op, double number, DType dtype) {
  if (!IsFloat(dtype)) {
    return op.Fail(absl::StrCat("the float ", number, " meets a value of type ",
                                Describe(dtype), "; cast that value first"));
  }
  const bool overflows =
      dtype == kBFloat16
          ? std::isinf(BFloat16(number))
          : dtype == kFloat32 &&
                std::abs(number) > std::numeric_limits<float>::max();
  if (overflows && std::isfinite(number)) {
    return op.Fail(absl::StrCat(number, " does not fit in ", Describe(dtype)));
  }
  return op.emit().Fill(ScalarType(op, dtype), number);
}

mlir::Value IntegerScalar(OpContext& op, const ir::Size& size, DType dtype) {
  if (dtype == kBool) {
    return op.Fail("the integer " + size.ToString() +
                   " meets a value of type bool; cast that value first");
  }
  if (size.IsStatic()) {
    if (dtype == kInt32 && !llvm::isInt<32>(size.constant())) {
      return op.Fail(size.ToString() + " does not fit in i32");
    }
    return op.emit().FillInteger(ScalarType(op, dtype), size.constant());
  }
  mlir::Value value = op.emit().SizeValue(size);
  if (dtype == kInt32) {
    value = op.CheckSizes(value, size, ir::Predicate::kLe, llvm::maxIntN(32),
                          "the size {s0} does not fit in i32");
    if (!value) return nullptr;
  }
  return op.emit().Cast(value, ScalarType(op, dtype).getElement());
}

}  // namespace

Birth Birth::Here(OpContext& op) {
  return {op.tracer().id(), op.tracer().region(), op.name_, op.location_,
          op.lost_mask_};
}

bool Birth::Check(OpContext& op, const Birth* birth) {
  if (!op.ok()) return false;
  if (birth == nullptr) {
    op.Fail(
        "a value is empty: it was never set, or was made outside the trace");
    return false;
  }
  auto refuse = [&](const char* why) {
    op.Fail("the value from " + birth->producer + " at " +
            Describe(birth->location) + why);
  };
  if (birth->trace != op.tracer().id()) {
    refuse(
        " belongs to another trace; pass it as an argument, or keep it in "
        "a Variable");
  } else if (!op.tracer().IsOpen(birth->region)) {
    refuse(
        " was made inside a branch or loop body, and can leave it only by "
        "being returned");
  }
  if (!op.lost_mask_) op.lost_mask_ = birth->lost_mask;
  return op.ok();
}

OpContext::OpContext(std::string_view name, Location location)
    : tracer_(Tracer::Current()) {
  if (tracer_ == nullptr) return;
  if (const OpContext* outer = tracer_->active_op()) {
    name_ = outer->name_;
    location_ = outer->location_;
    return;
  }
  name_ = name;
  location_ = tracer_->Blame(location);
  outermost_ = true;
  tracer_->set_active_op(this);
  if (ok()) tracer_->Admit(*this);
}

OpContext::~OpContext() {
  if (outermost_) tracer_->set_active_op(nullptr);
}

bool OpContext::ok() const { return tracer_ && tracer_->status().ok(); }

ir::Emitter& OpContext::emit() {
  ir::Emitter& emitter = tracer_->emitter();
  const std::string& path = tracer_->scope_path();
  emitter.setLoc(mlir::NameLoc::get(
      emitter.getStringAttr(path.empty() ? name_ : path + ": " + name_),
      mlir::FileLineColLoc::get(
          emitter.getContext(),
          llvm::sys::path::filename(location_.file_name()), location_.line(),
          location_.column())));
  return emitter;
}

Traced OpContext::Get(const Operand& operand, std::optional<DType> meets) {
  if (!ok()) return {};
  if (const Expr* expr = operand.expr()) {
    const ExprNode* node = ExprNode::Of(*expr);
    if (node != nullptr && node->birth.lost_mask) {
      return Fail(
          "this needs the mask of a padded value, but " +
          *node->birth.lost_mask +
          " could not carry it. Give that op's result a mask with "
          "WithMask(mask), or count its padding as data with WithMask({})");
    }
    if (!Birth::Check(*this, node ? &node->birth : nullptr)) return {};
    if (const ExprNode* mask = ExprNode::Of(expr->mask())) {
      if (!lost_mask_) lost_mask_ = mask->birth.lost_mask;
      LoseMask();
    }
    return node->value;
  }
  const DType dtype = meets ? *meets : CommonType(&operand);
  if (const double* number = std::get_if<double>(&operand.value_)) {
    return FloatScalar(*this, *number, dtype);
  }
  if (const bool* flag = std::get_if<bool>(&operand.value_)) {
    if (dtype == kBool) return emit().Fill(ScalarType(*this, dtype), *flag);
    return Fail("a bool meets a value of type " + Describe(dtype));
  }
  const std::optional<ir::Size> size = GetIfSize(operand);
  return ok() ? IntegerScalar(*this, *size, dtype) : nullptr;
}

Traced OpContext::GetWide(const Operand& operand, std::optional<DType> meets) {
  Traced value = Get(operand, meets == kBFloat16 ? kFloat32 : meets);
  if (!ok() || !operand.expr()) return value;
  has_bfloat16_ |= value.dtype() == kBFloat16;
  has_float32_ |= value.dtype() == kFloat32;
  value.values = ir::Widened(emit(), value.values);
  return value;
}

mlir::Value OpContext::GetDense(const Operand& operand, std::string_view role,
                                std::optional<DType> meets) {
  const Traced value = Get(operand, meets);
  if (!value.is_ragged()) return value.values;
  return Fail(std::string(role) + " must be dense, but is " + Describe(value));
}

ir::Size OpContext::GetSize(const SizeExpr& size) {
  const SizeNode* node = SizeNode::Of(size);
  if (node == nullptr) return *size.static_value();
  if (!ok()) return 0;
  if (node->trace != tracer_->id()) {
    Fail("the size " + size.ToString() + " belongs to another trace");
  } else if (!tracer_->InScope(node->size)) {
    const std::string message =
        "the size " + size.ToString() +
        " is known only inside the branch or loop body that made it";
    tracer_->Fail(Prefix() + message + Notes("", node->size));
  }
  return ok() ? node->size : 0;
}

ir::Shape OpContext::GetShape(llvm::ArrayRef<SizeExpr> shape) {
  return llvm::map_to_vector<4>(
      shape, [&](const SizeExpr& dim) { return GetSize(dim); });
}

std::optional<ir::Size> OpContext::GetIfSize(const Operand& operand) {
  if (auto* size = std::get_if<SizeExpr>(&operand.value_)) {
    return GetSize(*size);
  }
  if (auto* number = std::get_if<int64_t>(&operand.value_)) return *number;
  return std::nullopt;
}

DType OpContext::CommonType(llvm::ArrayRef<const Operand*> operands) {
  for (const Operand* operand : operands) {
    if (operand->expr()) return operand->expr()->dtype();
  }
  auto any = [&]<typename T>(T) {
    return llvm::any_of(operands, [](const Operand* operand) {
      return std::holds_alternative<T>(operand->value_);
    });
  };
  if (any(double())) return kFloat32;
  if (any(SizeExpr())) return kInt64;
  return any(int64_t()) ? kInt32 : kBool;
}

int OpContext::GetAxis(int64_t axis, int rank) {
  if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  Fail(absl::StrCat("axis ", axis, " is out of range for rank ", rank));
  return 0;
}

Expr OpContext::Result(const Traced& value) {
  if (!ok() || !value) return {};
  // The parts of an op may use a few more axes than its result.
  if (outermost_ && value.rank() > kMaxRank) {
    return Fail(absl::StrCat("the result would have ", value.rank(),
                             " axes, but the limit is ", kMaxRank));
  }
  Traced held = WithCompactDims(*this, value);
  if (!ok()) return {};
  if (rounds() && held.dtype() == kFloat32) {
    held.values = emit().Cast(held.values, emit().getBF16Type());
  }
  if (IsFloat(value.dtype())) held.values = HoldAlone(*this, held.values);
  Birth birth = Birth::Here(*this);
  const Expr mask = lost_mask_ ? ExprNode::LostMask(birth) : Expr();
  birth.lost_mask = nullptr;
  return ExprNode::Wrap({std::move(birth), held, held.dtype(), held.shape()})
      .WithMask(mask);
}

void OpContext::LoseMask() {
  if (lost_mask_) return;
  lost_mask_ =
      std::make_shared<std::string>(name_ + " at " + Describe(location_));
}

SizeExpr OpContext::ResultSize(const ir::Size& size) {
  return AdmitSize(*this, size) ? SizeNode::Wrap(size, tracer_->id())
                                : SizeNode::Empty();
}

Failed OpContext::Fail(std::string_view message) {
  if (ok()) tracer_->Fail(Prefix() + std::string(message) + Notes(message, {}));
  return {};
}

std::string OpContext::Prefix() const {
  if (tracer_ == nullptr) return "";
  const std::string& path = tracer_->scope_path();
  return Describe(location_) + ": " +
         (path.empty() ? "" : "in " + path + ": ") +
         (name_.empty() ? "" : name_ + ": ");
}

std::string OpContext::Notes(std::string_view message,
                             llvm::ArrayRef<ir::Size> sizes) {
  std::string notes;
  llvm::StringSet<> seen;
  auto note = [&](llvm::StringRef name) {
    const Tracer::Symbol* symbol = tracer_->FindSymbol(name);
    if (symbol == nullptr || !seen.insert(name).second) return;
    notes += "\n  note: " + name.str() + " is " + symbol->meaning;
  };
  for (const ir::Size& size : sizes) size.ForEachSymbol(note);
  for (llvm::StringRef rest = message; rest.contains('[');) {
    llvm::StringRef dims;
    std::tie(dims, rest) = rest.split('[').second.split(']');
    llvm::SmallVector<llvm::StringRef> words;
    llvm::SplitString(dims, words, " ,+-*()");
    llvm::for_each(words, note);
  }
  return notes + tracer_->NoteCallers(location_);
}

ir::Size OpContext::FreshSymbol(std::string_view stem,
                                std::string_view meaning) {
  if (!ok()) return 0;
  return tracer_->FreshSymbol(stem, std::string(meaning) + ", from " + name_ +
                                        " at " + Describe(location_));
}

ir::Size OpContext::BindSize(mlir::Value scalar, std::string_view stem,
                             std::string_view meaning) {
  if (!ok() || !scalar) return 0;
  if (auto size = scalar.getDefiningOp<ir::SizeOp>()) return size.getValue();
  const ir::Size symbol = FreshSymbol(stem, meaning);
  emit().BindSize(scalar, symbol);
  return symbol;
}

}  // namespace lithe::internal
