#include "lithe/c_api.h"

#include <cstring>
#include <functional>
#include <new>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "lithe/settings.h"
#include "lithe/status_macros.h"
#include "runtime/abi/c_values.h"
#include "runtime/abi/exported_state.h"
#include "runtime/abi/instance_code.h"
#include "runtime/executable/job_variable.h"
#include "runtime/files/file.h"
#include "runtime/job/callbacks.h"
#include "runtime/job/votes.h"
#include "runtime/values/errors.h"

struct lithe_instance {  // NOLINT: a C name.
  explicit lithe_instance(lithe::Instance created)
      : instance(std::move(created)) {}

  lithe::Checkpoint State() { return lithe::Checkpoint().Add(instance); }

  lithe::Instance instance;
  lithe::CancelToken token;
  std::optional<lithe::core::CallbackCommunicator> communicator;
};

namespace {

using lithe::Tensor;
using lithe::Value;
using lithe::abi::FromC;
using lithe::abi::Owner;
using lithe::internal::ExportedState;
using lithe::internal::InstanceCode;
using lithe::internal::Invalid;

thread_local std::string error_text;
thread_local const char* last_error = "";

struct Needed {
  const char* name;
  const void* pointer;
};

// Runs `body` unless a pointer that it needs is null, and lets no exception
// reach C.
template <typename Body>
lithe_status Guard(std::initializer_list<Needed> needed, const Body& body) try {
  const auto* null = std::ranges::find(needed, nullptr, &Needed::pointer);
  const absl::Status status =
      null == needed.end() ? body() : Invalid(null->name, " is null");
  if (!status.ok()) {
    error_text = std::string(status.message());
    last_error = error_text.c_str();
  }
  return static_cast<lithe_status>(status.code());
} catch (const std::bad_alloc&) {
  last_error = "out of memory";
  return LITHE_RESOURCE_EXHAUSTED;
}

absl::StatusOr<lithe::InstanceOptions> OptionsFromC(
    const lithe_instance_options* options) {
  lithe::InstanceOptions result;
  if (options == nullptr) return result;
  if (options->size != sizeof(lithe_instance_options)) {
    return Invalid("options.size is ", options->size, ", not ",
                   sizeof(lithe_instance_options),
                   "; start from LITHE_INSTANCE_OPTIONS_INIT");
  }
  if (options->weights_path) result.weights_path = options->weights_path;
  if (options->weights) {
    result.weights = {static_cast<const char*>(options->weights),
                      options->weights_size};
  }
  return result;
}

absl::StatusOr<lithe::RestoreOptions> RestoreOptionsFromC(uint32_t flags) {
  if (flags >= 2 * LITHE_ALLOW_MISMATCHED) {
    return Invalid("the flags ", flags, " are not those of a restore");
  }
  return lithe::RestoreOptions{(flags & LITHE_ALLOW_MISSING) != 0,
                               (flags & LITHE_ALLOW_UNUSED) != 0,
                               (flags & LITHE_ALLOW_MISMATCHED) != 0};
}

absl::Status Call(lithe_instance& instance, const lithe_function* function,
                  absl::Span<const lithe_value> arguments,
                  absl::Span<lithe_value> results) {
  constexpr size_t kUsual = 8;
  const InstanceCode& code = InstanceCode::Of(instance.instance);
  const auto& functions = code.library->functions;
  if (std::less()(function, functions.begin()) ||
      !std::less()(function, functions.end())) {
    return Invalid("the function is not one of library \"",
                   code.library->name.items, "\", which the instance runs");
  }
  const auto& executable = code.functions[function - functions.begin()];
  const lithe::Signature& signature = executable.interface().signature;
  absl::InlinedVector<Value, kUsual> inputs;
  for (const lithe_value& argument : arguments) {
    absl::StatusOr<Value> input = FromC(argument);
    if (!input.ok()) {
      if (inputs.size() >= signature.size()) return input.status();
      const int index = static_cast<int>(inputs.size());
      return lithe::internal::WithContext(
          absl::StrCat(function->name.items, ": ",
                       lithe::internal::ArgumentLabel(signature, index)),
          input.status());
    }
    inputs.push_back(*std::move(input));
  }
  // Made before the call, which must not fail once it has committed.
  absl::InlinedVector<std::unique_ptr<Owner>, kUsual> owners(results.size());
  for (auto& owner : owners) owner = std::make_unique<Owner>();
  absl::InlinedVector<Value, kUsual> outputs(results.size());
  const lithe::CancelScope scope(instance.token);
  LITHE_RETURN_IF_ERROR(executable.Call(inputs, absl::MakeSpan(outputs)));
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = owners[i].release()->Hold(std::move(outputs[i]));
  }
  return absl::OkStatus();
}

