// Settings, the profiler, jobs, and the scopes behind `with` blocks.

#include "lithe/communicator.h"
#include "lithe/profiler.h"
#include "lithe/settings.h"
#include "python/bindings/boxed.h"
#include "python/bindings/objects.h"
#include "runtime/call/call.h"
#include "runtime/call/call_state.h"
#include "runtime/job/callbacks.h"
#include "runtime/job/host_share.h"
#include "runtime/job/votes.h"
#include "runtime/system/affinity.h"

namespace lithe::python {
namespace {

using Object = nb::handle;

// C++'s scopes must end on their thread, the latest first. Python's objects
// promise neither, so the thread owns them.
std::vector<std::shared_ptr<void>>& OpenScopes() {
  struct Stack {
    ~Stack() {
      // Their ends may need a thread that is whole.
      for (auto& scope : scopes) new std::shared_ptr<void>(std::move(scope));
    }
    std::vector<std::shared_ptr<void>> scopes;
  };
  thread_local Stack stack;
  return stack.scopes;
}

// Returns what `close_scopes` takes to end it.
template <typename T, typename... Arguments>
size_t Open(Arguments&&... arguments) {
  auto scope = std::make_shared<T>(std::forward<Arguments>(arguments)...);
  OpenScopes().push_back(std::move(scope));
  return OpenScopes().size() - 1;
}

using Token = std::shared_ptr<CancelToken>;

struct Cancelling {
  explicit Cancelling(Token kept) : token(std::move(kept)) {}

  Token token;
  CancelScope scope{*token};
};

// A profiler that records only while an Observing lives, and can be read later.
class Profile {
 public:
  Profile() {
    core::Observer* outer = core::current_observer;
    profiler_.emplace();
    observer_ = std::exchange(core::current_observer, outer);
  }
  ~Profile() {
    core::Observer* outer = core::current_observer;
    profiler_.reset();
    core::current_observer = outer;
  }

  const Profiler& profiler() const { return *profiler_; }
  core::Observer* observer() const { return observer_; }

 private:
  std::optional<Profiler> profiler_;
  core::Observer* observer_;
};

using SharedProfile = std::shared_ptr<Profile>;

struct Observing {
  explicit Observing(SharedProfile kept) : profile(std::move(kept)) {}
  ~Observing() { core::current_observer = outer; }

  SharedProfile profile;
  core::Observer* outer =
      std::exchange(core::current_observer, profile->observer());
};

const Profiler& ProfilerOf(Object x) {
  return Boxed<SharedProfile>::Get(x)->profiler();
}

// This thread as a rank, as under an MpiJob.
struct Rank {
  explicit Rank(const lithe_communicator& callbacks)
      : communicator(callbacks) {}

