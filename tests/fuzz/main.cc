// lithe-fuzz: checks random programs. See docs/internals/testing.md.

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/match.h"
#include "tests/fuzz/check.h"

ABSL_FLAG(uint64_t, seed, 1, "The seed of the first program; the rest follow");
ABSL_FLAG(uint32_t, programs, 100, "How many programs to check");
ABSL_FLAG(bool, compiled, true, "Whether to check compiled code");
ABSL_FLAG(bool, reduce, true, "Whether to shrink a program that fails");
ABSL_FLAG(std::string, dump, "", "A folder for the IR of the last failure");

namespace lithe::fuzz {
namespace {

// A busy machine must not look like a hang, so the clock only ends a deadlock.
constexpr rlimit kProcessorSeconds = {300, 301};
constexpr unsigned kClockSeconds = 3600;

// In memory that child processes share.
struct Report {
  Counts counts;
  char text[1 << 14];
};

// Runs `work` in a child process, so that a crash or a hang is one more
// failure. Returns the text that it gives, or else how it ended.
std::string Isolated(Report& report, const std::function<std::string()>& work) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    setrlimit(RLIMIT_CPU, &kProcessorSeconds);
    alarm(kClockSeconds);
    std::snprintf(report.text, sizeof(report.text), "%s", work().c_str());
    _exit(EXIT_SUCCESS);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) {
    return std::string("fork: ") + std::strerror(errno);
  }
  if (status == 0) return report.text;
  return std::string("crash: ") +
         (WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
}

// Empty if the program passes.
std::string FindFailure(const Program& program, Report& report,
                        const std::string& dump_directory = "") {
  return Isolated(report, [&] {
    return std::string(CheckProgram(program, absl::GetFlag(FLAGS_compiled),
                                    dump_directory, report.counts)
                           .message());
  });
}

// Removes each step, or all of it but its body, if the program still fails.
void Shrink(std::vector<Step>& steps, const std::function<bool()>& fails) {
  for (size_t i = steps.size(); i-- > 0;) {
    const std::vector<Step> before = steps;
    const std::vector<Step>& body = before[i].body;
    steps.erase(steps.begin() + i);
    if (fails()) continue;
    steps.insert(steps.begin() + i, body.begin(), body.end());
    if (!body.empty() && fails()) {
      i += body.size();
      continue;
    }
    steps = before;
    Shrink(steps[i].body, fails);
  }
}

void Explain(uint64_t seed, Program program, std::string failure,
             Report& report) {
  const Counts counts = report.counts;
  const std::string stage = failure.substr(0, failure.find(':') + 1);
  if (absl::GetFlag(FLAGS_reduce)) {
    Shrink(program.steps, [&] {
      const std::string smaller = FindFailure(program, report);
      if (smaller.starts_with(stage)) failure = smaller;
      return smaller.starts_with(stage);
    });
  }
  const std::string folder = absl::GetFlag(FLAGS_dump);
  if (!folder.empty()) FindFailure(program, report, folder);
  const std::string listing = Isolated(report, [&] {
    Instance instance;
    Instantiate(program, program.dtype, {}, instance).IgnoreError();
    return ToString(instance.function.signature()) + instance.listing;
  });
  std::printf("FAILED: lithe-fuzz --seed=%s --programs=1\n%s\n%s\n\n",
              std::to_string(seed).c_str(), failure.c_str(), listing.c_str());
  report.counts = counts;
}

int Run() {
  void* shared = mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) {
    std::perror("mmap");
    return EXIT_FAILURE;
  }
  Report& report = *new (shared) Report();
  const uint32_t programs = absl::GetFlag(FLAGS_programs);
  uint32_t failed = 0;
  for (uint32_t i = 0; i < programs; ++i) {
    const uint64_t seed = absl::GetFlag(FLAGS_seed) + i;
    const Program program = Generate(seed);
    const std::string failure = FindFailure(program, report);
    if (failure.empty()) continue;
    ++failed;
    Explain(seed, program, failure, report);
  }
  const Counts& counts = report.counts;
  std::printf(
      "calls: %ld compared (%ld within their sensitivity), %ld too large\n"
      "with bfloat16 products: %ld of those (%ld rounded in other groups)\n"
      "finite differences: %ld compared, %ld skipped at ties and branch flips, "
      "%ld at stopped gradients\n%u passed, %u failed\n",
      counts.calls, counts.sensitive, counts.too_large, counts.rounded,
      counts.regrouped, counts.slopes, counts.skipped_at_kinks,
      counts.skipped_at_stops, programs - failed, failed);
  return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace lithe::fuzz

int main(int argc, char** argv) {
  absl::FlagsUsageConfig usage;
  usage.contains_help_flags = [](absl::string_view file) {
    return absl::EndsWith(file, "main.cc");
  };
  absl::SetFlagsUsageConfig(usage);
  absl::SetProgramUsageMessage("checks random programs");
  if (absl::ParseCommandLine(argc, argv).size() > 1) {
    std::fputs("lithe-fuzz takes only flags; see --help\n", stderr);
    return EXIT_FAILURE;
  }
  return lithe::fuzz::Run();
}
