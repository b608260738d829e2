// What library code can ask of, and tell, the current trace.

#include "compiler/tracer/tracer.h"
#include "lithe/expr.h"

namespace lithe {
namespace {

using internal::OpContext;
using internal::Tracer;

// The current trace, if it is still the one with this id.
Tracer* IfCurrent(uint64_t id) {
  Tracer* tracer = Tracer::Current();
  return tracer != nullptr && tracer->id() == id ? tracer : nullptr;
}

}  // namespace

Scope::Scope(std::string_view name, Location caller) {
  if (Tracer* tracer = Tracer::Current()) {
    trace_ = tracer->id();
    tracer->PushScope(name, caller);
  }
}

Scope::~Scope() {
  if (Tracer* tracer = IfCurrent(trace_)) tracer->PopScope();
}

Mode CurrentMode() {
  const Tracer* tracer = Tracer::Current();
  return tracer ? tracer->mode() : Mode::kUnspecified;
}

ModeScope::ModeScope(Mode mode) : previous_(CurrentMode()) {
  if (Tracer* tracer = Tracer::Current()) {
    trace_ = tracer->id();
    tracer->set_mode(mode);
    if (mode == Mode::kTraining) tracer->set_trains();
  }
}

ModeScope::~ModeScope() {
  if (Tracer* tracer = IfCurrent(trace_)) tracer->set_mode(previous_);
}

PrecisionScope::PrecisionScope(Precision precision) {
  Tracer* tracer = Tracer::Current();
  if (tracer == nullptr || precision == Precision::kUnspecified) return;
  trace_ = tracer->id();
  previous_ = tracer->precision();
  tracer->set_precision(precision);
}

PrecisionScope::~PrecisionScope() {
  if (Tracer* tracer = IfCurrent(trace_)) tracer->set_precision(previous_);
}

bool TraceOk() {
  const Tracer* tracer = Tracer::Current();
  return tracer != nullptr && tracer->status().ok();
}

Expr FailTrace(std::string_view message, Location loc) {
  return OpContext("", loc).Fail(message);
}

void OnTraceFailure(std::function<void()> undo) {
  if (Tracer* tracer = Tracer::Current()) tracer->OnFailure(std::move(undo));
}

void WarnTrace(std::string_view message, Location loc) {
  OpContext op("", loc);
  if (op.ok()) op.tracer().Warn(op.Prefix() + std::string(message));
}

}  // namespace lithe
