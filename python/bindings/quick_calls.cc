// The call of a lithe.Function. For each form of call that it has served, the
// package leaves a route, by which the next such call needs no Python code.
// Whatever is unusual, errors included, goes to the method `_call`.

#include "absl/container/inlined_vector.h"
#include "compiler/function/embedding.h"
#include "python/bindings/arrays.h"
#include "python/bindings/boxed.h"
#include "python/bindings/compiled.h"
#include "python/bindings/lists.h"

namespace lithe::python {
namespace {

// A route is a tuple: see `_Route` in lithe/functions.py.
enum RouteField {
  kCompiled,
  kSpecs,
  kPositional,
  kKeywords,
  kDefaultsTree,
  kDefaults,
  kResults,
  kGuards
};

// A tree is the position of a leaf, or (kind, detail, children): see
// lithe/nest.py.
enum NodeKind { kTuple, kList, kDict, kRecord, kStatic, kNumber };

PyObject* At(PyObject* tuple, Py_ssize_t index) {
  return PyTuple_GetItem(tuple, index);
}

nb::object Attribute(PyObject* object, PyObject* name) {
  PyObject* found = PyObject_GetAttr(object, name);
  if (found == nullptr) PyErr_Clear();
  return nb::steal(found);
}

// `guards` has a holder, a key and the object expected there, again and again.
// The key `...` stands for the length of a list.
bool StillBound(PyObject* guards) {
  for (Py_ssize_t i = 0, size = PyTuple_Size(guards); i < size; i += 3) {
    PyObject* holder = At(guards, i);
    PyObject* key = At(guards, i + 1);
    PyObject* found = nullptr;
    if (PyDict_Check(holder)) {
      found = PyDict_GetItem(holder, key);
    } else if (key == Py_Ellipsis) {
      if (PyList_Size(holder) == PyLong_AsSsize_t(At(guards, i + 2))) continue;
    } else if (PyList_Check(holder)) {
      found = PyList_GetItem(holder, PyLong_AsSsize_t(key));
      if (found == nullptr) PyErr_Clear();
    } else {
      found = Attribute(holder, key).ptr();
    }
    if (found != At(guards, i + 2)) return false;
  }
  return true;
}

// Collects the arguments of a call, if they have the form of a route's.
class Matcher {
 public:
  Matcher(const Compiled& compiled, PyObject* specs)
      : compiled_(compiled),
        specs_(specs),
        values_(compiled.signature.size()) {}

  const std::vector<Value>& values() const { return values_; }

  bool Match(PyObject* tree, PyObject* object) {
    if (PyLong_CheckExact(tree)) return Leaf(PyLong_AsSsize_t(tree), object);
    const int64_t kind = PyLong_AsLong(At(tree, 0));
    PyObject* detail = At(tree, 1);
    PyObject* children = At(tree, 2);
    const Py_ssize_t count = PyTuple_Size(children);
    auto all = [&](auto part) {
      for (Py_ssize_t i = 0; i < count; ++i) {
        const nb::object child = part(i);
        if (!child.is_valid() || !Match(At(children, i), child.ptr())) {
          return false;
        }
      }
      return true;
    };
    switch (kind) {
      case kTuple:
        return PyTuple_CheckExact(object) && PyTuple_Size(object) == count &&
               all([&](Py_ssize_t i) { return nb::borrow(At(object, i)); });
      case kList:
        return PyList_CheckExact(object) && all([&](Py_ssize_t i) {
                 if (PyList_Size(object) != count) return nb::object();
                 return nb::borrow(PyList_GetItem(object, i));
               }) &&
               PyList_Size(object) == count;
      case kDict:
        if (object == nullptr) return count == 0;
        return PyDict_CheckExact(object) && PyDict_Size(object) == count &&
               (compiled_.declared || HasKeysInOrder(object, detail)) &&
               all([&](Py_ssize_t i) {
                 return nb::borrow(PyDict_GetItem(object, At(detail, i)));
               });
      case kRecord:
        return nb::handle(object).type().ptr() == At(detail, 0) &&
               !PyDict_Check(object) && all([&](Py_ssize_t i) {
                 return Attribute(object, At(At(detail, 1), i));
               });
      case kStatic:
        return object == detail || IsSameText(object, detail);
      default:
        return nb::handle(object).type().ptr() == detail &&
               Number(PyLong_AsSsize_t(At(children, 0)), object);
    }
  }

 private:
  // A body may go through a dict in order.
  static bool HasKeysInOrder(PyObject* dict, PyObject* keys) {
    PyObject* key = nullptr;
    for (Py_ssize_t i = 0, at = 0; PyDict_Next(dict, &at, &key, nullptr); ++i) {
      if (key != At(keys, i) && !IsSameText(key, At(keys, i))) return false;
    }
    return true;
  }

