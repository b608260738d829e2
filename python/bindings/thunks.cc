#include "python/bindings/thunks.h"

#include <unordered_map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace lithe::python {
namespace {

thread_local Arguments* current_arguments = nullptr;

const Thunk* FindThunk(std::string_view key) {
  static const auto* const thunks = [] {
    auto* all = new std::unordered_map<std::string_view, const Thunk*>;
    for (const auto library :
         {RuntimeThunks(), CompilerThunks(), DataThunks(), TrainingThunks()}) {
      for (const Thunk& thunk : library) all->emplace(thunk.key, &thunk);
    }
    return all;
  }();
  const auto found = thunks->find(key);
  return found == thunks->end() ? nullptr : found->second;
}

bool IsLitheError(const nb::python_error& error) {
  return error.matches(nb::module_::import_("lithe.errors").attr("Error"));
}

// `object` as a Python bool, int or float, or None if it is no host number.
nb::object NumberFrom(nb::handle object) {
  return Helper("host_number")(object);
}

[[noreturn]] void RaiseOutOfRange(nb::handle number) {
  Raise(absl::InvalidArgumentError(
      absl::StrCat(nb::repr(number).c_str(), " is too large or too small")));
}

nb::object IntegerFrom(nb::handle object) {
  nb::object number = NumberFrom(object);
  if (!PyLong_CheckExact(number.ptr())) RaiseExpected("an int", object);
  return number;
}

}  // namespace

Arguments::Arguments(const nb::args& values)
    : values_(values), outer_(std::exchange(current_arguments, this)) {}

Arguments::~Arguments() { current_arguments = outer_; }

void Arguments::Keep(nb::handle object) {
  if (current_arguments != nullptr) current_arguments->kept_.append(object);
}

SharedObject Arguments::Hold(nb::handle function) {
  if (current_arguments == nullptr || !current_arguments->holds_weakly_) {
    return Share(function);
  }
  const nb::object pair = Helper("weakly")(function);
  Keep(pair[0]);
  return Share(pair[1]);
}

nb::object Arguments::Constructed(Handle handle) const {
  return nb::make_tuple(std::move(handle), kept_);
}

AnyFunction AddressOf(nb::handle function, const std::type_info& type) {
  const Thunk* thunk =
      FindThunk(nb::cast<std::string>(Helper("key_of")(function)));
  if (thunk == nullptr || thunk->type == nullptr || *thunk->type != type) {
    RaiseExpected("one of Lithe's own functions of this kind", function);
  }
  return thunk->address;
}

void Blame(const char* argument, absl::FunctionRef<void()> convert) {
  try {
    convert();
  } catch (const nb::python_error& error) {
    if (IsLitheError(error)) Helper("blame")(error.value(), argument);
    throw;
  }
}

void TryEach(nb::handle object, const char* wanted,
             std::initializer_list<absl::FunctionRef<void()>> conversions) {
  for (const auto& convert : conversions) {
    try {
      return convert();
    } catch (const nb::python_error& error) {
      if (!IsLitheError(error)) throw;
    }
  }
  RaiseExpected(wanted, object);
}

bool IsScalar(nb::handle object) {
  return !NumberFrom(object).is_none() || Is<SizeExpr>(object);
}

bool BoolFrom(nb::handle object) {
  const nb::object number = NumberFrom(object);
  if (!PyBool_Check(number.ptr())) RaiseExpected("True or False", object);
  return number.ptr() == Py_True;
}

int64_t IntFrom(nb::handle object, int64_t least, int64_t most) {
  int64_t value = 0;
  if (!nb::try_cast(IntegerFrom(object), value) || value < least ||
      value > most) {
    RaiseOutOfRange(object);
  }
  return value;
}

uint64_t UnsignedFrom(nb::handle object) {
  uint64_t value = 0;
  if (!nb::try_cast(IntegerFrom(object), value)) RaiseOutOfRange(object);
  return value;
}

double DoubleFrom(nb::handle object) {
  const nb::object number = NumberFrom(object);
  if (number.is_none() || PyBool_Check(number.ptr())) {
    RaiseExpected("a Python number", object);
  }
  double value = 0;
  if (!nb::try_cast(number, value)) RaiseOutOfRange(object);
  return value;
}

char CharFrom(nb::handle object) {
  const std::string text = StringFrom(object);
  if (text.size() != 1) RaiseExpected("one ASCII character", object);
  return text[0];
}

std::string StringFrom(nb::handle object) {
  std::string text;
  if (nb::try_cast(object, text)) return text;
  const nb::object encoded = Helper("encoded")(object);
  if (encoded.is_none()) RaiseExpected("a str", object);
  const auto bytes = nb::borrow<nb::bytes>(encoded);
  return {bytes.c_str(), bytes.size()};
}

size_t ChoiceFrom(nb::handle object, absl::Span<const char* const> names) {
  std::string text;
  const bool is_text = nb::try_cast(object, text);
  const auto found = std::ranges::find(names, text);
  if (found != names.end()) return found - names.begin();
  const std::string wanted =
      absl::StrCat("one of '", absl::StrJoin(names, "', '"), "'");
  if (!is_text) RaiseExpected(wanted, object);
  Raise(absl::InvalidArgumentError(
      absl::StrCat("expected ", wanted, ", got '", text, "'")));
}

nb::object Instantiate(const char* type, nb::handle argument) {
  return Helper("instantiate")(type, argument);
}

FieldSource::FieldSource(nb::handle object, const char* type) : type_(type) {
  if (nb::isinstance<nb::dict>(object)) {
    named_.update(object);
  } else if (nb::isinstance<nb::tuple>(object)) {
    ordered_ = Items(object);
  } else {
    RaiseExpected(nb::cast<std::string>(Helper("public_name")(type)) +
                      " or a dict of its fields",
                  object);
  }
}

nb::object FieldSource::Take(const char* name) {
  const size_t index = names_.size();
  names_.append(name);
  if (index < ordered_.size()) return ordered_[index];
  return named_.contains(name) ? named_.attr("pop")(name) : nb::object();
}

void FieldSource::Finish() const {
  if (named_.size() == 0 && ordered_.size() <= names_.size()) return;
  Helper("refuse_fields")(type_, names_, named_, ordered_.size());
}

void BindGenerated(nb::module_& module) {
  nb::module_ generated = module.def_submodule("generated");
  BindObjects(generated);
  generated.def("call", [](std::string_view key, const nb::args& values) {
    const Thunk* thunk = FindThunk(key);
    if (thunk == nullptr) RaiseTypeError("no such function is bound");
    Arguments arguments(values);
    return thunk->run(arguments);
  });
}

}  // namespace lithe::python