// Runs `call`. The other ranks of a distributed function hear of its failure,
// even one that comes before the function is reached.
template <typename Body>
absl::Status AsRank(lithe_instance& instance, const lithe_function& function,
                    const Body& call) {
  std::optional<lithe::CommunicatorScope> scope;
  if (instance.communicator) scope.emplace(*instance.communicator);
  if (lithe::core::CurrentCommunicator() == nullptr) return call();
  const InstanceCode& code = InstanceCode::Of(instance.instance);
  for (size_t i = 0; i < code.functions.size(); ++i) {
    if (&code.library->functions.items[i] == &function &&
        lithe::core::FindJobVariable(code.functions[i].interface().variables) >=
            0) {
      return lithe::core::ShareFailure(call);
    }
  }
  return call();
}

lithe_tensor Give(Tensor tensor) {
  return (new Owner)->Hold(Value(std::move(tensor))).as.tensor;
}

lithe_tensor Give(std::string bytes) {
  return (new Owner)->Hold(std::move(bytes));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): C names.

int32_t lithe_abi_version() { return LITHE_ABI_VERSION; }

const char* lithe_last_error() { return last_error; }

void lithe_release(void* owner) { delete static_cast<Owner*>(owner); }

lithe_status lithe_set_thread_count(int32_t count) {
  return Guard({}, [&] { return lithe::SetThreadCount(count); });
}

lithe_status lithe_set_memory_limit(int64_t bytes_per_call) {
  return Guard({}, [&] { return lithe::SetMemoryLimit(bytes_per_call); });
}

const lithe_function* lithe_function_at(const lithe_library* library,
                                        int64_t index) {
  const lithe_status status = Guard({{"the library", library}}, [&] {
    LITHE_RETURN_IF_ERROR(lithe::internal::CheckVersion(*library));
    if (index >= 0 && index < library->functions.size) return absl::OkStatus();
    return Invalid("there is no function ", index, "; the library has ",
                   library->functions.size);
  });
  return status == LITHE_OK ? library->functions.items + index : nullptr;
}

const lithe_function* lithe_find_function(const lithe_library* library,
                                          const char* name) {
  const lithe_function* function = nullptr;
  Guard({{"the library", library}, {"the name", name}}, [&]() -> absl::Status {
    LITHE_RETURN_IF_ERROR(lithe::internal::CheckVersion(*library));
    LITHE_ASSIGN_OR_RETURN(const int64_t index,
                           lithe::internal::FunctionIndex(*library, name));
    function = library->functions.items + index;
    return absl::OkStatus();
  });
  return function;
}

int64_t lithe_function_count(const lithe_library* library) {
  return lithe_function_at(library, 0) ? library->functions.size : 0;
}

const char* lithe_function_name(const lithe_function* function) {
  return function ? function->name.items : nullptr;
}

int64_t lithe_argument_count(const lithe_function* function) {
  return function ? function->arguments.size : 0;
}

int64_t lithe_result_count(const lithe_function* function) {
  return function ? function->results.size : 0;
}

lithe_status lithe_create(const lithe_library* library,
                          const lithe_instance_options* options,
                          lithe_instance** instance) {
  return Guard({{"the library", library}, {"the output", instance}},
               [&]() -> absl::Status {
                 LITHE_ASSIGN_OR_RETURN(const auto own, OptionsFromC(options));
                 LITHE_ASSIGN_OR_RETURN(lithe::Instance created,
                                        lithe::Instance::Create(*library, own));
                 *instance = new lithe_instance(std::move(created));
                 return absl::OkStatus();
               });
}

void lithe_destroy(lithe_instance* instance) { delete instance; }

const char* lithe_target(const lithe_instance* instance) {
  return instance ? instance->instance.target() : nullptr;
}

lithe_status lithe_call(lithe_instance* instance,
                        const lithe_function* function,
                        const lithe_value* arguments, int64_t argument_count,
                        lithe_value* results, int64_t result_count) {
  const auto call = [&] {
    if (argument_count < 0 || (argument_count > 0 && arguments == nullptr)) {
      return Invalid("the arguments are null, or their count is negative");
    }
    if (result_count != function->results.size) {
      return Invalid(function->name.items, ": the result count must be ",
                     function->results.size, ", but it is ", result_count);
    }
    if (result_count > 0 && !results) return Invalid("the results are null");
    return Call(*instance, function, absl::MakeSpan(arguments, argument_count),
                absl::MakeSpan(results, result_count));
  };
  return Guard({{"the instance", instance}, {"the function", function}},
               [&] { return AsRank(*instance, *function, call); });
}

lithe_status lithe_set_communicator(lithe_instance* instance,
                                    const lithe_communicator* communicator) {
  return Guard({{"the instance", instance}}, [&]() -> absl::Status {
    if (communicator == nullptr) {
      instance->communicator.reset();
      return absl::OkStatus();
    }
    lithe_communicator given = {};
    if (const size_t size = communicator->size;
        size == sizeof(given) ||
        size == offsetof(lithe_communicator, why_unusable)) {
      std::memcpy(&given, communicator, size);
    }
    if (!given.broadcast || !given.all_gather || !given.all_to_all) {
      return Invalid(
          "a communicator starts from LITHE_COMMUNICATOR_INIT, and needs all "
          "three callbacks");
    }
    if (given.rank < 0 || given.rank >= given.rank_count) {
      return Invalid("there is no rank ", given.rank, " among ",
                     given.rank_count);
    }
    LITHE_RETURN_IF_ERROR(
        lithe::core::CallbackCommunicator(given).CheckUsable());
    instance->communicator.emplace(given);
    return absl::OkStatus();
  });
}

