#include "tools/lithe/main.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "compiler/aot/library.h"
#include "lithe/c_api.h"
#include "lithe/safetensors.h"
#include "lithe/settings.h"
#include "lithe/status_macros.h"
#include "runtime/system/cpu.h"
#include "runtime/values/errors.h"
#include "tools/lithe/callable.h"
#include "tools/lithe/inputs.h"

// kHelp describes them.
ABSL_FLAG(std::string, output, "", "");
ABSL_FLAG(std::string, name, "", "");
ABSL_FLAG(std::string, emit, "static", "");
ABSL_FLAG(std::vector<std::string>, targets,
          (std::vector<std::string>{"x86-64", "x86-64-v3", "x86-64-v4"}), "");
ABSL_FLAG(std::string, weights, "embedded", "");
ABSL_FLAG(std::string, linker, "cc", "");
ABSL_FLAG(std::string, runtime, "", "");
ABSL_FLAG(std::vector<std::string>, link, {}, "");
ABSL_FLAG(std::string, restore, "", "");
ABSL_FLAG(std::string, save, "", "");
ABSL_FLAG(int, threads, 0, "");
ABSL_FLAG(double, seconds, 1, "");

namespace lithe::command {
namespace {

namespace fs = std::filesystem;
using internal::Invalid;
using Words = std::vector<std::string>;

constexpr char kHelp[] =
    R"(Compiles, inspects and runs functions that lithe::Export saved.

