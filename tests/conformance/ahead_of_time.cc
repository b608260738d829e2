#include "tests/conformance/ahead_of_time.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "compiler/aot/library.h"
#include "lithe/export.h"
#include "lithe/status_macros.h"
#include "runtime/abi/c_values.h"
#include "runtime/system/cpu.h"

namespace lithe::conformance {
namespace {

absl::Status FromC(lithe_status status) {
  if (status == LITHE_OK) return absl::OkStatus();
  return {static_cast<absl::StatusCode>(status), lithe_last_error()};
}

struct Library {
  ~Library() {
    lithe_destroy(instance);
    if (handle != nullptr) dlclose(handle);
  }

  absl::StatusOr<std::vector<Value>> Call(const std::vector<Value>& given) {
    LITHE_RETURN_IF_ERROR(CopyChangesIn());
    std::vector<abi::Owner> owners(given.size());
    std::vector<lithe_value> arguments;
    for (size_t i = 0; i < given.size(); ++i) {
      arguments.push_back(owners[i].Hold(given[i]));
    }
    std::vector<lithe_value> results(lithe_result_count(function));
    const absl::Status status = FromC(
        lithe_call(instance, function, arguments.data(), std::ssize(arguments),
                   results.data(), std::ssize(results)));
    LITHE_RETURN_IF_ERROR(CopyStateOut());
    LITHE_RETURN_IF_ERROR(status);
    std::vector<Value> values;
    for (const lithe_value& result : results) {
      Keep(result.kind == LITHE_TENSOR          ? result.as.tensor.owner
           : result.kind == LITHE_RAGGED_TENSOR ? result.as.ragged.owner
                                                : result.as.array.owner);
      LITHE_ASSIGN_OR_RETURN(values.emplace_back(), abi::FromC(result));
    }
    return values;
  }

  // Left alone, the library goes on from its own state.
  absl::Status CopyChangesIn() {
    LITHE_ASSIGN_OR_RETURN(const std::string now, state.SaveToBuffer());
    if (now == agreed) return absl::OkStatus();
    return FromC(
        lithe_restore_from_buffer(instance, now.data(), now.size(), 0));
  }

  absl::Status CopyStateOut() {
    const void* saved = nullptr;
    size_t size = 0;
    void* owner = nullptr;
    LITHE_RETURN_IF_ERROR(
        FromC(lithe_save_to_buffer(instance, &saved, &size, &owner)));
    Keep(owner);
    LITHE_RETURN_IF_ERROR(state.RestoreFromBuffer(
        {static_cast<const char*>(saved), size}, {.allow_unused = true}));
    LITHE_ASSIGN_OR_RETURN(agreed, state.SaveToBuffer());
    return absl::OkStatus();
  }

  void Keep(void* owner) { kept.emplace_back(owner, lithe_release); }

  void* handle = nullptr;
  const lithe_function* function = nullptr;
  lithe_instance* instance = nullptr;
  Checkpoint state;
  // What `state` held when it was last the same as the library's.
  std::string agreed;
  // The values that calls gave borrow from these.
  std::vector<std::shared_ptr<void>> kept;
};

}  // namespace

absl::StatusOr<Caller> CompileAheadOfTime(const Function& function) {
  std::string folder = std::filesystem::temp_directory_path() / "lithe-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    return absl::UnavailableError("cannot make " + folder);
  }
  const absl::Cleanup remove = [&] { std::filesystem::remove_all(folder); };
  const auto library = std::make_shared<Library>();
  library->state.Add(function.variables());
  LITHE_ASSIGN_OR_RETURN(library->agreed, library->state.SaveToBuffer());
  LITHE_RETURN_IF_ERROR(Export({{"run", function}}, folder + "/case.lithe"));
  LITHE_RETURN_IF_ERROR(aot::CompileLibrary(
      folder + "/case.lithe", {.name = "reference",
                               .folder = folder,
                               .output = aot::Output::kShared,
                               .targets = {core::HostCpuLevel()}}));
  library->handle = dlopen((folder + "/libreference.so").c_str(), RTLD_NOW);
  if (library->handle == nullptr) return absl::InternalError(dlerror());
  const auto* code = static_cast<const lithe_library*>(
      dlsym(library->handle, "reference_library"));
  LITHE_RETURN_IF_ERROR(FromC(lithe_create(code, nullptr, &library->instance)));
  library->function = lithe_find_function(code, "run");
  return [library](const std::vector<Value>& arguments) {
    return library->Call(arguments);
  };
}

}  // namespace lithe::conformance
