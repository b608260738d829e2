// C++ objects behind the Python classes that the generator writes. Such a class
// derives from lithe._objects.Object, which holds a Handle.

#ifndef LITHE_PYTHON_BINDINGS_OBJECTS_H_
#define LITHE_PYTHON_BINDINGS_OBJECTS_H_

#include <concepts>
#include <memory>
#include <set>
#include <string>
#include <typeinfo>
#include <vector>

#include "lithe/checkpoint.h"
#include "python/bindings/casters.h"

namespace lithe::python {

struct Handle {
  // Null once a loan has ended.
  void* pointer = nullptr;
  const std::type_info* type = nullptr;
  Stateful* stateful = nullptr;
  // Null if it is on loan, or is a part of another object.
  std::shared_ptr<void> owner = {};
  // For a std::function.
  nb::object (*call)(void* pointer, const nb::args& arguments) = nullptr;
};

template <typename T>
Handle Refer(T& object) {
  Handle handle = {&object, &typeid(T)};
  if constexpr (std::derived_from<T, Stateful>) handle.stateful = &object;
  return handle;
}

// Takes over an object that `new` made.
template <typename T>
Handle Own(T* object) {
  Handle handle = Refer(*object);
  handle.owner.reset(static_cast<void*>(object),
                     [](void* held) { delete static_cast<T*>(held); });
  return handle;
}

// The Python object for `handle`: the one that it has, or else a new one.
nb::object Wrap(Handle handle);

// What `object` holds, or nothing if it is not of such a class.
Handle HandleOf(nb::handle object);

template <typename T>
T* TryUnwrap(nb::handle object) {
  const Handle handle = HandleOf(object);
  if constexpr (std::derived_from<T, Stateful>) {
    return dynamic_cast<T*>(handle.stateful);
  } else {
    const bool fits = handle.type != nullptr && *handle.type == typeid(T);
    return fits ? static_cast<T*>(handle.pointer) : nullptr;
  }
}

[[noreturn]] void RaiseExpected(const std::string& wanted, nb::handle found);
[[noreturn]] void RaiseExpected(const std::type_info& wanted, nb::handle found);

template <typename T>
T& Unwrap(nb::handle object) {
  T* held = TryUnwrap<T>(object);
  if (held == nullptr) RaiseExpected(typeid(T), object);
  return *held;
}

// Objects that Python may use only until a callback returns.
class Loans {
 public:
  Loans() = default;
  Loans(const Loans&) = delete;
  Loans& operator=(const Loans&) = delete;
  ~Loans();

  nb::object Lend(Handle handle);

 private:
  std::vector<nb::object> handles_;
};

// A base of each C++ class whose virtual methods Python may override.
class Overridable {
 public:
  virtual ~Overridable() = default;

  // It refers weakly to `self`, which owns it.
  void Link(nb::handle self, std::set<std::string> overridden);

  // Whether a call of `method` goes to Python. It needs no lock.
  bool Overrides(const char* method) const;
  // For a method that C++ does not define: throws unless it goes to Python.
  void RequireOverride(const char* method) const;
  nb::object Method(const char* method) const;

 private:
  SharedObject self_;
  std::set<std::string> overridden_;
};

// While it lives, the next call of this virtual method stays in C++: Python has
// dispatched already, as by super().
class BaseCall {
 public:
  BaseCall(const Stateful& object, const char* method);
  BaseCall(const BaseCall&) = delete;
  BaseCall& operator=(const BaseCall&) = delete;
  ~BaseCall();
};

// A function of lithe._objects.
nb::object Helper(const char* name);

void BindObjects(nb::module_& generated);

}  // namespace lithe::python

#endif  // LITHE_PYTHON_BINDINGS_OBJECTS_H_