  lithe compile FILE                     Make a library and its C header.
  lithe inspect FILE                     Show signatures, variables and targets.
  lithe run FILE FUNCTION [INPUT...]     Call a function and print its results.
  lithe bench FILE FUNCTION [INPUT...]   Time a function.
  lithe --libdir                         Print the folder of the runtime.

FILE is an export, or a .mlir file in the lithe dialect. `inspect` also takes a
library, and `run` and `bench` a shared one.

An INPUT is a safetensors file, NAME=FILE.npy, or a FILE.npy for the next
argument. A ragged x is its flat values "x" and "x.splits" (then "x.splits2"
and so on). A tensor array is "x.0", "x.1"..., or the rows of "x".

Flags of compile:
  --output=FOLDER   Where the files go. The default is the present folder.
  --name=NAME       Starts file and symbol names. The default is FILE's stem.
  --emit=KIND       static (the default) or shared for a library; stages for the
                    IR after each pass; llvm for LLVM IR; asm for assembly.
  --targets=LIST    Of x86-64, x86-64-v3 and x86-64-v4 (the default is all
                    three); or neon, for AArch64; or host, for this CPU.
  --weights=WHERE   embedded (the default), or separate, in NAME.safetensors.
  --linker=PROGRAM  The C compiler that links a shared library. The default is cc.
  --runtime=FILE    The liblithe_pic.a to put in a shared library, or none.
  --link=FILES      Objects and libraries with your own ops, for a shared library.

Flags of run and bench:
  --restore=FILE    Start from this checkpoint.
  --threads=N       The default is one for each CPU.
  --save=FILE       run: write a checkpoint after the call.
  --output=FILE     run: write the results as safetensors, named "0", "1"...
  --seconds=S       bench: how long to measure. The default is 1.

Examples:
  lithe compile tagger.lithe --output=gen
  cc main.c -Igen gen/libtagger.a -L$(lithe --libdir) -llithe_standalone
  lithe compile tagger.lithe --emit=asm --targets=x86-64-v3
  lithe run line.lithe step x=x.npy y=y.npy --save=after.safetensors
  lithe bench libtagger.so step batch.safetensors --threads=1
)";

absl::StatusOr<aot::Output> ParseOutput(const std::string& kind) {
  if (kind == "static") return aot::Output::kStatic;
  if (kind == "shared") return aot::Output::kShared;
  if (kind == "stages") return aot::Output::kStages;
  if (kind == "llvm") return aot::Output::kLlvmIr;
  if (kind == "asm") return aot::Output::kAssembly;
  return Invalid("--emit must be static, shared, stages, llvm or asm, not \"",
                 kind, "\"");
}

std::string FlagOr(const absl::Flag<std::string>& flag,
                   const std::string& otherwise) {
  const std::string value = absl::GetFlag(flag);
  return value.empty() ? otherwise : value;
}

absl::Status Compile(const Words& words) {
  const std::string weights = absl::GetFlag(FLAGS_weights);
  if (weights != "embedded" && weights != "separate") {
    return Invalid("--weights must be embedded or separate, not \"", weights,
                   "\"");
  }
  aot::LibraryOptions options = {
      .name = FlagOr(FLAGS_name, aot::Identifier(fs::path(words[0]).stem())),
      .folder = FlagOr(FLAGS_output, "."),
      .embed_weights = weights == "embedded",
      .linker = FlagOr(FLAGS_linker, "cc"),
      .runtime = absl::GetFlag(FLAGS_runtime),
      .link = absl::GetFlag(FLAGS_link)};
  if (options.runtime == "none") options.runtime.clear();
  LITHE_ASSIGN_OR_RETURN(options.output,
                         ParseOutput(absl::GetFlag(FLAGS_emit)));
  for (const std::string& name : absl::GetFlag(FLAGS_targets)) {
    LITHE_ASSIGN_OR_RETURN(
        options.targets.emplace_back(),
        name == "host" ? core::HostCpuLevel() : core::ParseCpuLevel(name));
  }
  return aot::CompileLibrary(words[0], options);
}

absl::Status Inspect(const Words& words) {
  LITHE_ASSIGN_OR_RETURN(const std::string text, aot::Inspect(words[0]));
  absl::PrintF("%s", text);
  return absl::OkStatus();
}

absl::StatusOr<std::pair<Callable, std::vector<Value>>> Prepare(
    const Words& words) {
  LITHE_RETURN_IF_ERROR(SetThreadCount(absl::GetFlag(FLAGS_threads)));
  LITHE_ASSIGN_OR_RETURN(
      Callable function,
      Callable::Open(words[0], words[1], absl::GetFlag(FLAGS_restore)));
  LITHE_ASSIGN_OR_RETURN(
      std::vector<Value> arguments,
      ReadArguments(function.signature, {words.begin() + 2, words.end()}));
  return std::pair(std::move(function), std::move(arguments));
}

absl::Status Run(const Words& words) {
  LITHE_ASSIGN_OR_RETURN(auto prepared, Prepare(words));
  auto& [function, arguments] = prepared;
  LITHE_ASSIGN_OR_RETURN(const std::vector<Value> results,
                         function.call(arguments));
  Safetensors file;
  for (size_t i = 0; i < results.size(); ++i) {
    absl::PrintF("%s %s\n", results[i].TypeString(), results[i].ToString());
    AddTensors(std::to_string(i), results[i], file.tensors);
  }
  if (const std::string path = absl::GetFlag(FLAGS_output); !path.empty()) {
    LITHE_RETURN_IF_ERROR(WriteSafetensors(path, file));
  }
  const std::string path = absl::GetFlag(FLAGS_save);
  if (path.empty()) return absl::OkStatus();
  return Checkpoint().Add(function.state).Save(path);
}

absl::Status Bench(const Words& words) {
  using Clock = std::chrono::steady_clock;
  using Milliseconds = std::chrono::duration<double, std::milli>;
  constexpr size_t kMinCalls = 3;
  const double budget = 1000 * absl::GetFlag(FLAGS_seconds);
  if (!(budget > 0)) return Invalid("--seconds must be above 0");
  LITHE_ASSIGN_OR_RETURN(const auto prepared, Prepare(words));
  const auto timed = [&]() -> absl::StatusOr<double> {
    const Clock::time_point start = Clock::now();
    LITHE_RETURN_IF_ERROR(prepared.first.call(prepared.second));
    return Milliseconds(Clock::now() - start).count();
  };
  LITHE_ASSIGN_OR_RETURN(const double first, timed());
  std::vector<double> times;
  for (double spent = 0; spent < budget || times.size() < kMinCalls;
       spent += times.back()) {
    LITHE_ASSIGN_OR_RETURN(times.emplace_back(), timed());
  }
  std::ranges::sort(times);
  absl::PrintF(
      "step_ms: %.4g\nfastest_ms: %.4g\nfirst_call_ms: %.4g\ncalls: %d\n"
      "threads: %d\n",
      times[times.size() / 2], times[0], first, times.size(), ThreadCount());
  return absl::OkStatus();
}

absl::Status Dispatch(const std::string& command, const Words& words) {
  if (command == "compile" || command == "inspect") {
    if (words.size() != 1) return Invalid("usage: lithe ", command, " FILE");
    return command == "compile" ? Compile(words) : Inspect(words);
  }
  if (command == "run" || command == "bench") {
    if (words.size() < 2) {
      return Invalid("usage: lithe ", command, " FILE FUNCTION [INPUT...]");
    }
    return command == "run" ? Run(words) : Bench(words);
  }
  return Invalid(
      "give one of the commands compile, inspect, run and bench; "
      "see lithe --help");
}

}  // namespace

int Main(int argc, char** argv, const std::string& library_folder) {
  for (const std::string& word : Words(argv + 1, argv + argc)) {
    if (word == "--help" || word == "-h") return std::fputs(kHelp, stdout) < 0;
    if (word == "--libdir") return absl::PrintF("%s\n", library_folder) < 0;
    if (word == "--version") {
      return absl::PrintF("lithe %s (C ABI %d)\n", LITHE_VERSION,
                          LITHE_ABI_VERSION) < 0;
    }
  }
  const std::vector<char*> words = absl::ParseCommandLine(argc, argv);
  absl::SetFlag(&FLAGS_runtime,
                FlagOr(FLAGS_runtime, library_folder + "/liblithe_pic.a"));
  const absl::Status status =
      words.size() < 2 ? Dispatch("", {})
                       : Dispatch(words[1], {words.begin() + 2, words.end()});
  if (status.ok()) return 0;
  absl::FPrintF(
      stderr, "lithe: %s\n",
      absl::StrReplaceAll(status.message(),
                          {{":\n  ", ": "}, {"\n  ", "; "}, {"\n", "; "}}));
  return 1;
}

}  // namespace lithe::command
