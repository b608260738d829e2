// For layers that mix the examples of a batch.

#ifndef LITHE_MAP_SCOPE_H_
#define LITHE_MAP_SCOPE_H_

namespace lithe {

// Whether the body of a Map is being traced. That code sees one example, so a
// layer that needs the whole batch must fail the trace.
bool InsideMap();

}  // namespace lithe

#endif  // LITHE_MAP_SCOPE_H_