  core::CallbackCommunicator communicator;
  CommunicatorScope scope{communicator};
};

thread_local Rank* this_rank = nullptr;

void BindScopes(nb::module_& core) {
  Def(core, "open_name", [](std::string_view name) {
    return Open<Scope>(name, CallerLocation());
  });
  Def(core, "open_mode",
      [](int mode) { return Open<ModeScope>(static_cast<Mode>(mode)); });
  Def(core, "open_precision", [](int precision) {
    return Open<PrecisionScope>(static_cast<Precision>(precision));
  });
  Def(core, "open_creation", [] { return Open<VariableCreationScope>(); });
  Def(core, "open_cancel",
      [](Object token) { return Open<Cancelling>(Boxed<Token>::Get(token)); });
  Def(core, "open_profile", [](Object profile) {
    return Open<Observing>(Boxed<SharedProfile>::Get(profile));
  });
  Def(core, "close_scopes", [](size_t depth) {
    while (OpenScopes().size() > depth) OpenScopes().pop_back();
  });
}

void BindSettings(nb::module_& core) {
  Def(core, "set_main_thread", SetMainThread);
  Def(core, "set_thread_count", [](Object object) {
    const AnyInt count = From<AnyInt>(object);
    absl::Status status;
    WithoutLock([&] { status = SetThreadCount(count); });
    Check(status);
  });
  Def(core, "thread_count", ThreadCount);
  Def(core, "set_memory_limit",
      [](Object bytes) { Check(SetMemoryLimit(From<AnyInt>(bytes))); });
  Def(core, "memory_limit", MemoryLimit);
  Def(core, "set_print_sink", [](Object object) {
    std::function<void(std::string_view)> sink;
    if (!object.is_none()) {
      sink = [function = Share(object)](std::string_view line) {
        RunPythonOrThrow([&] { Object(function.get())(TextToPython(line)); });
      };
    }
    WithoutLock([&] { SetPrintSink(std::move(sink)); });
  });

  Boxed<Token>::Define(core, "lithe._lithe.core.CancelTokenBase");
  Def(core, "token",
      [] { return Boxed<Token>::Make(std::make_shared<CancelToken>()); });
  Def(core, "token_set", [](Object x, bool cancelled) {
    CancelToken& token = *Boxed<Token>::Get(x);
    cancelled ? token.Cancel() : token.Reset();
  });
  Def(core, "token_cancelled",
      [](Object x) { return Boxed<Token>::Get(x)->cancelled(); });
}

void BindProfiler(nb::module_& core) {
  Boxed<SharedProfile>::Define(core, "lithe._lithe.core.Profile");
  Def(core, "profile",
      [] { return Boxed<SharedProfile>::Make(std::make_shared<Profile>()); });
  Def(core, "profile_entries", [](Object x, int by) {
    nb::list list;
    for (const auto& each : ProfilerOf(x).Entries(static_cast<ProfileBy>(by))) {
      list.append(nb::make_tuple(TextToPython(each.line),
                                 TextToPython(each.layer), each.work, each.runs,
                                 each.seconds));
    }
    return list;
  });
  Def(core, "profile_table", [](Object x, int by, int max_rows) {
    return TextToPython(
        ProfilerOf(x).Table(static_cast<ProfileBy>(by), max_rows));
  });
  Def(core, "profile_write", [](Object x, Object path) {
    Check(ProfilerOf(x).WriteChromeTrace(PathFrom(path)));
  });
}

void BindSpeedups(nb::module_& core) {
  using Box = Boxed<SpeedupPrediction>;
  Box::Define(core, "lithe._lithe.core.Speedup");
  Def(core, "predict_speedup", [](Object work, Object threads, Object rounds) {
    const std::vector<AnyInt> counts = ListFrom<AnyInt>(threads);
    const AnyInt round_count = From<AnyInt>(rounds);
    absl::StatusOr<std::vector<SpeedupPrediction>> predictions;
    WithoutLock([&] {
      predictions = PredictSpeedup([&] { return RunPython([&] { work(); }); },
                                   counts, round_count);
    });
    Check(predictions.status());
    nb::list list;
    for (const SpeedupPrediction& each : *predictions) {
      nb::list entries;
      for (const SpeedupEntry& entry : each.entries) {
        entries.append(nb::make_tuple(TextToPython(entry.line),
                                      TextToPython(entry.layer), entry.work,
                                      entry.seconds, entry.predicted_seconds));
      }
      list.append(nb::make_tuple(Box::Make(each), each.threads, each.seconds,
                                 each.predicted_seconds, entries));
    }
    return list;
  });
  Def(core, "speedup_table", [](Object x, int max_rows) {
    return TextToPython(Box::Get(x).Table(max_rows));
  });
}

void BindJobs(nb::module_& core) {
  // Takes the address of a lithe_communicator.
  Def(core, "join_job", [](uintptr_t address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    this_rank = new Rank(*reinterpret_cast<lithe_communicator*>(address));
    // Every rank is here, so the vote passes.
    WithoutLock([] { core::ShareHost().IgnoreError(); });
  });
  Def(core, "leave_job", [] {
    const std::unique_ptr<Rank> rank(std::exchange(this_rank, nullptr));
    if (rank == nullptr) return;
    core::SetCpuShare(0);
    core::ForbidThreads(false);
    if (rank->communicator.CheckUsable().ok()) WithoutLock(core::LeaveJob);
  });
  Def(core, "this_rank", ThisRank);
  Def(core, "rank_count", RankCount);
  Def(core, "run_together", [](Object work) {
    absl::Status status;
    WithoutLock([&] {
      status = RunTogether([&] { return RunPython([&] { work(); }); });
    });
    Check(status);
  });
  Def(core, "broadcast_state", [](Object object) {
    Stateful& state = Unwrap<Stateful>(object);
    absl::Status status;
    WithoutLock([&] { status = BroadcastState(state); });
    Check(status);
  });
  Def(core, "on_any_rank", [](bool flag) {
    absl::StatusOr<bool> any;
    WithoutLock([&] { any = OnAnyRank(flag); });
    return Check(any);
  });
}

}  // namespace

void BindProcess(nb::module_& core) {
  BindScopes(core);
  BindSettings(core);
  BindProfiler(core);
  BindSpeedups(core);
  BindJobs(core);
}

}  // namespace lithe::python