size_t lithe_communicator_size() { return sizeof(lithe_communicator); }

void lithe_cancel(lithe_instance* instance) {
  if (instance) instance->token.Cancel();
}

void lithe_resume(lithe_instance* instance) {
  if (instance) instance->token.Reset();
}

lithe_status lithe_seed(lithe_instance* instance, uint64_t seed) {
  return Guard({{"the instance", instance}}, [&] {
    instance->instance.Seed(seed);
    return absl::OkStatus();
  });
}

int64_t lithe_variable_count(const lithe_instance* instance) {
  return instance ? std::ssize(instance->instance.variables()) : 0;
}

const char* lithe_variable_name(const lithe_instance* instance, int64_t index) {
  if (index < 0 || index >= lithe_variable_count(instance)) return nullptr;
  return instance->instance.variables()[index].name().c_str();
}

lithe_status lithe_read_variable(const lithe_instance* instance,
                                 const char* name, lithe_tensor* value) {
  return Guard(
      {{"the instance", instance}, {"the name", name}, {"the output", value}},
      [&]() -> absl::Status {
        LITHE_ASSIGN_OR_RETURN(const lithe::Variable variable,
                               instance->instance.GetVariable(name));
        *value = Give(variable.Read());
        return absl::OkStatus();
      });
}

lithe_status lithe_set_variable(lithe_instance* instance, const char* name,
                                const lithe_tensor* value) {
  return Guard(
      {{"the instance", instance}, {"the name", name}, {"the value", value}},
      [&]() -> absl::Status {
        LITHE_ASSIGN_OR_RETURN(const lithe::Variable variable,
                               instance->instance.GetVariable(name));
        LITHE_ASSIGN_OR_RETURN(const Tensor tensor, FromC(*value));
        return variable.Assign(tensor);
      });
}

int64_t lithe_extra_count(const lithe_instance* instance) {
  if (instance == nullptr) return 0;
  return std::ssize(ExportedState::Of(instance->instance).extras);
}

const char* lithe_extra_name(const lithe_instance* instance, int64_t index) {
  if (index < 0 || index >= lithe_extra_count(instance)) return nullptr;
  const auto& extras = ExportedState::Of(instance->instance).extras;
  return std::next(extras.begin(), index)->first.c_str();
}

lithe_status lithe_read_extra(const lithe_instance* instance, const char* name,
                              lithe_tensor* value) {
  return Guard(
      {{"the instance", instance}, {"the name", name}, {"the output", value}},
      [&]() -> absl::Status {
        LITHE_ASSIGN_OR_RETURN(
            ExportedState::Extra extra,
            ExportedState::Of(instance->instance).ReadExtra(name));
        *value =
            std::visit([](auto& held) { return Give(std::move(held)); }, extra);
        return absl::OkStatus();
      });
}

lithe_status lithe_save(lithe_instance* instance, const char* path) {
  return Guard({{"the instance", instance}, {"the path", path}},
               [&] { return instance->State().Save(path); });
}

lithe_status lithe_save_to_buffer(lithe_instance* instance, const void** bytes,
                                  size_t* size, void** owner) {
  return Guard({{"the instance", instance},
                {"an output", bytes},
                {"an output", size},
                {"an output", owner}},
               [&]() -> absl::Status {
                 LITHE_ASSIGN_OR_RETURN(std::string saved,
                                        instance->State().SaveToBuffer());
                 const lithe_tensor held = Give(std::move(saved));
                 *bytes = held.data;
                 *size = held.dims[0];
                 *owner = held.owner;
                 return absl::OkStatus();
               });
}

lithe_status lithe_restore(lithe_instance* instance, const char* path,
                           uint32_t flags) {
  return Guard(
      {{"the instance", instance}, {"the path", path}}, [&]() -> absl::Status {
        LITHE_ASSIGN_OR_RETURN(const auto options, RestoreOptionsFromC(flags));
        return instance->State().Restore(path, options).status();
      });
}

lithe_status lithe_restore_from_buffer(lithe_instance* instance,
                                       const void* bytes, size_t size,
                                       uint32_t flags) {
  return Guard(
      {{"the instance", instance}, {"the buffer", bytes}},
      [&]() -> absl::Status {
        LITHE_ASSIGN_OR_RETURN(const auto options, RestoreOptionsFromC(flags));
        const std::string_view buffer(static_cast<const char*>(bytes), size);
        return instance->State().RestoreFromBuffer(buffer, options).status();
      });
}

// NOLINTEND(readability-identifier-naming)
