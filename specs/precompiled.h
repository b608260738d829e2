// The precompiled header of every file that handles no IR. It holds none of
// Lithe's headers, so a change to one of those rebuilds only what includes it.

#ifndef LITHE_SPECS_PRECOMPILED_H_
#define LITHE_SPECS_PRECOMPILED_H_

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"

#endif  // LITHE_SPECS_PRECOMPILED_H_
