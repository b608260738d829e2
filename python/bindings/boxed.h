// Python objects that hold one C++ value. The extension defines a base class
// with no methods, and the package derives the documented class from it.

#ifndef LITHE_PYTHON_BINDINGS_BOXED_H_
#define LITHE_PYTHON_BINDINGS_BOXED_H_

#include <new>
#include <utility>
#include <vector>

#include "python/bindings/casters.h"
#include "python/bindings/interpreter_lock.h"

namespace lithe::python {

// The two classes for one C++ type.
struct BoxedClass {
  // Adds the base class to `core`. Its first subclass becomes `made`.
  void Define(nb::module_& core, const char* name, size_t bytes,
              destructor destroy, std::vector<PyType_Slot> slots);
  nb::object Allocate() const;
  [[noreturn]] void Refuse(nb::handle object) const;

  PyTypeObject* base = nullptr;
  PyTypeObject* made = nullptr;
};

// Frees the memory of an instance whose value has been destroyed.
void FreeInstance(PyObject* object);

// Whether destroying a T may wait for a thread that runs Python code.
template <typename T>
inline constexpr bool kJoinsThreads = false;

template <typename T>
class Boxed {
 public:
  // `name` is as in "lithe._lithe.core.TensorBase".
  static void Define(nb::module_& core, const char* name,
                     std::vector<PyType_Slot> slots = {}) {
    classes_.Define(core, name, sizeof(Instance), Destroy, std::move(slots));
  }

  // Null if `object` is something else.
  static T* Find(nb::handle object) {
    PyTypeObject* type = Py_TYPE(object.ptr());
    const bool holds =
        type == classes_.made || PyType_IsSubtype(type, classes_.base) != 0;
    return holds ? &Held(object.ptr()) : nullptr;
  }
  static T& Get(nb::handle object) {
    T* value = Find(object);
    if (value == nullptr) classes_.Refuse(object);
    return *value;
  }
  static nb::object Make(T value) {
    nb::object object = classes_.Allocate();
    new (&Held(object.ptr())) T(std::move(value));
    return object;
  }

 private:
  struct Instance {
    PyObject header;
    T value;
  };

  static T& Held(PyObject* object) {
    return reinterpret_cast<Instance*>(object)->value;
  }
  static void Destroy(PyObject* object) {
    if constexpr (!kJoinsThreads<T>) {
      Held(object).~T();
    } else if (Py_IsInitialized() != 0) {
      WithoutLock([&] { Held(object).~T(); });
    }
    FreeInstance(object);
  }

  static inline BoxedClass classes_;
};

template <>
inline constexpr bool kJoinsThreads<Dataset> = true;
template <>
inline constexpr bool kJoinsThreads<DatasetIterator> = true;

// An attribute of a module, which is imported if need be.
nb::object PackageAttribute(const char* module, const char* name);

// Defines `core.name`. Each nb::handle parameter takes None too.
template <typename Lambda>
void Def(nb::module_& core, const char* name, Lambda lambda) {
  [&]<typename Result, typename... Parameters>(Result (*call)(Parameters...)) {
    core.def(name, call, (void(sizeof(Parameters)), nb::arg().none())...);
  }(+lambda);
}

}  // namespace lithe::python

#endif  // LITHE_PYTHON_BINDINGS_BOXED_H_
