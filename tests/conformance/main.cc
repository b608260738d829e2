// lithe-conformance DIR: runs a folder of reference cases.

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "lithe/safetensors.h"
#include "tests/conformance/run_case.h"

ABSL_FLAG(std::string, backend, "jit", "jit, aot or interpreter");
ABSL_FLAG(std::string, family, "", "Run only the cases of NAME.json");
ABSL_FLAG(std::string, case, "", "Run only the cases whose name contains this");
ABSL_FLAG(std::string, dump, "", "A folder for the IR after each pass");
ABSL_FLAG(bool, verbose, false, "Name each case before it runs");

namespace lithe::conformance {
namespace {

namespace fs = std::filesystem;

constexpr char kUsage[] =
    "lithe-conformance DIR [--backend=jit|aot|interpreter] [--family=NAME] "
    "[--case=TEXT]";

struct Tally {
  void Add(const std::string& name, const absl::Status& status) {
    ++(status.ok() ? passed : failed);
    if (status.ok()) return;
    std::printf("FAIL %s: %s\n", name.c_str(),
                std::string(status.message()).c_str());
  }

  int passed = 0;
  int failed = 0;
};

// The JSON files to run, in order of name.
std::vector<fs::path> FindFamilies(const fs::path& folder) {
  std::string wanted = absl::GetFlag(FLAGS_family);
  std::vector<fs::path> files;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
    const fs::path& file = entry.path();
    if (file.extension() == ".json" &&
        (wanted.empty() || file.stem() == wanted)) {
      files.push_back(file);
    }
  }
  std::ranges::sort(files);
  return files;
}

// An error means that the files could not be read.
absl::Status RunFamily(const fs::path& file, TraceOptions options,
                       Tally& tally) try {
  Document document(file);
  if (document.root()["version"].Int() != 1) {
    return absl::UnimplementedError("the file is not of version 1");
  }
  auto data = ReadSafetensors(fs::path(file).replace_extension(".safetensors"));
  if (!data.ok()) return data.status();
  for (const Attribute& description : document.root()["cases"].Items()) {
    options.name = description["name"].String();
    if (options.name.find(absl::GetFlag(FLAGS_case)) == std::string::npos) {
      continue;
    }
    if (absl::GetFlag(FLAGS_verbose)) std::puts(options.name.c_str());
    std::fflush(stdout);
    tally.Add(options.name, RunCase(description, data->tensors, options,
                                    absl::GetFlag(FLAGS_backend) == "aot"));
  }
  return absl::OkStatus();
} catch (const std::exception& error) {
  return absl::InvalidArgumentError(error.what());
}

int Main(const std::vector<char*>& arguments) {
  std::string backend = absl::GetFlag(FLAGS_backend);
  if (arguments.size() != 2 ||
      (backend != "jit" && backend != "aot" && backend != "interpreter")) {
    std::fprintf(stderr, "usage: %s\n", kUsage);
    return 2;
  }
  TraceOptions options{.backend = backend == "interpreter"
                                      ? Backend::kInterpreter
                                      : Backend::kJit,
                       .dump_directory = absl::GetFlag(FLAGS_dump)};

  Tally tally;
  for (const fs::path& file : FindFamilies(arguments[1])) {
    absl::Status status = RunFamily(file, options, tally);
    if (!status.ok()) tally.Add(file, status);
  }
  if (tally.passed + tally.failed == 0) {
    std::fprintf(stderr, "%s has no cases, or none that the flags select\n",
                 arguments[1]);
  }
  std::printf("%d passed, %d failed\n", tally.passed, tally.failed);
  return tally.failed == 0 && tally.passed > 0 ? 0 : 1;
}

}  // namespace
}  // namespace lithe::conformance

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage(lithe::conformance::kUsage);
  return lithe::conformance::Main(absl::ParseCommandLine(argc, argv));
}
