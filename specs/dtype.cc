#include "lithe/dtype.h"

namespace lithe {

const char* DTypeName(DType dtype) {
  switch (dtype) {
    case kFloat32:
      return "f32";
    case kFloat64:
      return "f64";
    case kInt32:
      return "i32";
    case kInt64:
      return "i64";
    case kBool:
      return "bool";
    case kBFloat16:
      return "bf16";
  }
  return "unknown";
}

}  // namespace lithe
