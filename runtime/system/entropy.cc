#include "runtime/system/entropy.h"

#include <sys/random.h>

#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace lithe::core {

bool ReadEntropy(void* bytes, size_t count) {
  for (size_t done = 0; done < count;) {
    const ssize_t got =
        getrandom(static_cast<char*>(bytes) + done, count - done, 0);
    if (got < 0 && errno != EINTR) return false;
    if (got > 0) done += got;
  }
  return true;
}

absl::Status NoEntropy() {
  return absl::UnavailableError(
      absl::StrCat("the system gives no secure random numbers (getrandom: ",
                   std::strerror(errno), "); allow the process that call"));
}

}  // namespace lithe::core
