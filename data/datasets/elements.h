// The elements of an epoch, where they can be read in any order. Shuffling and
// splitting such elements moves only their positions.

#ifndef LITHE_DATA_DATASETS_ELEMENTS_H_
#define LITHE_DATA_DATASETS_ELEMENTS_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/value.h"

namespace lithe::internal {

class Cursor;

// As from a cursor, what these give shares no memory with their source.
struct Elements {
  int64_t size = 0;
  std::function<absl::StatusOr<Fields>(int64_t)> get;
  // Several elements as the rows of each field, at no cost for each element.
  // Null unless they are kept as rows.
  std::function<absl::StatusOr<Fields>(std::vector<int64_t>)> gather;
};

// `table` has `rows` rows in each field.
Elements RowsOf(Fields table, int64_t rows);
Elements ListOf(std::vector<Fields> list);

// Reads `cursor` to its end. Small elements of one shape are kept as rows.
absl::StatusOr<Elements> Hold(Cursor& cursor);

// `size` elements, of which number i is number `position(i)` of `all`.
template <typename Position>
Elements Choose(const Elements& all, int64_t size, Position position) {
  Elements chosen = {size, [get = all.get, position](int64_t index) {
                       return get(position(index));
                     }};
  if (!all.gather) return chosen;
  chosen.gather = [gather = all.gather, position](std::vector<int64_t> some) {
    for (int64_t& index : some) index = position(index);
    return gather(std::move(some));
  };
  return chosen;
}

}  // namespace lithe::internal

#endif  // LITHE_DATA_DATASETS_ELEMENTS_H_
