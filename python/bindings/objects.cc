#include "python/bindings/objects.h"

#include <cxxabi.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"

namespace lithe::python {
namespace {

struct VirtualCall {
  const Overridable* object = nullptr;
  std::string_view method;
};
thread_local VirtualCall base_call;

// Such as "lithe::nn::Dense".
std::string NameOf(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : type.name();
}

}  // namespace

nb::object Helper(const char* name) {
  return nb::module_::import_("lithe._objects").attr(name);
}

nb::object Wrap(Handle handle) {
  const std::string declared = NameOf(*handle.type);
  const Stateful* stateful = handle.stateful;
  const std::string actual = stateful ? NameOf(typeid(*stateful)) : declared;
  return Helper("wrap")(std::move(handle), actual, declared);
}

Handle HandleOf(nb::handle object) {
  if (Stateful* stateful = StatefulOf(object)) return Refer(*stateful);
  const nb::object held = Helper("handle_of")(object);
  if (!nb::isinstance<Handle>(held)) return {};
  const Handle& handle = nb::cast<const Handle&>(held);
  if (handle.pointer == nullptr) {
    Raise(absl::FailedPreconditionError(absl::StrCat(
        "a ", NameOf(*handle.type).substr(sizeof("lithe:")),
        " is valid only until the callback that got it returns. Keep the "
        "values that you need from it")));
  }
  return handle;
}

void RaiseExpected(const std::string& wanted, nb::handle found) {
  RaiseTypeError(
      absl::StrCat("expected ", wanted, ", got ",
                   nb::cast<std::string>(Helper("describe")(found))));
}

void RaiseExpected(const std::type_info& wanted, nb::handle found) {
  RaiseExpected(nb::cast<std::string>(Helper("public_name")(NameOf(wanted))),
                found);
}

Loans::~Loans() {
  for (const nb::object& held : handles_) {
    nb::inst_ptr<Handle>(held)->pointer = nullptr;
  }
}

nb::object Loans::Lend(Handle handle) {
  if (handle.stateful != nullptr) return Wrap(std::move(handle));
  nb::object lent = Wrap(std::move(handle));
  handles_.push_back(lent.attr("_handle"));
  return lent;
}

void Overridable::Link(nb::handle self, std::set<std::string> overridden) {
  self_ = Share(nb::weakref(self));
  overridden_ = std::move(overridden);
}

bool Overridable::Overrides(const char* method) const {
  if (base_call.object == this && base_call.method == method) {
    base_call = {};
    return false;
  }
  return overridden_.contains(method);
}

void Overridable::RequireOverride(const char* method) const {
  if (Overrides(method)) return;
  RunPythonOrThrow(
      [&] { Helper("refuse_abstract")(nb::handle(self_.get())(), method); });
}

nb::object Overridable::Method(const char* method) const {
  return Helper("override")(nb::handle(self_.get())(), method);
}

BaseCall::BaseCall(const Stateful& object, const char* method) {
  base_call = {dynamic_cast<const Overridable*>(&object), method};
}

BaseCall::~BaseCall() { base_call = {}; }

void BindObjects(nb::module_& generated) {
  nb::class_<Handle>(generated, "Handle")
      .def_prop_ro("address",
                   [](const Handle& handle) {
                     return reinterpret_cast<uintptr_t>(handle.stateful);
                   })
      .def_prop_ro("owns",
                   [](const Handle& handle) { return handle.owner != nullptr; })
      .def("call",
           [](const Handle& handle, const nb::args& arguments) {
             if (handle.call == nullptr) RaiseTypeError("it is no function");
             return handle.call(handle.pointer, arguments);
           })
      .def("link", [](const Handle& handle, nb::handle self,
                      const std::vector<std::string>& overridden) {
        if (auto* object = dynamic_cast<Overridable*>(handle.stateful)) {
          object->Link(self, {overridden.begin(), overridden.end()});
        }
      });
}

}  // namespace lithe::python
