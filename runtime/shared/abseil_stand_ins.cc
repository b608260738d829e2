// Debian builds its static Abseil for programs, and some of its objects cannot
// go into a shared library. A library from `lithe compile` links this file
// first, so that the linker never asks for them.
//
// One is absl::Cord, which absl::Status needs for payloads. Such a library has
// only a C interface and attaches none, so that code is never reached.

#include <cstdlib>
#include <stdexcept>
#include <string>

#include "absl/base/config.h"
#include "absl/base/internal/throw_delegate.h"
#include "absl/strings/cord.h"

#if ABSL_LTS_RELEASE_VERSION == 20220623

namespace absl {
ABSL_NAMESPACE_BEGIN

void base_internal::ThrowStdOutOfRange(const char* what_arg) {
  throw std::out_of_range(what_arg);
}

void base_internal::ThrowStdLengthError(const char* what_arg) {
  throw std::length_error(what_arg);
}

Cord::operator std::string() const { std::abort(); }
bool Cord::EqualsImpl(const Cord&, size_t) const { std::abort(); }
void Cord::DestroyCordSlow() { std::abort(); }
void Cord::InlineRep::UnrefTree() { std::abort(); }
void cord_internal::CordzInfo::MaybeTrackCordImpl(InlineData&,
                                                  const InlineData&,
                                                  MethodIdentifier) {
  std::abort();
}

ABSL_NAMESPACE_END
}  // namespace absl

#endif
