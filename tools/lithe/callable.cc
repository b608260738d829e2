#include "tools/lithe/callable.h"

#include <dlfcn.h>

#include "compiler/aot/library.h"
#include "lithe/export.h"
#include "lithe/status_macros.h"
#include "runtime/values/errors.h"

namespace lithe::command {
namespace {

absl::StatusOr<Callable> OpenLibrary(const std::string& path,
                                     const std::string& function,
                                     const std::string& checkpoint) {
  LITHE_ASSIGN_OR_RETURN(const std::string symbol,
                         aot::FindLibrarySymbol(path));
  // With no slash, dlopen would search the system's folders.
  const std::string file = path.find('/') == path.npos ? "./" + path : path;
  void* handle = dlopen(file.c_str(), RTLD_NOW);
  const void* library = handle ? dlsym(handle, symbol.c_str()) : nullptr;
  if (library == nullptr) {
    return internal::Invalid("only a shared library for this CPU can be run: ",
                             dlerror());
  }
  LITHE_ASSIGN_OR_RETURN(
      const Instance instance,
      Instance::Create(*static_cast<const lithe_library*>(library),
                       {.weights_path = checkpoint}));
  LITHE_ASSIGN_OR_RETURN(Signature signature, instance.signature(function));
  return Callable{instance, std::move(signature),
                  [=](const std::vector<Value>& arguments) {
                    return instance.Call(function, arguments);
                  }};
}

}  // namespace

absl::StatusOr<Callable> Callable::Open(const std::string& path,
                                        const std::string& function,
                                        const std::string& checkpoint) {
  if (aot::IsLibrary(path)) return OpenLibrary(path, function, checkpoint);
  LITHE_ASSIGN_OR_RETURN(LoadedExport loaded, LoadedExport::Load(path));
  LITHE_ASSIGN_OR_RETURN(const Function found, loaded.GetFunction(function));
  if (!checkpoint.empty()) {
    LITHE_RETURN_IF_ERROR(Checkpoint().Add(loaded).Restore(checkpoint));
  }
  return Callable{loaded, found.signature(),
                  [=](const std::vector<Value>& arguments) {
                    return found.Call<std::vector<Value>>(arguments);
                  }};
}

}  // namespace lithe::command
