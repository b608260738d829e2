#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lithe/status_macros.h"
#include "runtime/abi/c_values.h"
#include "runtime/abi/exported_state.h"
#include "runtime/abi/instance_code.h"
#include "runtime/system/cpu.h"
#include "runtime/values/errors.h"
#include "runtime/values/variable_state.h"

namespace lithe {
namespace {

using internal::ExportedState;
using internal::InstanceCode;

std::vector<std::string> FunctionNames(const lithe_library& library) {
  std::vector<std::string> names;
  for (const lithe_function& function : library.functions) {
    names.emplace_back(function.name.view());
  }
  return names;
}

absl::StatusOr<const abi::Variant*> ChooseVariant(
    const lithe_library& library) {
  const core::CpuLevel host = core::HostCpuLevel();
  const abi::Variant* best = nullptr;
  std::vector<const char*> names;
  for (const abi::Variant& variant : library.variants) {
    names.push_back(core::CpuLevelName(variant.level));
    if (variant.level > host || !core::CpuSupports(variant.level)) continue;
    if (best == nullptr || variant.level > best->level) best = &variant;
  }
  if (best != nullptr) return best;
  return absl::FailedPreconditionError(absl::StrCat(
      "library \"", library.name.items, "\" was compiled for ",
      absl::StrJoin(names, ", "), ", but this CPU runs only ",
      core::CpuLevelName(host), "; add that to the targets of lithe compile"));
}

absl::StatusOr<Tensor> InitialValue(const abi::Stored& stored) {
  const DType dtype = abi::FromC(static_cast<lithe_dtype>(stored.dtype));
  const ShapeView shape(stored.dims.items, stored.dims.size);
  if (stored.data.size == 0) return Tensor::Zeros(dtype, shape);
  return Tensor::FromBytes(dtype, shape, stored.data.items, stored.data.size);
}

// Variable's constructor would copy `value`, and touching new pages is most of
// the time that it takes to create an instance.
Variable Adopt(const char* name, Tensor value, bool trainable) {
  const Variable variable(name, Tensor::Scalar(false).Cast(value.dtype()),
                          {.trainable = trainable});
  internal::VariableState& state = internal::VariableState::Of(variable);
  state.shape.assign(value.shape().begin(), value.shape().end());
  state.value = std::move(value);
  return variable;
}

absl::StatusOr<std::shared_ptr<ExportedState>> MakeState(
    const lithe_library& library) {
  auto state = std::make_shared<ExportedState>();
  for (const auto& [initial, trainable] : library.variables) {
    LITHE_ASSIGN_OR_RETURN(Tensor value, InitialValue(initial));
    state->variables.push_back(
        Adopt(initial.name.items, std::move(value), trainable != 0));
  }
  for (const auto& [variable, seed_name] : library.generators) {
    state->generators.push_back({variable, std::string(seed_name.view())});
  }
  for (const abi::Stored& stored : library.extras) {
    ExportedState::Extra& extra = state->extras[stored.name.items];
    if (stored.dtype == LITHE_BYTE) {
      extra.emplace<std::string>(stored.data.view())
          .resize(stored.dims.items[0]);
    } else {
      LITHE_ASSIGN_OR_RETURN(extra, InitialValue(stored));
    }
  }
  return state;
}

std::vector<Spec> ReadSpecs(abi::List<abi::Spec> stored) {
  std::vector<Spec> specs;
  for (const abi::Spec& spec : stored) {
    std::vector<Dim> dims;
    for (const abi::Dim& dim : spec.dims) {
      dims.push_back(abi::DimFromC(dim.size, std::string(dim.name.view())));
    }
    specs.emplace_back(abi::KindFromC(static_cast<lithe_kind>(spec.kind)),
                       std::string(spec.name.view()),
                       abi::FromC(static_cast<lithe_dtype>(spec.dtype)),
                       std::move(dims));
  }
  return specs;
}

core::Interface ReadInterface(const lithe_function& function,
                              const ExportedState& state) {
  core::Interface interface = {.name = function.name.items,
                               .signature = ReadSpecs(function.arguments),
                               .results = ReadSpecs(function.results)};
  for (const auto& [variable, read, assigned] : function.variables) {
    interface.variables.push_back(
        {state.variables[variable], read != 0, assigned != 0});
  }
  return interface;
}

template <typename Arguments>
absl::StatusOr<std::vector<Value>> CallByName(const InstanceCode& code,
                                              std::string_view name,
                                              const Arguments& arguments) {
  LITHE_ASSIGN_OR_RETURN(const int64_t index,
                         internal::FunctionIndex(*code.library, name));
  const core::Executable& function = code.functions[index];
  std::vector<Value> results(function.interface().results.size());
  LITHE_RETURN_IF_ERROR(function.Call(arguments, absl::MakeSpan(results)));
  return results;
}

}  // namespace

absl::Status internal::CheckVersion(const lithe_library& library) {
  if (library.abi_version != LITHE_ABI_VERSION) {
    return absl::FailedPreconditionError(
        absl::StrCat("the library has ABI version ", library.abi_version,
                     ", but this runtime has version ", LITHE_ABI_VERSION));
  }
  if (library.services_size > static_cast<int64_t>(sizeof(core::Services))) {
    return absl::FailedPreconditionError(
        "the library was compiled by a newer Lithe than this runtime's");
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> internal::FunctionIndex(const lithe_library& library,
                                                std::string_view name) {
  for (int64_t index = 0; index < library.functions.size; ++index) {
    if (library.functions.items[index].name.view() == name) return index;
  }
  return NoSuch("function", name, FunctionNames(library));
}

absl::StatusOr<Instance> Instance::Create(const lithe_library& library,
                                          const InstanceOptions& options) {
  LITHE_RETURN_IF_ERROR(internal::CheckVersion(library));
  LITHE_ASSIGN_OR_RETURN(const abi::Variant* variant, ChooseVariant(library));
  const bool from_file = !options.weights_path.empty();
  const bool from_memory = options.weights.data() != nullptr;
  if (from_file && from_memory) {
    return internal::Invalid("give weights as a file or in memory, not both");
  }
  if (!library.has_weights && !from_file && !from_memory) {
    return absl::FailedPreconditionError(absl::StrCat(
        "library \"", library.name.items,
        "\" was compiled with separate weights: set weights_path to ",
        library.name.items, ".safetensors, or to a later checkpoint"));
  }

  LITHE_ASSIGN_OR_RETURN(auto state, MakeState(library));
  auto code = std::make_shared<InstanceCode>();
  code->library = &library;
  code->level = variant->level;
  for (int64_t i = 0; i < library.functions.size; ++i) {
    LITHE_ASSIGN_OR_RETURN(
        core::Executable function,
        core::Executable::Create(
            ReadInterface(library.functions.items[i], *state),
            variant->entries.items[i]));
    code->functions.push_back(std::move(function));
  }
  Instance instance(std::move(state), std::move(code));
  Checkpoint checkpoint;
  checkpoint.Add(instance);
  if (from_file)
    LITHE_RETURN_IF_ERROR(checkpoint.Restore(options.weights_path));
  if (from_memory) {
    LITHE_RETURN_IF_ERROR(checkpoint.RestoreFromBuffer(options.weights));
  }
  return instance;
}

const char* Instance::target() const {
  return core::CpuLevelName(code_->level);
}

std::vector<std::string> Instance::function_names() const {
  return FunctionNames(*code_->library);
}

absl::StatusOr<Signature> Instance::signature(std::string_view function) const {
  LITHE_ASSIGN_OR_RETURN(const int64_t index,
                         internal::FunctionIndex(*code_->library, function));
  return code_->functions[index].interface().signature;
}

absl::StatusOr<std::vector<Value>> Instance::Call(
    std::string_view function, const std::vector<Value>& arguments) const {
  return CallByName(*code_, function, absl::MakeConstSpan(arguments));
}

absl::StatusOr<std::vector<Value>> Instance::Call(
    std::string_view function, const Fields& arguments) const {
  return CallByName(*code_, function, arguments);
}

}  // namespace lithe
