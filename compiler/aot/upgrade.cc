#include "compiler/aot/upgrade.h"

#include <iterator>

namespace lithe::aot {
namespace {

using Factor = schema::Size::Factor;

// Version 1 spells out each factor of a size where it is used.
void MoveFactorsToTable(schema::Size& size, schema::Function& function) {
  for (schema::Size::Term& term : *size.mutable_terms()) {
    for (Factor& factor : *term.mutable_factors()) {
      MoveFactorsToTable(*factor.mutable_lhs(), function);
      MoveFactorsToTable(*factor.mutable_rhs(), function);
      function.add_factors()->Swap(&factor);
      factor.set_kind(Factor::SHARED);
      factor.set_index(function.factors_size() - 1);
    }
  }
}

void MoveFactorsToTable(schema::Region& region, schema::Function& function) {
  for (schema::Op& op : *region.mutable_ops()) {
    for (schema::Attribute& attribute : *op.mutable_attributes()) {
      if (attribute.has_size()) {
        MoveFactorsToTable(*attribute.mutable_size(), function);
      } else if (attribute.has_sizes()) {
        for (schema::Size& size :
             *attribute.mutable_sizes()->mutable_values()) {
          MoveFactorsToTable(size, function);
        }
      }
    }
    for (schema::Region& nested : *op.mutable_regions()) {
      MoveFactorsToTable(nested, function);
    }
  }
}

// Its ops keep their meaning. Convolution, pooling, attention and the norms
// stay as the primitives that it holds.
bool FromVersion1(schema::Function& function) {
  if (!function.factors().empty()) return false;
  for (schema::Type& type : *function.mutable_types()) {
    for (schema::Size& dim : *type.mutable_dims()) {
      MoveFactorsToTable(dim, function);
    }
  }
  MoveFactorsToTable(*function.mutable_body(), function);
  return true;
}

// Each takes a function to the next version.
constexpr bool (*kSteps[])(schema::Function&) = {FromVersion1};
static_assert(std::size(kSteps) == kPresentFormat - kOldestFormat);

}  // namespace

bool Upgrade(uint32_t version, schema::Export& graph) {
  for (; version < kPresentFormat; ++version) {
    for (schema::Function& function : *graph.mutable_functions()) {
      if (!kSteps[version - kOldestFormat](function)) return false;
    }
  }
  return true;
}

}  // namespace lithe::aot
