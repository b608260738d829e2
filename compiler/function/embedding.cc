#include "compiler/function/embedding.h"

#include "compiler/function/function_state.h"
#include "compiler/function/relaxing.h"
#include "compiler/tracer/nodes.h"
#include "compiler/tracer/tracer.h"

namespace lithe::internal {

std::optional<absl::Status> CurrentTraceStatus() {
  const Tracer* tracer = Tracer::Current();
  return tracer ? std::optional(tracer->status()) : std::nullopt;
}

uint64_t CurrentTraceId() {
  const Tracer* tracer = Tracer::Current();
  return tracer ? tracer->id() : 0;
}

uint64_t TraceIdOf(const SizeExpr& size) {
  const SizeNode* node = SizeNode::Of(size);
  return node ? node->trace : 0;
}

bool TraceServes(const Function& function, absl::Span<const Value> arguments) {
  return Serves(FunctionState::Of(function)->declared()->traced(), arguments);
}

}  // namespace lithe::internal
