// Load and Dump: conversions of every type that a thunk takes or returns. The
// generator describes the enums, structs and classes of the public headers.

#ifndef LITHE_PYTHON_BINDINGS_CONVERT_H_
#define LITHE_PYTHON_BINDINGS_CONVERT_H_

#include <functional>
#include <limits>
#include <map>
#include <type_traits>

#include "python/bindings/thunks.h"

namespace lithe::python {

// An enum's has kName, kNames and kValues. A struct's has kName and
// Fields(value, visit). A class's has kIsClass and, if other types convert to
// it, Implicit(object). Any other type is one of casters.h.
template <typename T>
struct Describe {};

template <typename T, template <typename...> typename Template>
inline constexpr bool kIs = false;
template <template <typename...> typename Template, typename... Parts>
inline constexpr bool kIs<Template<Parts...>, Template> = true;

template <typename T>
concept Class = Describe<T>::kIsClass;
template <typename T>
concept Struct = !std::is_enum_v<T> && requires { Describe<T>::kName; };
template <typename T>
concept List = std::derived_from<T, std::vector<typename T::value_type>>;

// Binary data, which is a `bytes` in Python.
struct Bytes {
  std::string data;
};

template <typename T>
T Load(nb::handle object);
template <typename T>
nb::object Dump(const T& value);

// As Load, with `name` in any error.
template <typename T>
T Get(nb::handle object, const char* name) {
  std::optional<T> value;
  Blame(name, [&] { value.emplace(Load<T>(object)); });
  return *std::move(value);
}

// Calls `function` for C++, from any thread.
template <typename Result, typename... Parameters>
Result CallPython(absl::FunctionRef<nb::object()> function,
                  Parameters&... parameters) {
  const auto call = [&] {
    Loans loans;
    [[maybe_unused]] const auto pass = [&]<typename T>(T& value) {
      if constexpr (Class<T>) {
        return loans.Lend(Refer(value));
      } else {
        return Dump(value);
      }
    };
    return function()(pass(parameters)...);
  };
  if constexpr (std::is_void_v<Result>) {
    RunPythonOrThrow(call);
  } else if constexpr (std::same_as<Result, absl::Status>) {
    return RunPython(call);
  } else if constexpr (kIs<Result, absl::StatusOr>) {
    Result result;
    const absl::Status status = RunPython([&] {
      result = Get<typename Result::value_type>(call(), "the result");
    });
    return status.ok() ? std::move(result) : Result(status);
  } else {
    std::optional<Result> result;
    RunPythonOrThrow(
        [&] { result.emplace(Get<Result>(call(), "the result")); });
    return *std::move(result);
  }
}

template <typename Result, typename... Parameters>
Result CallOverride(const Overridable& object, const char* method,
                    Parameters&... parameters) {
  return CallPython<Result>([&] { return object.Method(method); },
                            parameters...);
}

template <typename Result, typename... Parameters>
void LoadFunction(nb::handle object,
                  std::function<Result(Parameters...)>& function) {
  if (object.is_none()) return;
  if (auto* handle = TryUnwrap<std::function<Result(Parameters...)>>(object)) {
    function = *handle;
    return;
  }
  if (PyCallable_Check(object.ptr()) == 0 || object.is_type()) {
    RaiseExpected("a function", object);
  }
  function = [held = Arguments::Hold(object)](Parameters... parameters) {
    return CallPython<Result>([&] { return nb::borrow(held.get()); },
                              parameters...);
  };
}

template <typename Result, typename... Parameters>
nb::object DumpFunction(const std::function<Result(Parameters...)>& function) {
  using Function = std::function<Result(Parameters...)>;
  if (!function) return nb::none();
  Handle handle = Own(new Function(function));
  handle.call = [](void* pointer, const nb::args& arguments) {
    if (arguments.size() != sizeof...(Parameters)) {
      RaiseExpected(std::to_string(sizeof...(Parameters)) + " arguments",
                    arguments);
    }
    if constexpr (std::same_as<Result, Expr>) RequireTrace("this function");
    [[maybe_unused]] size_t next = 0;
    std::tuple<std::decay_t<Parameters>...> values{
        Load<std::decay_t<Parameters>>(arguments[next++])...};
    const Result result = std::apply(*static_cast<Function*>(pointer), values);
    CheckTrace();
    return Dump(result);
  };
  return Wrap(std::move(handle));
}

template <typename T>
inline constexpr bool kIsNumeric =
    std::is_arithmetic_v<T> || std::same_as<T, AnyInt> ||
    std::same_as<T, SizeExpr>;
template <typename T>
inline constexpr bool kIsNumeric<std::pair<T, T>> = kIsNumeric<T>;

// One number stands for a list of one, and for a pair of two alike.
template <typename T>
T LoadContainer(nb::handle object) {
  if constexpr (kIs<T, std::pair>) {
    const std::vector<nb::object> items =
        kIsNumeric<T> && IsScalar(object) ? std::vector(2, nb::borrow(object))
                                          : Items(object);
    if (items.size() != 2) RaiseExpected("a pair", object);
    return {Load<typename T::first_type>(items[0]),
            Load<typename T::second_type>(items[1])};
  } else if constexpr (kIs<T, std::map>) {
    if (!nb::hasattr(object, "items")) RaiseExpected("a dict", object);
    T map;
    for (const nb::object& item : Items(object.attr("items")())) {
      map.emplace(Load<typename T::key_type>(item[0]),
                  Load<typename T::mapped_type>(item[1]));
    }
    return map;
  } else {
    using Item = typename T::value_type;
    T list;
    const bool is_one = kIsNumeric<Item> && IsScalar(object);
    for (const nb::object& item :
         is_one ? std::vector(1, nb::borrow(object)) : Items(object)) {
      list.push_back(Load<Item>(item));
    }
    return list;
  }
}

template <typename T>
T LoadScalar(nb::handle object) {
  if constexpr (std::same_as<T, bool>) {
    return BoolFrom(object);
  } else if constexpr (std::same_as<T, char>) {
    return CharFrom(object);
  } else if constexpr (std::floating_point<T>) {
    return static_cast<T>(DoubleFrom(object));
  } else if constexpr (std::same_as<T, uint64_t>) {
    return UnsignedFrom(object);
  } else {
    return static_cast<T>(IntFrom(object, std::numeric_limits<T>::min(),
                                  std::numeric_limits<T>::max()));
  }
}

// None leaves a field at its default, unless the field can be empty.
template <typename T>
T LoadStruct(nb::handle object) {
  T value{};
  FieldSource source(object, Describe<T>::kName);
  Describe<T>::Fields(value, [&]<typename F>(const char* name, F& field) {
    const nb::object given = source.Take(name);
    if (given.is_valid() && (kIs<F, std::optional> || !given.is_none())) {
      field = Get<F>(given, name);
    }
  });
  source.Finish();
  return value;
}

template <typename T>
T Load(nb::handle object) {
  if constexpr (std::is_arithmetic_v<T>) {
    return LoadScalar<T>(object);
  } else if constexpr (std::same_as<T, AnyInt>) {
    return LoadScalar<int64_t>(object);
  } else if constexpr (std::same_as<T, std::string> || std::same_as<T, Bytes>) {
    return {StringFrom(object)};
  } else if constexpr (std::is_function_v<std::remove_pointer_t<T>>) {
    return reinterpret_cast<T>(AddressOf(object, typeid(T)));
  } else if constexpr (std::is_pointer_v<T>) {
    Arguments::Keep(object);
    return &Unwrap<std::remove_pointer_t<T>>(object);
  } else if constexpr (kIs<T, std::optional>) {
    if (object.is_none()) return std::nullopt;
    return Load<typename T::value_type>(object);
  } else if constexpr (kIs<T, std::function>) {
    T function;
    LoadFunction(object, function);
    return function;
  } else if constexpr (List<T> || kIs<T, std::pair> || kIs<T, std::map>) {
    return LoadContainer<T>(object);
  } else if constexpr (requires { Describe<T>::kValues; }) {
    return Describe<T>::kValues[ChoiceFrom(object, Describe<T>::kNames)];
  } else if constexpr (Struct<T>) {
    return LoadStruct<T>(object);
  } else if constexpr (requires { Describe<T>::Implicit(object); }) {
    Arguments::Keep(object);
    const T* held = TryUnwrap<T>(object);
    return held ? *held : Describe<T>::Implicit(object);
  } else if constexpr (Class<T>) {
    return *Load<T*>(object);
  } else {
    return From<T>(object);
  }
}

template <typename T>
nb::object DumpContainer(const T& value) {
  if constexpr (kIs<T, std::pair>) {
    return nb::make_tuple(Dump(value.first), Dump(value.second));
  } else if constexpr (kIs<T, std::map>) {
    const nb::dict dict;
    for (const auto& [key, item] : value) dict[Dump(key)] = Dump(item);
    return dict;
  } else {
    nb::list list;
    for (const typename T::value_type& item : value) list.append(Dump(item));
    return list;
  }
}

template <typename T>
nb::object Dump(const T& value) {
  if constexpr (std::same_as<T, char>) {
    return value == 0 ? nb::none() : TextToPython({&value, 1});
  } else if constexpr (std::is_arithmetic_v<T>) {
    return nb::cast(value);
  } else if constexpr (std::convertible_to<const T&, std::string_view>) {
    return TextToPython(value);
  } else if constexpr (std::same_as<T, Bytes>) {
    return nb::bytes(value.data.data(), value.data.size());
  } else if constexpr (std::same_as<T, absl::Status>) {
    Check(value);
    return nb::none();
  } else if constexpr (kIs<T, absl::StatusOr>) {
    Check(value.status());
    return Dump(*value);
  } else if constexpr (std::is_pointer_v<T>) {
    using Object = std::remove_cvref_t<decltype(*value)>;
    return value ? Wrap(Refer(const_cast<Object&>(*value))) : nb::none();
  } else if constexpr (kIs<T, std::optional>) {
    return value ? Dump(*value) : nb::none();
  } else if constexpr (kIs<T, std::function>) {
    return DumpFunction(value);
  } else if constexpr (List<T> || kIs<T, std::pair> || kIs<T, std::map>) {
    return DumpContainer(value);
  } else if constexpr (requires { Describe<T>::kValues; }) {
    size_t index = 0;
    while (Describe<T>::kValues[index] != value) ++index;
    return Instantiate(Describe<T>::kName, nb::str(Describe<T>::kNames[index]));
  } else if constexpr (Struct<T>) {
    const nb::dict fields;
    Describe<T>::Fields(value, [&](const char* name, const auto& field) {
      fields[name] = Dump(field);
    });
    return Instantiate(Describe<T>::kName, fields);
  } else if constexpr (Class<T>) {
    return Wrap(Own(new T(value)));
  } else {
    return ToPython<T>(value);
  }
}

// The result of a call that may have failed the trace.
template <typename T>
nb::object Checked(const T& result) {
  if constexpr (kIs<T, absl::StatusOr>) Check(result.status());
  CheckTrace();
  return Dump(result);
}

inline Bytes AsBytes(absl::StatusOr<std::string> data) {
  return {Check(std::move(data))};
}

template <typename Call>
auto Unlocked(const Call& call) {
  if constexpr (std::is_void_v<decltype(call())>) {
    RunUnlocked(call);
  } else {
    std::optional<decltype(call())> result;
    RunUnlocked([&] { result.emplace(call()); });
    return *std::move(result);
  }
}

}  // namespace lithe::python

#endif  // LITHE_PYTHON_BINDINGS_CONVERT_H_
