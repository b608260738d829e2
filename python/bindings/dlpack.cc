#include "python/bindings/dlpack.h"

namespace lithe::python {
namespace {

// The layouts and codes of DLPack 1.x.
constexpr uint32_t kMajorVersion = 1;
constexpr int32_t kCpu = 1;
enum TypeCode : uint8_t {
  kIntCode = 0,
  kUnsignedCode = 1,
  kFloatCode = 2,
  kBFloatCode = 4,
  kBoolCode = 6
};

struct Description {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t rank;
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;
  uint64_t byte_offset;
};

struct Versioned {
  uint32_t major;
  uint32_t minor;
  void* manager;
  void* deleter;
  uint64_t flags;
  Description description;
};

struct ExchangeTable {
  uint32_t major;
  uint32_t minor;
  const void* older_table;
  const void* owning_functions[3];
  // It may be null.
  int (*describe)(void* object, Description* description);
};

struct Exchange {
  // Held, so that no other class takes its address.
  PyObject* type = nullptr;
  const ExchangeTable* table = nullptr;
  // PyTorch may put off a negation, which DLPack cannot express.
  PyObject* is_negated = nullptr;
};

PyObject* FindAttribute(PyObject* type, const char* name) {
  PyObject* found = PyObject_GetAttrString(type, name);
  if (found == nullptr) PyErr_Clear();
  return found;
}

Exchange ExchangeOf(PyObject* type) {
  // The interpreter lock guards it. Classes past the limit have no table.
  static Exchange known[32];
  for (Exchange& each : known) {
    if (each.type == type) return each;
    if (each.type != nullptr) continue;
    each.type = Py_NewRef(type);
    PyObject* capsule = FindAttribute(type, "__dlpack_c_exchange_api__");
    if (PyCapsule_IsValid(capsule, "dlpack_exchange_api") == 0) return each;
    const auto* table = static_cast<const ExchangeTable*>(
        PyCapsule_GetPointer(capsule, "dlpack_exchange_api"));
    each.is_negated = FindAttribute(type, "is_neg");
    if (table->major == kMajorVersion && table->describe) each.table = table;
    return each;
  }
  return {};
}

std::optional<DType> DTypeOf(const Description& given) {
  if (given.lanes != 1) return std::nullopt;
  if (given.code == kBoolCode && given.bits == 8) return kBool;
  if (given.code == kBFloatCode && given.bits == 16) return kBFloat16;
  if (given.bits != 32 && given.bits != 64) return std::nullopt;
  if (given.code == kFloatCode) return given.bits == 32 ? kFloat32 : kFloat64;
  if (given.code == kIntCode) return given.bits == 32 ? kInt32 : kInt64;
  return std::nullopt;
}

std::optional<Tensor> InPlace(const Description& given) {
  const std::optional<DType> dtype = DTypeOf(given);
  if (!dtype || given.device_type != kCpu || given.data == nullptr) {
    return std::nullopt;
  }
  int64_t count = 1;
  for (int axis = given.rank - 1; axis >= 0; --axis) {
    if (given.strides && given.shape[axis] != 1 &&
        given.strides[axis] != count) {
      return std::nullopt;
    }
    count *= given.shape[axis];
  }
  const char* data = static_cast<const char*>(given.data) + given.byte_offset;
  if (reinterpret_cast<uintptr_t>(data) % SizeOf(*dtype) != 0) {
    return std::nullopt;
  }
  absl::StatusOr<Tensor> tensor = Tensor::BorrowBytes(
      *dtype, ShapeView(given.shape, given.rank), data, count * SizeOf(*dtype));
  return tensor.ok() ? std::optional(*std::move(tensor)) : std::nullopt;
}

// Null unless `capsule` is one of DLPack's that nobody has taken.
Description* DescriptionIn(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, "dltensor") != 0) {
    return static_cast<Description*>(PyCapsule_GetPointer(capsule, "dltensor"));
  }
  if (PyCapsule_IsValid(capsule, "dltensor_versioned") == 0) return nullptr;
  auto* versioned = static_cast<Versioned*>(
      PyCapsule_GetPointer(capsule, "dltensor_versioned"));
  return versioned->major == kMajorVersion ? &versioned->description : nullptr;
}

}  // namespace

bool RelabelExchanged(nb::handle capsule, bool as_bfloat16) {
  Description* described = DescriptionIn(capsule.ptr());
  if (described == nullptr || described->bits != 16 ||
      described->code != (as_bfloat16 ? kUnsignedCode : kBFloatCode)) {
    return false;
  }
  described->code = as_bfloat16 ? kBFloatCode : kUnsignedCode;
  return true;
}

std::optional<Tensor> BorrowExchanged(nb::handle object) {
  PyObject* given = object.ptr();
  if (PyList_CheckExact(given) || PyFloat_CheckExact(given) ||
      PyLong_CheckExact(given)) {
    return std::nullopt;
  }
  const Exchange exchange = ExchangeOf(object.type().ptr());
  if (exchange.table == nullptr) return std::nullopt;
  const bool as_stored = exchange.is_negated == nullptr ||
                         nb::steal(PyObject_CallFunctionObjArgs(
                                       exchange.is_negated, given, nullptr))
                                 .ptr() == Py_False;
  Description description = {};
  if (as_stored && exchange.table->describe(given, &description) == 0) {
    return InPlace(description);
  }
  PyErr_Clear();
  return std::nullopt;
}

}  // namespace lithe::python
