// Lists the memory that the products of a tile request while they work.
//
// Rows of a head are short and far apart, and tiles go backwards, so the
// hardware foresees little of it.

#ifndef LITHE_RUNTIME_ATTENTION_LOOKAHEAD_H_
#define LITHE_RUNTIME_ATTENTION_LOOKAHEAD_H_

#include "runtime/attention/schedule.h"
#include "runtime/attention/tile.h"

namespace lithe::core::attention {

class Lookahead {
 public:
  Lookahead(const Request& request, Tile& tile);

  // Lists what the tile in the same place of the next task starts with.
  void BeginTile(const Task& task);
  // Puts the block of keys after this one before that.
  void BeginBlock(Span block);

 private:
  void ListQueries(const Problem& problem, int64_t index);
  void ListKeys(const Problem& problem, int64_t first, int64_t end);
  void List(const char* row, int64_t row_stride, int64_t rows, int64_t bytes);

  const Request& request_;
  const Tile& tile_;
  Requests& requests_;
  // The most keys of a problem that stay in cache from tile to tile.
  const int64_t cached_keys_;
  bool lists_blocks_ = false;
  // The areas that BeginTile listed, and that were left at the last block.
  int64_t of_tile_ = 0;
};

}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_LOOKAHEAD_H_
