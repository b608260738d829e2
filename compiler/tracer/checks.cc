// The checks of OpContext: proved or refused while tracing where possible, and
// otherwise left to the call.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/tracer/op_context.h"
#include "compiler/tracer/tracer.h"

namespace lithe::internal {
namespace {

using ir::Predicate;
using ir::Size;
using ir::Truth;

Truth Prove(const Size& lhs, Predicate predicate, const Size& rhs) {
  switch (predicate) {
    case Predicate::kEq:
      return ir::ProveEqual(lhs, rhs);
    case Predicate::kLt:
      return ir::ProveAtMost(lhs + 1, rhs);
    case Predicate::kLe:
      return ir::ProveAtMost(lhs, rhs);
    case Predicate::kGt:
      return ir::ProveAtMost(rhs + 1, lhs);
    case Predicate::kGe:
      return ir::ProveAtMost(rhs, lhs);
    case Predicate::kNe:
      break;
  }
  const Truth equal = ir::ProveEqual(lhs, rhs);
  if (equal == Truth::kUnknown) return equal;
  return equal == Truth::kTrue ? Truth::kFalse : Truth::kTrue;
}

// A run-time message, as it reads while tracing.
std::string WithSizes(std::string_view message, llvm::ArrayRef<Size> sizes) {
  std::vector<std::pair<std::string, std::string>> texts = {{"{{", "{"},
                                                            {"}}", "}"}};
  for (auto [i, size] : llvm::enumerate(sizes)) {
    texts.emplace_back(absl::StrCat("{s", i, "}"), size.ToString());
  }
  return absl::StrReplaceAll(std::string(message), texts);
}

// "[{s2}, {s3}]".
std::string Placeholders(size_t first, size_t count) {
  std::string text = "[";
  for (size_t i = 0; i < count; ++i) {
    absl::StrAppend(&text, i == 0 ? "" : ", ", "{s", first + i, "}");
  }
  return text + "]";
}

}  // namespace

std::string EscapeBraces(std::string_view text) {
  return absl::StrReplaceAll(std::string(text), {{"{", "{{"}, {"}", "}}"}});
}

mlir::Value OpContext::Check(mlir::Value ok, mlir::Value guarded,
                             std::string_view message, mlir::ValueRange shown,
                             llvm::ArrayRef<Size> sizes) {
  if (!this->ok() || !ok || !guarded) return nullptr;
  return ir::CheckOp::create(emit(), guarded.getType(), ok, guarded, shown,
                             sizes,
                             EscapeBraces(Prefix()) + std::string(message) +
                                 EscapeBraces(tracer_->NoteCallers(location_)));
}

mlir::Value OpContext::CheckSizes(mlir::Value guarded, const Size& lhs,
                                  Predicate predicate, const Size& rhs,
                                  std::string_view message,
                                  llvm::ArrayRef<Size> more_sizes,
                                  std::optional<llvm::ArrayRef<Size>> shape) {
  if (!ok() || !guarded) return nullptr;
  if (!shape) shape = ir::ShapeOf(guarded);
  const Truth truth = Prove(lhs, predicate, rhs);
  if (truth == Truth::kTrue) return emit().Reshape(guarded, *shape);

  ir::Shape sizes = {lhs, rhs};
  std::string unmatchable;
  if (predicate == Predicate::kEq) {
    (lhs - rhs).ForEachSymbol([&](llvm::StringRef name) {
      Tracer::Symbol* symbol = tracer_->FindSymbol(name);
      if (symbol == nullptr) return;
      symbol->matched = true;
      if (unmatchable.empty()) unmatchable = symbol->unmatchable;
    });
  }
  const std::string notes = Notes(message, sizes);
  llvm::append_range(sizes, more_sizes);
  if (truth == Truth::kFalse || !unmatchable.empty()) {
    const std::string text = WithSizes(message, sizes);
    tracer_->Fail(Prefix() + text + unmatchable + Notes(text, {lhs, rhs}));
    return nullptr;
  }
  return ir::CheckSizesOp::create(
      emit(), ir::TypeOf(guarded).WithShape(*shape), guarded, predicate, lhs,
      rhs, sizes,
      EscapeBraces(Prefix()) + std::string(message) + EscapeBraces(notes));
}

mlir::Value OpContext::MatchDim(mlir::Value x, int axis, const Size& dim,
                                std::string_view message) {
  if (!ok() || !x) return nullptr;
  return CheckSizes(x, ir::ShapeOf(x)[axis], Predicate::kEq, dim, message, {},
                    ir::TypeOf(x).WithDim(axis, dim).getShape());
}

mlir::Value OpContext::MatchShape(mlir::Value x, llvm::ArrayRef<Size> shape,
                                  std::string_view what) {
  if (!ok() || !x) return nullptr;
  const llvm::ArrayRef<Size> found = ir::ShapeOf(x);
  if (found == shape) return x;
  ir::Shape sizes(shape);
  llvm::append_range(sizes, found);
  if (found.size() != shape.size()) {
    return Fail(std::string(what) + ": needs " + Describe(shape) +
                ", but found " + Describe(found));
  }
  const std::string message = EscapeBraces(what) + ": needs " +
                              Placeholders(2, shape.size()) + ", but found " +
                              Placeholders(2 + shape.size(), shape.size());
  for (size_t axis = 0; x && axis < shape.size(); ++axis) {
    x = CheckSizes(x, found[axis], Predicate::kEq, shape[axis], message, sizes,
                   ir::TypeOf(x).WithDim(axis, shape[axis]).getShape());
  }
  return x;
}

Traced OpContext::MatchRows(const Traced& x, llvm::ArrayRef<RaggedAxis> rows,
                            std::string_view what) {
  if (!ok() || !x) return {};
  const std::string sides = EscapeBraces(what);
  Traced result = x;
  for (auto [level, wanted] : llvm::enumerate(rows)) {
    if (level >= x.ragged.size() ||
        x.ragged[level].outer.size() != wanted.outer.size()) {
      return Fail(std::string(what) + " must be ragged on the same axes");
    }
    RaggedAxis& own = result.ragged[level];
    const int ragged_axis = x.AxisOf(level);
    // What this level's total is a size of, and so what its checks guard.
    mlir::Value& inner = level + 1 < x.ragged.size()
                             ? result.ragged[level + 1].splits
                             : result.values;
    const bool shared = x.ragged[level].splits == wanted.splits;
    mlir::Value& guarded = shared ? inner : own.splits;
    for (auto [i, dim] : llvm::enumerate(wanted.outer)) {
      guarded = CheckSizes(guarded, own.outer[i], Predicate::kEq, dim,
                           absl::StrCat(sides, " must match on axis ",
                                        ragged_axis - wanted.outer.size() + i,
                                        ", but have {s1} against {s0}"));
    }
    if (ir::ProveEqual(own.total, wanted.total) == Truth::kFalse) {
      Fail(std::string(what) + " must have equal rows, but have " +
           wanted.total.ToString() + " against " + own.total.ToString() +
           " elements");
    }
    if (!ok()) return {};
    if (!shared) {
      ir::Emitter& e = emit();
      mlir::Value found =
          LengthsOfSplits(e, e.Reshape(own.splits, ir::ShapeOf(wanted.splits)));
      mlir::Value needed = LengthsOfSplits(e, wanted.splits);
      inner = Check(
          e.Compare(Predicate::kEq, found, needed), inner,
          absl::StrCat(sides, " must have equal rows on axis ", ragged_axis,
                       ", but row {i} has length {v1} against {v0}"),
          {found, needed});
    }
    own = wanted;
    ir::Size count = wanted.total;
    if (level + 1 < x.ragged.size()) {
      count = count * ir::Product(x.ragged[level + 1].outer) + 1;
    }
    inner =
        emit().Reshape(inner, ir::TypeOf(inner).WithDim(0, count).getShape());
  }
  return result;
}

}  // namespace lithe::internal
