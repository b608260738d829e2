#include "data/datasets/elements.h"

#include <algorithm>
#include <memory>

#include "data/datasets/rows.h"
#include "data/datasets/stage.h"
#include "lithe/status_macros.h"

namespace lithe::internal {
namespace {

// Beside a larger element, the cost of a tensor for each field is small.
constexpr int64_t kSmallElementBytes = 1024;

// Copies elements into one buffer for each field.
class Packer {
 public:
  // False if the element is large, or unlike those before it.
  bool Add(const Fields& element) {
    if (!(rows_ == 0 ? Start(element) : IsLikeFirst(element))) return false;
    for (int64_t i = 0; i < element.size(); ++i) {
      const Tensor& tensor = *element[i].value.tensor();
      const char* bytes = static_cast<const char*>(tensor.data());
      columns_[i].insert(columns_[i].end(), bytes, bytes + tensor.byte_size());
    }
    ++rows_;
    return true;
  }

  absl::StatusOr<Elements> Finish() && {
    Fields table;
    for (int64_t i = 0; i < first_.size(); ++i) {
      const Tensor& row = *first_[i].value.tensor();
      std::vector<int64_t> shape(row.shape().begin(), row.shape().end());
      shape.insert(shape.begin(), rows_);
      const auto bytes =
          std::make_shared<std::vector<char>>(std::move(columns_[i]));
      LITHE_ASSIGN_OR_RETURN(
          Tensor column, Tensor::BorrowBytes(row.dtype(), shape, bytes->data(),
                                             bytes->size(), bytes));
      table.Set(first_[i].name, std::move(column));
    }
    return RowsOf(std::move(table), rows_);
  }

 private:
  bool Start(const Fields& element) {
    int64_t bytes = 0;
    for (const auto& [name, value] : element) {
      if (!value.tensor() || value.tensor()->rank() > kMaxRank) return false;
      bytes += value.tensor()->byte_size();
    }
    if (bytes > kSmallElementBytes) return false;
    first_ = element;
    columns_.resize(element.size());
    return true;
  }

  bool IsLikeFirst(const Fields& element) const {
    return std::ranges::equal(
        element, first_, [](const Fields::Field& a, const Fields::Field& b) {
          return a.name == b.name && a.value.tensor() &&
                 a.value.dtype() == b.value.dtype() &&
                 a.value.tensor()->shape() == b.value.tensor()->shape();
        });
  }

  Fields first_;
  std::vector<std::vector<char>> columns_;
  int64_t rows_ = 0;
};

}  // namespace

Elements RowsOf(Fields table, int64_t rows) {
  const auto held = std::make_shared<const Fields>(std::move(table));
  Elements elements = {
      rows, [held](int64_t index) { return CopyOfRow(*held, index); }};
  if (std::ranges::none_of(*held, [](const Fields::Field& field) {
        return field.value.array() != nullptr;
      })) {
    elements.gather = [held](const std::vector<int64_t>& indices) {
      return GatherRows(*held, indices);
    };
  }
  return elements;
}

Elements ListOf(std::vector<Fields> list) {
  const auto held = std::make_shared<std::vector<Fields>>(std::move(list));
  return {std::ssize(*held),
          [held](int64_t index) { return DeepCopy((*held)[index]); }};
}

absl::StatusOr<Elements> Hold(Cursor& cursor) {
  Packer packer;
  std::vector<Fields> loose;
  while (true) {
    LITHE_ASSIGN_OR_RETURN(auto element, cursor.Next());
    if (!element) break;
    if (loose.empty() && packer.Add(*element)) continue;
    loose.push_back(*std::move(element));
  }
  LITHE_ASSIGN_OR_RETURN(Elements packed, std::move(packer).Finish());
  if (loose.empty()) return packed;
  const Elements rest = ListOf(std::move(loose));
  return Elements{packed.size + rest.size, [packed, rest](int64_t index) {
                    return index < packed.size ? packed.get(index)
                                               : rest.get(index - packed.size);
                  }};
}

}  // namespace lithe::internal
