#include "runtime/values/outline.h"

#include <limits>

#include "runtime/values/errors.h"

namespace lithe::internal {

absl::StatusOr<ListLengths> ReadOutline(const ListOutline& outline) {
  ListLengths lengths;
  std::vector<int64_t> items_left;  // In each list that is open.
  size_t number_depth = std::numeric_limits<size_t>::max();
  int64_t numbers = 0;
  for (int64_t mark : outline) {
    if (mark == kUnfitNumber) {
      return Invalid("FromList: number ", numbers,
                     " of the list does not fit the element type");
    }
    size_t depth = items_left.size();
    if (depth > 0) --items_left.back();
    if (mark == kNumber) {
      ++numbers;
      number_depth = std::min(number_depth, depth);
    } else {
      if (depth == lengths.size()) lengths.emplace_back();
      lengths[depth].push_back(mark);
      items_left.push_back(mark);
    }
    while (!items_left.empty() && items_left.back() == 0) items_left.pop_back();
  }
  if (number_depth < lengths.size()) {
    return Invalid("FromList: the list has both numbers and lists at depth ",
                   number_depth);
  }
  return lengths;
}

absl::Status AppendUniformDims(const ListLengths& lengths, int first_axis,
                               std::vector<int64_t>& shape) {
  for (int axis = first_axis; axis < std::ssize(lengths); ++axis) {
    const std::vector<int64_t>& rows = lengths[axis];
    for (size_t row = 1; row < rows.size(); ++row) {
      if (rows[row] == rows[0]) continue;
      return Invalid("FromList: axis ", axis, " is not ragged, but row ", row,
                     " has ", rows[row], " items and row 0 has ", rows[0]);
    }
    shape.push_back(rows[0]);
  }
  return absl::OkStatus();
}

}  // namespace lithe::internal
