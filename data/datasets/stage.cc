#include "data/datasets/stage.h"

#include <exception>

#include "lithe/status_macros.h"

namespace lithe::internal {

CursorPtr Replay(CursorPtr cursor, int64_t start) {
  if (start == 0) return cursor;
  return MakeCursor([cursor = std::move(cursor), start]() mutable -> Pulled {
    for (; start > 0; --start) {
      LITHE_ASSIGN_OR_RETURN(const auto skipped, cursor->Next());
      if (!skipped) return std::nullopt;
    }
    return cursor->Next();
  });
}

Pulled GuardedNext(Cursor& cursor) {
  try {
    return cursor.Next();
  } catch (const std::exception& exception) {
    return absl::UnknownError(
        std::string("a dataset's function threw an exception: ") +
        exception.what());
  }
}

Dataset Stage::Failed(absl::Status error) {
  return Stage{.status = std::move(error)}.Finish();
}

Dataset Stage::Finish() && {
  if (!status.ok()) {
    size = kUnknownSize;
    signature = [error = status] { return error; };
    open = [error = status](uint64_t, int64_t) {
      return MakeCursor([error] { return error; });
    };
  }
  return Dataset(std::make_shared<const Stage>(std::move(*this)));
}

}  // namespace lithe::internal
