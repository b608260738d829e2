#include "compiler/function/embedding.h"

#include "compiler/function/function_state.h"
#include "compiler/function/relaxing.h"
#include "compiler/tracer/tracer.h"

namespace lithe::internal {

std::optional<absl::Status> CurrentTraceStatus() {
  const Tracer* tracer = Tracer::Current();
  return tracer ? std::optional(tracer->status()) : std::nullopt;
}

bool TraceServes(const Function& function, absl::Span<const Value> arguments) {
  return Serves(FunctionState::Of(function)->declared()->traced(), arguments);
}

}  // namespace lithe::internal
