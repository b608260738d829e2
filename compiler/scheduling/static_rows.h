// Lets a recurrence over a batch of static size run in blocks of rows.

#ifndef LITHE_COMPILER_SCHEDULING_STATIC_ROWS_H_
#define LITHE_COMPILER_SCHEDULING_STATIC_ROWS_H_

#include "dialects/kernel/ops.h"
#include "dialects/lithe/symbols.h"

namespace lithe::scheduling {

// If `scan` has a static number of independent rows, replaces it by one in
// which a fresh symbol counts them. Returns whichever scan is left.
ir::ScanOp NameStaticRows(ir::ScanOp scan, ir::SymbolNamer& namer);

}  // namespace lithe::scheduling

#endif  // LITHE_COMPILER_SCHEDULING_STATIC_ROWS_H_
