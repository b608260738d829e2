#include "training/fit/reading.h"

#include <sstream>

#include "absl/strings/str_format.h"
#include "lithe/status_macros.h"
#include "training/fit/digest.h"

namespace lithe::internal {

Reading Reading::Parse(const std::string& text) {
  std::istringstream in(text);
  Reading read;
  in >> read.order.batch_size >> read.order.shuffles >> read.order.seed >>
      read.order.buffer >> read.pass >> read.first >> read.count >>
      read.is_whole >> read.digest;
  return in ? read : Reading();
}

std::string Reading::ToString() const {
  return absl::StrFormat("%d %d %d %d %d %d %d %d %d", order.batch_size,
                         order.shuffles, order.seed, order.buffer, pass, first,
                         count, is_whole, digest);
}

void Reading::Add(const Fields& batch, const std::vector<std::string>& names) {
  digest = AddToDigest(digest, batch, names);
  ++count;
}

absl::StatusOr<Reading> Reading::Repeat(
    const Dataset& batches, const std::vector<std::string>& names) const {
  Reading again = {.order = order, .pass = pass, .first = first};
  DatasetIterator iterator(batches);
  iterator.Seek(pass, first);
  // One more batch shows whether a whole pass has grown.
  while (again.count - is_whole < count) {
    LITHE_ASSIGN_OR_RETURN(const auto batch, iterator.Next());
    if (!batch) {
      again.is_whole = 1;
      break;
    }
    again.Add(*batch, names);
  }
  return again;
}

}  // namespace lithe::internal
