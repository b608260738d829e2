#include "python/bindings/boxed.h"

#include <cstring>

#include "absl/strings/str_cat.h"

namespace lithe::python {
namespace {

PyObject* RefuseNew(PyTypeObject*, PyObject*, PyObject*) {
  PyErr_SetString(PyExc_TypeError, "only Lithe makes objects of this class");
  return nullptr;
}

}  // namespace

void BoxedClass::Define(nb::module_& core, const char* name, size_t bytes,
                        destructor destroy, std::vector<PyType_Slot> slots) {
  slots.push_back({Py_tp_new, reinterpret_cast<void*>(RefuseNew)});
  slots.push_back({Py_tp_dealloc, reinterpret_cast<void*>(destroy)});
  slots.push_back({0, nullptr});
  PyType_Spec spec = {name, static_cast<int>(bytes), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots.data()};
  const nb::handle type = PyType_FromSpec(&spec);
  if (!type.is_valid()) throw nb::python_error();
  made = base = reinterpret_cast<PyTypeObject*>(type.ptr());
  core.attr(std::strrchr(name, '.') + 1) = type;
  type.attr("__init_subclass__") =
      nb::module_::import_("builtins")
          .attr("classmethod")(nb::cpp_function([this](nb::handle derived) {
            if (made != base) return;
            made = reinterpret_cast<PyTypeObject*>(derived.inc_ref().ptr());
          }));
}

nb::object BoxedClass::Allocate() const {
  PyObject* object = PyType_GenericAlloc(made, 0);
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

void BoxedClass::Refuse(nb::handle object) const {
  const nb::handle type = reinterpret_cast<PyObject*>(made);
  RaiseTypeError(absl::StrCat("expected a lithe.",
                              nb::str(type.attr("__name__")).c_str(), ", got ",
                              nb::inst_name(object).c_str()));
}

void FreeInstance(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(object);
  Py_DECREF(type);
}

nb::object PackageAttribute(const char* module, const char* name) {
  // Far quicker than an import.
  PyObject* found = PyDict_GetItemString(PyImport_GetModuleDict(), module);
  return (found ? nb::borrow(found) : nb::module_::import_(module)).attr(name);
}

}  // namespace lithe::python
