// One formula for dense, ragged and masked values, for ops that give an axis
// another length.

#ifndef LITHE_COMPILER_OPS_SPACES_H_
#define LITHE_COMPILER_OPS_SPACES_H_

#include <functional>
#include <map>

#include "compiler/ops/operands.h"
#include "compiler/tracer/masks.h"

namespace lithe::internal {

// The new length of an axis, from the old one.
struct NewLength {
  SizeExpr of_axis;
  // For the int64 lengths of rows. Null if each row gets `of_axis`.
  std::function<Expr(const Expr&)> of_rows = nullptr;
};

// The outputs of every row along one axis, as one list. The vectors are int64,
// with an element for each output.
struct Outputs {
  Expr position = {};
  // The length of its row, before and after. The second is at least 1.
  Expr old_length = {};
  Expr new_length = {};

  // The inputs at `index`, which is such a vector, or has a ragged row for each
  // output. An index is clamped to its row, and an empty row gives zeros.
  std::function<Expr(const Expr& index)> take = nullptr;

  // The ragged indices from `begin` up to `end`, and at least one.
  static Expr Between(const Expr& begin, const Expr& end);
};

// A value whose *space axes* have a length for each row: the last ragged axis,
// or those that its mask is padded on. On any other axis, all rows are alike.
class Spaces {
 public:
  // A mask may vary on the first axis and on those from 1 up to `end`. Masked
  // elements become `fill`.
  Spaces(OpContext& op, const Expr& x, int end, double fill = 0);

  // With no mask, and the real steps of each row first.
  const Expr& values() const { return values_; }
  // In int64: a scalar, or a vector with an element for each row.
  Expr Length(int axis) const;
  bool IsUniform(int axis) const;

  // `formula` gives the outputs' values, `[outputs, ...]`.
  void Resample(int axis, const NewLength& length,
                const std::function<Expr(const Outputs&)>& formula);

  // Replaces dense values by those of an op that makes the start of each row
  // from its start.
  void Replace(const Expr& values,
               const std::function<Expr(int axis, const Expr&)>& new_lengths);

  // The values under their mask.
  Expr Result() const;
  // The parts of the mask that hide whole rows.
  const MaskParts& row_parts() const { return row_parts_; }

 private:
  void ResampleRagged(const NewLength& length,
                      const std::function<Expr(const Outputs&)>& formula);

  OpContext& op_;
  Expr values_;
  // Of the padded axes of a dense value.
  std::map<int, Expr> lengths_;
  MaskParts row_parts_;
};

// Takes an operand `[batch, space..., channels]`, and gives the number of its
// space axes, or 0 if the trace fails.
int CountSpaceAxes(OpContext& op, const Operand& x, Elements elements);

// For a dense `x` with no mask: the row-major number of each place of an image,
// in int64, with a batch and channels of 1.
Expr NumberPlaces(OpContext& op, const Operand& x);

// `size`, checked, with a dim for each of `axes`.
ShapeExpr GetSpaceDims(OpContext& op, const ShapeExpr& size, int axes);

// The message for a list `what` of `found` entries that should have `axes`.
std::string NeedsOnePerAxis(std::string_view what, size_t axes, size_t found);

// `x` with `{before, after}` elements around each row of its last ragged axis.
// `sides` gives them for the rows' lengths. `fill` is for PadMode::kZeros.
using RowSides = std::function<std::pair<Expr, Expr>(const Expr& lengths)>;
Expr PadRows(OpContext& op, const Expr& x, const RowSides& sides, PadMode mode,
             const Expr& fill = {});

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_OPS_SPACES_H_
