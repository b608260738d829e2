// The mask rules of the ops; see compiler/tracer/masks.h. An op calls its rule
// first, and the rule calls the op again on operands with no mask:
//
//   if (HasMask(x)) return masked::Cumsum(x, axis, options);
//
// The op's OpContext is open by then, so that errors bear its name.

#ifndef LITHE_COMPILER_MASKS_RULES_H_
#define LITHE_COMPILER_MASKS_RULES_H_

#include <functional>
#include <string>
#include <vector>

#include "compiler/tracer/masks.h"
#include "compiler/tracer/probabilities.h"
#include "lithe/masks.h"
#include "lithe/nn_ops.h"
#include "lithe/ops.h"

namespace lithe::masked {

using internal::AnyHasMask;
using internal::Bare;
using internal::HasMask;
using internal::HaveMasks;
using internal::IsPadded;
using Operands = std::vector<Operand>;

// ---- Each element. elementwise.cc.

// Any op whose operands broadcast.
Expr Elementwise(const Operands& operands,
                 const std::function<Expr(const Operands&)>& op);
// `y`, whose leading axes are those of `x`, under the mask of `x`.
Expr Like(const Operand& x, const Expr& y);
// An operand that is checked at the call, with `fill` in the padding of `other`
// and its own.
Operand Harmless(const Operand& x, const Operand& other, const Operand& fill);
Expr Cast(const Operand& x, DType dtype);
Expr Sigmoid(const Operand& x, const Expr& y);

// ---- Along axes. reductions.cc. These need a mask, so a lost one fails.

using ReduceOp = Expr(const Operand&, const Axes&, const ReduceOptions&);
// What padding must hold to leave a reduction alone.
enum class Neutral { kZero, kOne, kLowest, kHighest };

Expr Reduce(const char* name, ReduceOp op, Neutral neutral, const Operand& x,
            const Axes& axes, const ReduceOptions& options);
Expr Moment(const char* name, bool variance, const Operand& x, const Axes& axes,
            const ReduceOptions& options);
Expr ArgExtreme(bool max, const Operand& x, int axis);
TopKResult TopK(const Operand& x, const SizeExpr& k);
Expr Cumsum(const Operand& x, int axis, const RunningOptions& options);
Expr Normalize(const Operand& logits, int axis,
               const std::function<Expr(const Operand&)>& op);
// Notes that `y` is the softmax of `logits`.
Expr Softmax(const Operand& logits, int axis, const Expr& y);
Expr ClassCrossEntropy(bool sparse, const Operand& labels,
                       const Operand& logits);
// `op` takes the real elements of `x` and their ids.
Expr Segments(const Operand& x, const Operand& ids,
              const std::function<Expr(const Expr&, const Expr&)>& op);

// ---- Products. products.cc.

Expr Matmul(const Operand& a, const Operand& b, const MatmulOptions& options);
// `inputs` and `output` have a label for each axis.
Expr Einsum(std::string_view equation, const std::vector<Expr>& operands,
            const std::vector<std::string>& inputs, const std::string& output);

// ---- Layout. layout.cc and selection.cc.

// Whether an op that moves elements has work: a mask, or probabilities.
bool Follows(const Operand& x);
bool Follows(const std::vector<Expr>& values);

// Reshapes the last `count` axes.
Expr Reshape(const Operand& x, int count, const ShapeExpr& dims);
Expr ExpandDims(const Operand& x, int axis);
Expr Squeeze(const Operand& x, int axis);
Expr Transpose(const Operand& x, const std::vector<int>& permutation);
Expr TransposeMatrices(const Operand& x);
Expr BroadcastTo(const Operand& x, const ShapeExpr& shape);
Expr Concat(const std::vector<Expr>& values, int axis);
Expr Stack(const std::vector<Expr>& values, int axis);
Expr Tile(const Operand& x, const ShapeExpr& multiples);
Expr Reverse(const Operand& x, const Axes& axes);
Expr Pad(const Operand& x,
         const std::vector<std::pair<SizeExpr, SizeExpr>>& paddings,
         const Operand& value);
using CutOp = std::function<std::vector<Expr>(const Expr&)>;
std::vector<Expr> Cut(const Operand& x, int axis, const CutOp& op);

Expr Index(const Expr& x, const Subscripts& subscripts);
Expr Gather(const Operand& x, const Operand& indices,
            const GatherOptions& options);
Expr ScatterAdd(const Operand& x, const Operand& indices,
                const Operand& updates);
// BooleanMask and RaggedFromMask.
Expr Keep(Expr op(const Operand&, const Operand&), const Operand& x,
          const Operand& keep);
Expr RaggedFromPadded(const Operand& x, const Operand& lengths);
Expr ToPadded(const Operand& x, const Operand& padding);

}  // namespace lithe::masked

#endif  // LITHE_COMPILER_MASKS_RULES_H_
