// Errors on their way from C++ to Python and back, and the user's line.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "compiler/function/embedding.h"
#include "python/bindings/casters.h"
#include "python/bindings/interpreter_lock.h"

namespace lithe::python {
namespace {

// A status that stands for a Python exception has its number between two of
// these. A payload would be lost wherever context is added to a message.
constexpr char kMark = '\x1f';
// Exceptions that never come back, such as a prefetching thread's, are dropped
// past this many.
constexpr size_t kMaxWaiting = 32;

struct Waiting {
  int64_t number;
  nb::object exception;
};

// The interpreter lock guards it. It is never destroyed, since Python may have
// ended by then.
std::deque<Waiting>& WaitingExceptions() {
  static auto* waiting = new std::deque<Waiting>;
  return *waiting;
}

nb::object ErrorsModule() { return nb::module_::import_("lithe.errors"); }

absl::Status Park(const nb::python_error& error) {
  // The message may travel to the other processes of a job.
  static uint32_t count = 0;
  const int64_t number = (int64_t{getpid()} << 32) + ++count;
  const nb::object described = ErrorsModule().attr("_to_status")(error.value());
  std::deque<Waiting>& waiting = WaitingExceptions();
  waiting.push_back({number, nb::borrow(error.value())});
  if (waiting.size() > kMaxWaiting) {
    const Waiting oldest = std::move(waiting.front());
    waiting.pop_front();
  }
  const std::string mark(1, kMark);
  return {
      static_cast<absl::StatusCode>(nb::cast<int>(described[0])),
      absl::StrCat(mark, number, mark, nb::cast<std::string>(described[1]))};
}

// The exception that `message` stands for, if that is waiting.
nb::object Unpark(const std::string& message) {
  const size_t mark = message.find(kMark);
  if (mark == std::string::npos) return {};
  const int64_t number = std::strtoll(message.c_str() + mark + 1, nullptr, 10);
  std::deque<Waiting>& waiting = WaitingExceptions();
  auto found = std::ranges::find(waiting, number, &Waiting::number);
  if (found == waiting.end()) return {};
  nb::object exception = std::move(found->exception);
  waiting.erase(found);
  return exception;
}

void SetError(const absl::Status& status) {
  const std::string message(status.message());
  nb::object exception = Unpark(message);
  exception = ErrorsModule().attr("_from_status")(
      status.raw_code(), TextToPython(message),
      exception.is_valid() ? exception : nb::none());
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

class ParkedException : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void Translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const ParkedException& parked) {
    SetError(absl::UnknownError(parked.what()));
  }
}

thread_local std::optional<Location> reported_location;

// Whether code of this module runs on the user's behalf.
bool IsLibrary(nb::handle frame) {
  const nb::object globals = frame.attr("f_globals");
  PyObject* name = PyDict_GetItemString(globals.ptr(), "__name__");
  std::string_view module;
  if (name == nullptr || !nb::try_cast(nb::handle(name), module)) return false;
  module = module.substr(0, module.find('.'));
  return module == "lithe" || module == "numpy" || module == "contextlib";
}

}  // namespace

void Raise(const absl::Status& status) {
  SetError(status);
  throw nb::python_error();
}

void RaiseTypeError(const std::string& message) {
  const nb::object type = ErrorsModule().attr("ArgumentTypeError");
  PyErr_SetObject(type.ptr(), TextToPython(message).ptr());
  throw nb::python_error();
}

Location CallerLocation() {
  if (reported_location) return *reported_location;
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  for (; frame.is_valid() && !frame.is_none(); frame = frame.attr("f_back")) {
    if (IsLibrary(frame)) continue;
    const int line =
        PyFrame_GetLineNumber(reinterpret_cast<PyFrameObject*>(frame.ptr()));
    return Location::At(PathFrom(frame.attr("f_code").attr("co_filename")),
                        std::max(line, 1));
  }
  return {};
}

void RequireTrace(std::string_view name) {
  const std::optional<absl::Status> status = internal::CurrentTraceStatus();
  if (status) return Check(*status);
  const Location where = CallerLocation();
  const std::string_view file = where.file_name();
  Raise(absl::FailedPreconditionError(absl::StrCat(
      std::string(file.substr(file.rfind('/') + 1)), ":", where.line(), ": ",
      std::string(name),
      " works on traced values, so use it inside a function that has "
      "@lithe.function. Outside one, compute with NumPy")));
}

void CheckTrace() {
  if (const auto status = internal::CurrentTraceStatus()) Check(*status);
}

absl::Status RunPython(absl::FunctionRef<void()> work) {
  absl::Status status = absl::CancelledError("Python is exiting");
  WithLock([&] {
    try {
      work();
      status = absl::OkStatus();
    } catch (const nb::python_error& error) {
      status = Park(error);
    } catch (const ParkedException& parked) {
      status = absl::UnknownError(parked.what());
    }
  });
  return status;
}

void RunPythonOrThrow(absl::FunctionRef<void()> work) {
  const absl::Status status = RunPython(work);
  if (!status.ok()) throw ParkedException(std::string(status.message()));
}

SharedObject Share(nb::handle object) {
  return SharedObject(object.inc_ref().ptr(), [](PyObject* held) {
    WithLock([&] { Py_DECREF(held); });
  });
}

bool TryFromPython(absl::FunctionRef<void()> convert) noexcept {
  try {
    convert();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

nb::handle TryToPython(absl::FunctionRef<nb::object()> convert) noexcept {
  try {
    return convert().release();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return {};
}

std::string PathFrom(nb::handle path) {
  PyObject* bytes = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), &bytes) == 0) {
    PyErr_Clear();
    RaiseTypeError(
        absl::StrCat("expected a path, got ", nb::repr(path).c_str()));
  }
  const auto held = nb::steal<nb::bytes>(bytes);
  return {held.c_str(), held.size()};
}

nb::object TextToPython(std::string_view text) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal(decoded);
}

std::vector<nb::object> Items(nb::handle iterable) {
  PyObject* iterator = nb::isinstance<nb::str>(iterable)
                           ? nullptr
                           : PyObject_GetIter(iterable.ptr());
  if (iterator == nullptr) {
    PyErr_Clear();
    RaiseTypeError(
        absl::StrCat("expected a list, got ", nb::inst_name(iterable).c_str()));
  }
  std::vector<nb::object> items;
  for (nb::handle item : nb::steal(iterator)) items.push_back(nb::borrow(item));
  return items;
}

void BindErrors(nb::module_& core) {
  nb::register_exception_translator(Translate);
  core.def("require_trace", RequireTrace);
  core.def("caller", [] {
    const Location where = CallerLocation();
    return nb::make_tuple(TextToPython(where.file_name()), where.line());
  });
  // Returns what was reported before.
  core.def(
      "report_at",
      [](nb::handle place) -> nb::object {
        std::optional<Location> before = std::exchange(reported_location, {});
        if (!place.is_none()) {
          reported_location =
              Location::At(PathFrom(place[0]), nb::cast<uint32_t>(place[1]));
        }
        if (!before) return nb::none();
        return nb::make_tuple(TextToPython(before->file_name()),
                              before->line());
      },
      nb::arg("place").none());
}

}  // namespace lithe::python
