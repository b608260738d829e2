#include "compiler/aot/stored_sizes.h"

#include "lithe/status_macros.h"

namespace lithe::aot {

using ir::Size;
using Factor = schema::Size::Factor;

static_assert(int{Size::Atom::kSymbol} == Factor::SYMBOL &&
              int{Size::Atom::kFloorDiv} == Factor::FLOOR_DIV &&
              int{Size::Atom::kMin} == Factor::MIN &&
              int{Size::Atom::kMax} == Factor::MAX);

void SizeWriter::Write(const Size& size, schema::Size& stored) {
  stored.set_constant(size.constant());
  for (const Size::Term& term : size.terms()) {
    schema::Size::Term& stored_term = *stored.add_terms();
    stored_term.set_coefficient(term.coefficient);
    for (const auto& atom : term.factors) {
      Factor& factor = *stored_term.add_factors();
      factor.set_kind(Factor::SHARED);
      factor.set_index(IndexOf(*atom));
    }
  }
}

uint32_t SizeWriter::IndexOf(const Size::Atom& atom) {
  if (auto known = indices_.find(atom.key()); known != indices_.end())
    return known->second;
  Factor factor;
  factor.set_kind(static_cast<Factor::Kind>(atom.kind));
  if (atom.kind == Size::Atom::kSymbol) {
    factor.set_symbol(atom.text);
  } else {
    Write(atom.lhs, *factor.mutable_lhs());
    Write(atom.rhs, *factor.mutable_rhs());
  }
  function_.add_factors()->Swap(&factor);
  return indices_[atom.key()] = function_.factors_size() - 1;
}

absl::Status SizeReader::ReadTable(const schema::Function& function) {
  for (const Factor& factor : function.factors()) {
    LITHE_ASSIGN_OR_RETURN(const Size size, Read(factor));
    table_.push_back(size);
  }
  return absl::OkStatus();
}

absl::StatusOr<Size> SizeReader::Read(const Factor& factor) const {
  if (!Factor::Kind_IsValid(factor.kind()) || factor.kind() == Factor::SHARED) {
    return absl::FailedPreconditionError(
        "it uses a size function, which this version of Lithe does not know");
  }
  if (factor.kind() == Factor::SYMBOL) return Size::Symbol(factor.symbol());
  LITHE_ASSIGN_OR_RETURN(const Size lhs, Read(factor.lhs()));
  LITHE_ASSIGN_OR_RETURN(const Size rhs, Read(factor.rhs()));
  return Size::Atom::Apply(static_cast<Size::Atom::Kind>(factor.kind()), lhs,
                           rhs);
}

absl::StatusOr<Size> SizeReader::Read(const schema::Size& stored) const {
  Size size = stored.constant();
  for (const schema::Size::Term& stored_term : stored.terms()) {
    Size term = stored_term.coefficient();
    for (const Factor& factor : stored_term.factors()) {
      if (factor.kind() != Factor::SHARED || factor.index() >= table_.size()) {
        return absl::DataLossError(
            "it refers to a size that it does not define");
      }
      term = term * table_[factor.index()];
    }
    size = size + term;
  }
  return size;
}

absl::StatusOr<ir::Shape> SizeReader::Read(
    const google::protobuf::RepeatedPtrField<schema::Size>& stored) const {
  ir::Shape sizes;
  for (const schema::Size& size : stored) {
    LITHE_ASSIGN_OR_RETURN(sizes.emplace_back(), Read(size));
  }
  return sizes;
}

}  // namespace lithe::aot
