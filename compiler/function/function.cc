#include "lithe/function.h"

#include "absl/strings/str_cat.h"
#include "compiler/function/function_state.h"
#include "compiler/pipeline.h"
#include "compiler/tracer/tracer.h"
#include "lithe/status_macros.h"
#include "runtime/executable/job_variable.h"
#include "runtime/job/votes.h"

namespace lithe {
namespace {

using internal::CallArguments;
using internal::FunctionState;
using internal::Specialization;
using internal::TracedFunction;
using internal::WantedResult;

absl::Status EmptyFunction() {
  return absl::FailedPreconditionError(
      "this Function is empty; get one from Trace or TraceOnCall");
}

bool Gives(const Spec& result, const WantedResult& wanted) {
  return result.kind() == wanted.kind.value_or(result.kind()) &&
         (!wanted.scalar ||
          (result.dtype() == *wanted.scalar && result.rank() == 0));
}

std::string Describe(const WantedResult& wanted) {
  if (wanted.scalar)
    return absl::StrCat("a scalar of ", DTypeName(*wanted.scalar));
  if (wanted.kind == Spec::Kind::kTensor) return "a Tensor";
  return wanted.kind == Spec::Kind::kTensorArray ? "a TensorArray"
                                                 : "a RaggedTensor";
}

absl::Status RefuseResults(const core::Interface& interface,
                           absl::Span<const WantedResult> wanted) {
  std::string message = interface.name.empty() ? "" : interface.name + ": ";
  absl::StrAppend(&message, "the function returns ",
                  ToString(interface.results), ", but the call takes ");
  if (wanted.size() != interface.results.size()) {
    absl::StrAppend(&message, wanted.size(),
                    wanted.size() == 1 ? " result" : " results");
  } else {
    size_t i = 0;
    while (Gives(interface.results[i], wanted[i])) ++i;
    absl::StrAppend(&message, "result ", i, " as ", Describe(wanted[i]));
  }
  return absl::InvalidArgumentError(message);
}

// Whether a C++ number may stand for a scalar of another type, as in a trace.
bool Converts(const Tensor& number, DType to) {
  const DType from = number.dtype();
  if (from == to || from == kBool) return false;
  return IsFloat(to) || (IsInteger(from) && IsInteger(to) &&
                         number.Cast(to).Cast(from) == number);
}

// The arguments with each C++ number in its declared type. It is empty if
// nothing changes.
std::vector<Value> WithDeclaredNumbers(const Signature& signature,
                                       const CallArguments& arguments) {
  std::vector<Value> converted;
  for (size_t i = 0; i < std::min(signature.size(), arguments.numbers.size());
       ++i) {
    if (!arguments.numbers[i]) continue;
    const Tensor& number = *arguments.values[i].tensor();
    if (!Converts(number, signature[i].dtype())) continue;
    if (converted.empty()) {
      converted.assign(arguments.values.begin(), arguments.values.end());
    }
    converted[i] = number.Cast(signature[i].dtype());
  }
  return converted;
}

// Finds the trace for a call, and passes it to `call` with the arguments.
template <typename Call>
absl::Status Dispatch(FunctionState* state, const CallArguments& arguments,
                      const Call& call) {
  if (state == nullptr) return EmptyFunction();
  if (!arguments.numbers.empty() && state->declared()) {
    const std::vector<Value> converted = WithDeclaredNumbers(
        state->declared()->traced().interface.signature, arguments);
    if (!converted.empty()) {
      return Dispatch(state, CallArguments(converted), call);
    }
  }
  if (state->options().distributed) {
    if (!state->declared()) {
      return absl::InvalidArgumentError(
          "a distributed function needs a declared signature, so that every "
          "rank runs the same code; use Trace, not TraceOnCall");
    }
    return core::ShareFailure(
        [&] { return call(*state->declared(), arguments); });
  }
  if (state->declared()) return call(*state->declared(), arguments);
  std::vector<Value> in_order;
  if (arguments.fields) {
    LITHE_ASSIGN_OR_RETURN(in_order, state->InOrder(*arguments.fields));
  }
  const CallArguments by_position =
      arguments.fields ? CallArguments(in_order) : arguments;
  LITHE_ASSIGN_OR_RETURN(Specialization * specialization,
                         state->Specialize(by_position.values));
  return call(*specialization, by_position);
}

absl::Status Run(Specialization& specialization, const CallArguments& arguments,
                 absl::Span<Value> results) {
  if (internal::Tracer::Current() != nullptr) [[unlikely]] {
    LITHE_RETURN_IF_ERROR(
        internal::RefuseHostCall(specialization.traced().interface));
  }
  const absl::StatusOr<core::Executable>& code = specialization.executable();
  if (!code.ok()) return code.status();
  return arguments.fields ? code->Call(*arguments.fields, results)
                          : code->Call(arguments.values, results);
}

// The latest trace, or a blank one.
std::shared_ptr<const TracedFunction> Latest(const Function& function) {
  return internal::GetTraced(function).value_or(
      std::make_shared<TracedFunction>());
}

}  // namespace

absl::Status Function::CallInto(const CallArguments& arguments,
                                absl::Span<const WantedResult> wanted,
                                absl::Span<Value> results) const {
  return Dispatch(
      state_.get(), arguments,
      [&](Specialization& specialization, const CallArguments& given) {
        const core::Interface& interface = specialization.traced().interface;
        if (!llvm::equal(interface.results, wanted, Gives)) {
          return RefuseResults(interface, wanted);
        }
        return Run(specialization, given, results);
      });
}

absl::StatusOr<std::vector<Value>> Function::CallForAll(
    const CallArguments& arguments) const {
  std::vector<Value> results;
  LITHE_RETURN_IF_ERROR(Dispatch(
      state_.get(), arguments,
      [&](Specialization& specialization, const CallArguments& given) {
        results.resize(specialization.traced().interface.results.size());
        return Run(specialization, given, absl::MakeSpan(results));
      }));
  return results;
}

absl::Status Function::Compile() const {
  LITHE_RETURN_IF_ERROR(internal::GetTraced(*this));
  return state_->specializations().back()->executable().status();
}

std::string Function::name() const {
  return state_ ? state_->options().name : "";
}

Signature Function::signature() const {
  return Latest(*this)->interface.signature;
}

std::vector<Spec> Function::result_specs() const {
  return Latest(*this)->interface.results;
}

std::vector<Variable> Function::variables() const {
  const std::shared_ptr<const TracedFunction> traced = Latest(*this);
  std::vector<Variable> variables;
  for (const core::VariableUse& use : traced->interface.variables) {
    if (core::IsJobVariable(use.variable)) continue;
    if (use.read || use.assigned) variables.push_back(use.variable);
  }
  return variables;
}

std::vector<std::string> Function::warnings() const {
  return Latest(*this)->warnings;
}

std::string Function::IrText() const {
  const std::shared_ptr<const TracedFunction> traced = Latest(*this);
  if (traced->bytecode.empty()) return "";
  const std::unique_ptr<mlir::MLIRContext> context = CreateContext();
  auto module = ParseModule(*traced, *context);
  if (!module.ok()) return module.status().ToString();
  std::string text;
  llvm::raw_string_ostream stream(text);
  (*module)->print(stream);
  return text;
}

int64_t Function::trace_count() const {
  return state_ ? std::ssize(state_->specializations()) : 0;
}

int64_t Function::compile_count() const {
  if (state_ == nullptr) return 0;
  return llvm::count_if(state_->specializations(),
                        std::mem_fn(&Specialization::compiled));
}

std::vector<std::string> Function::retrace_reasons() const {
  return state_ ? state_->retrace_reasons() : std::vector<std::string>();
}

namespace internal {

absl::StatusOr<Function> TraceNow(const Signature& signature, const Body& body,
                                  const TraceOptions& options, Location loc) {
  LITHE_ASSIGN_OR_RETURN(TracedFunction traced,
                         TraceBody(signature, body, options, loc));
  return MakeFunction(std::move(traced), options);
}

Function TraceLater(Body body, const TraceOptions& options, Location loc) {
  return FunctionState::Wrap(
      std::make_shared<FunctionState>(std::move(body), options, loc));
}

Function MakeFunction(TracedFunction traced, TraceOptions options) {
  options.name = traced.interface.name;
  options.distributed = core::FindJobVariable(traced.interface.variables) >= 0;
  return FunctionState::Wrap(
      std::make_shared<FunctionState>(std::move(traced), options));
}

absl::StatusOr<std::shared_ptr<const TracedFunction>> GetTraced(
    const Function& function) {
  const FunctionState* state = FunctionState::Of(function);
  if (state == nullptr) return EmptyFunction();
  const auto all = state->specializations();
  if (all.empty()) {
    return absl::FailedPreconditionError(
        "a function with no declared signature has no trace until it is "
        "called");
  }
  return std::shared_ptr<const TracedFunction>(all.back(),
                                               &all.back()->traced());
}

}  // namespace internal
}  // namespace lithe
