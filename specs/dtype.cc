#include "lithe/dtype.h"

namespace lithe {

const char* DTypeName(DType dtype) {
  constexpr const char* kNames[] = {"f32", "f64", "i32", "i64", "bool"};
  return kNames[static_cast<int>(dtype)];
}

}  // namespace lithe
