// Branches and loops on values with no mask. masked_flow.cc passes the parts of
// masks through these as further values.

#ifndef LITHE_COMPILER_TRACER_MASKED_FLOW_H_
#define LITHE_COMPILER_TRACER_MASKED_FLOW_H_

#include "lithe/control_flow.h"

namespace lithe::internal {

Flat TraceBareCond(const Operand& condition,
                   const std::function<Flat()>& on_true,
                   const std::function<Flat()>& on_false);
Flat TraceBareRecompute(const std::function<Flat()>& body, Location loc);
Flat TraceBareWhile(const Flat& state, const FlatBody& condition,
                    const FlatBody& body, const WhileOptions& options,
                    Location loc);
Stepper TraceBareScan;
Stepper TraceBareMap;
Stepper TraceBareRaggedScan;

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_MASKED_FLOW_H_
