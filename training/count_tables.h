// A metric of a classifier adds the weights of its elements to a table of
// float64 counts, and works out its figure from that on the host.

#ifndef LITHE_TRAINING_COUNT_TABLES_H_
#define LITHE_TRAINING_COUNT_TABLES_H_

#include <cstdint>
#include <string_view>

#include "absl/types/span.h"
#include "lithe/expr.h"
#include "lithe/variable.h"

namespace lithe::internal {

// rows * columns, or 0 if that is not a size that a table may have.
int64_t TableSize(int64_t rows, int64_t columns);

bool RequireTable(const Variable& counts);

// The elements of `x` as a vector, with 0 for padding.
Expr FlatElements(const Expr& x);

// The float64 weight of each element of `like`, under its mask.
Expr WeightsOf(const Expr& like, const Expr& weights);

void AddFromAllRanks(const Variable& counts, const Expr& sums);

// Adds each of `amounts` to the count at its place. Both are vectors.
void AddCounts(const Variable& counts, const Expr& places, const Expr& amounts);

bool RequireStatedClasses(const Expr& predictions, int64_t classes);

// Labels [..., 2] may be one-hot, or two yes or no labels.
bool MayBeOneHot(const Expr& labels, const Expr& predictions);

// With no `classes`, the predictions must be those of one yes or no.
bool RequireBinary(const Expr& labels, const Expr& predictions,
                   std::string_view fix);

double Ratio(double part, double whole);

double Sum(absl::Span<const double> values);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_COUNT_TABLES_H_