  static bool IsSameText(PyObject* a, PyObject* b) {
    return PyUnicode_CheckExact(a) && PyUnicode_CheckExact(b) &&
           PyUnicode_Compare(a, b) == 0;
  }

  bool Number(Py_ssize_t index, PyObject* object) {
    std::optional<Tensor> scalar =
        NumberAs(object, compiled_.signature[index].dtype());
    if (!scalar) return false;
    values_[index] = *std::move(scalar);
    return true;
  }

  bool InPlace(Py_ssize_t index, nb::handle object) {
    const Spec& spec = compiled_.signature[index];
    std::optional<Value> value = BorrowArray(object, Keep::kByCaller);
    if (value) {
      borrowed_.push_back(nb::borrow(object));
    } else {
      value = FindValue(object);
    }
    if (!value || value->dtype() != spec.dtype()) return false;
    values_[index] = *std::move(value);
    return true;
  }

  bool Leaf(Py_ssize_t index, PyObject* object) {
    if (InPlace(index, object)) return true;
    if (!compiled_.declared) return false;
    if (Number(index, object)) return true;
    if (auto listed = ListAs(object, compiled_.signature[index])) {
      values_[index] = *std::move(listed);
      return true;
    }
    try {
      return InPlace(index,
                     PackageAttribute("lithe._convert", "to_value")(
                         nb::handle(object), nb::handle(At(specs_, index))));
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
      return false;
    }
  }

  const Compiled& compiled_;
  PyObject* specs_;
  absl::InlinedVector<nb::object, 8> borrowed_;
  std::vector<Value> values_;
};

nb::object Build(PyObject* tree, std::vector<Value>& results) {
  if (PyLong_CheckExact(tree)) {
    return ValueToPython(std::move(results[PyLong_AsSsize_t(tree)]));
  }
  const int64_t kind = PyLong_AsLong(At(tree, 0));
  const nb::handle detail = At(tree, 1);
  if (kind == kStatic) return nb::borrow(detail);
  PyObject* children = At(tree, 2);
  const Py_ssize_t count = PyTuple_Size(children);
  nb::object parts = nb::steal(PyTuple_New(count));
  if (!parts.is_valid()) throw nb::python_error();
  for (Py_ssize_t i = 0; i < count; ++i) {
    PyTuple_SetItem(parts.ptr(), i,
                    Build(At(children, i), results).release().ptr());
  }
  if (kind == kTuple) return parts;
  if (kind == kList) return nb::list(parts);
  if (kind == kRecord) {
    return PackageAttribute("lithe.nest", "_make_record")(detail, parts);
  }
  nb::dict dict;
  for (Py_ssize_t i = 0; i < count; ++i) {
    dict[nb::handle(At(detail.ptr(), i))] = nb::handle(At(parts.ptr(), i));
  }
  return dict;
}

// Not valid if the route does not serve the call.
nb::object Follow(PyObject* route, PyObject* positional, PyObject* keywords) {
  const Compiled& compiled = Boxed<Compiled>::Get(At(route, kCompiled));
  Matcher matcher(compiled, At(route, kSpecs));
  if (!matcher.Match(At(route, kKeywords), keywords) ||
      !matcher.Match(At(route, kPositional), positional) ||
      !matcher.Match(At(route, kDefaultsTree), At(route, kDefaults)) ||
      !(compiled.declared ||
        internal::TraceServes(compiled.function, matcher.values())) ||
      !StillBound(At(route, kGuards))) {
    return {};
  }
  std::vector<Value> results = Call(compiled, matcher.values());
  return Build(At(route, kResults), results);
}

PyObject* CallFunction(PyObject* self, PyObject* positional,
                       PyObject* keywords) {
  static PyObject* const routes_name = PyUnicode_InternFromString("_routes");
  try {
    const nb::object routes = Attribute(self, routes_name);
    if (routes.is_valid() && internal::CurrentTraceId() == 0) {
      for (Py_ssize_t i = 0; i < PyTuple_Size(routes.ptr()); ++i) {
        nb::object result = Follow(At(routes.ptr(), i), positional, keywords);
        if (result.is_valid()) return result.release().ptr();
      }
    }
  } catch (nb::python_error& error) {
    error.restore();
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
  return PyObject_CallMethod(self, "_call", "OO", positional,
                             keywords != nullptr ? keywords : Py_None);
}

}  // namespace

void BindQuickCalls(nb::module_& core) {
  PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(CallFunction)},
                         {0, nullptr}};
  PyType_Spec spec = {"lithe._lithe.core.FunctionBase", sizeof(PyObject), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  core.attr("FunctionBase") = nb::steal(PyType_FromSpec(&spec));
}

}  // namespace lithe::python
