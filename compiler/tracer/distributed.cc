#include "compiler/tracer/distributed.h"

#include "compiler/tracer/process_dependence.h"
#include "compiler/tracer/tracer.h"
#include "dialects/lithe/origin.h"
#include "lithe/distributed.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "runtime/executable/job_variable.h"
#include "runtime/system/fork.h"

namespace lithe {
namespace internal {
namespace {

using mlir::Value;
using Values = llvm::SmallVector<Value>;

// The job variable is the first that a distributed trace uses.
constexpr int64_t kJobVariable = 0;
enum RankField { kRank, kRankCount };

// Any odd number that is not a small multiple of a generator's increment.
constexpr auto kKeysBetweenRanks = static_cast<int64_t>(0xd1342543de82ef95);

constexpr char kOutsideControlFlow[] =
    "a sum over the ranks cannot stand inside a branch, a loop, Recompute or a "
    "gradient rule, as some ranks might not reach it. Return the value from "
    "there, and sum it outside";

bool IsOutsideRegions(Value value) {
  return mlir::isa_and_present<mlir::func::FuncOp>(
      value.getParentBlock()->getParentOp());
}

Value ReadInteger(ir::Emitter& emit, int64_t variable, const ir::Shape& shape) {
  return ir::ReadVariableOp::create(
      emit, ir::TensorType::get(shape, emit.getI64Type()), variable);
}

Value Read(ir::Emitter& emit, RankField field) {
  return emit.Reshape(
      emit.Slice(ReadInteger(emit, kJobVariable, {2}), 0, int64_t{field}, 1),
      {});
}

Values Sum(ir::Emitter& emit, mlir::ValueRange values) {
  if (values.empty()) return {};
  return Values(
      ir::AllReduceOp::create(emit, values.getTypes(), values).getResults());
}

void RefuseAssign(Tracer& tracer, ir::AssignVariableOp assign) {
  const ir::Origin origin = ir::OriginOf(assign.getLoc());
  tracer.Fail(origin.line + ": " +
              (origin.scope.empty() ? "" : "in " + origin.scope + ": ") +
              origin.op + ": variable \"" +
              tracer.variables()[assign.getVariable()].variable.name() +
              "\" must stay the same on every rank, but this value, or whether "
              "it is assigned, depends on the rank's own batch or draws. Sum "
              "it with AllReduce first");
}

}  // namespace

bool IsDistributed(OpContext& op) {
  return op.ok() && !op.tracer().variables().empty() &&
         core::IsJobVariable(op.tracer().variables()[kJobVariable].variable);
}

void BeginDistributed(Tracer& tracer) {
  const VariableCreationScope creation;
  // Shared, so that the functions of one export list one variable.
  static constinit std::atomic<Variable*> ranks = nullptr;
  tracer.UseVariable(core::MadeOnce(
      ranks, [] { return new Variable(core::MakeJobVariable()); }));
}

void EndDistributed(OpContext& op) {
  if (!IsDistributed(op)) return;
  ir::Emitter& end = op.emit();
  mlir::Block& entry = *end.getInsertionBlock();
  const ProcessDependence dependence(entry);
  ir::Emitter start(end.getLoc(), &entry, entry.begin());
  const Value rank = Read(start, kRank);
  const Value offset =
      start.Mul(rank, start.FillInteger(ir::TypeOf(rank), kKeysBetweenRanks));

  // The offset is no part of a generator's state, which so suits any number of
  // ranks.
  llvm::DenseSet<int64_t> generators;
  entry.walk([&](ir::RandomBitsOp bits) {
    if (auto read = bits.getKey().getDefiningOp<ir::ReadVariableOp>()) {
      generators.insert(read.getVariable());
    }
    bits.getKeyMutable().set(ir::Emitter(bits).Add(bits.getKey(), offset));
  });

  // A generator that draws in a loop advances further on some ranks. They all
  // go on from the sum of the advances.
  llvm::SetVector<int64_t> uneven;
  for (ir::AssignVariableOp assign : dependence.differing_assigns()) {
    if (!generators.contains(assign.getVariable())) {
      return RefuseAssign(op.tracer(), assign);
    }
    uneven.insert(assign.getVariable());
  }
  Values firsts, advances;
  for (int64_t generator : uneven) {
    firsts.push_back(ReadInteger(start, generator, {}));
    advances.push_back(end.Sub(ReadInteger(end, generator, {}), firsts.back()));
  }
  for (auto [generator, first, advance] :
       llvm::zip(uneven, firsts, Sum(end, advances))) {
    ir::AssignVariableOp::create(end, generator, end.Add(first, advance));
  }
}

// A backward pass differentiates the sum of all ranks' outputs. So an output
// that every rank holds must count as 1/N on each, and the gradient of a source
// that every rank holds is the sum of those of its copies.
Values JoinGradients(OpContext& op, ir::GradientOp request) {
  Values gradients(request.getResults());
  if (!IsDistributed(op)) return gradients;
  if (op.tracer().region() != 0) {
    if (!request.getVariables().empty() ||
        llvm::any_of(request.getSources(), IsOutsideRegions)) {
      op.Fail(absl::StrCat("this gradient may need the other ranks, but ",
                           kOutsideControlFlow));
    }
    return gradients;
  }
  const ProcessDependence dependence(*request->getBlock());
  const auto is_shared = [&](Value value) {
    return mlir::isa<ir::TensorType>(value.getType()) &&
           !dependence.Differs(value);
  };
  ir::Emitter before(request);
  for (auto [output, use] :
       llvm::zip(request.getOutputs(), request.getCotangentsMutable())) {
    if (!is_shared(output) || !is_shared(use.get())) continue;
    const ir::TensorType type = ir::TypeOf(output);
    const Value ranks =
        before.Cast(Read(before, kRankCount), type.getElement());
    use.set(before.Div(use.get(), before.Broadcast(ranks, type.getShape())));
  }
  llvm::SmallVector<size_t> places;
  Values parts;
  const mlir::ValueRange sources = request.getSources();
  for (auto [i, gradient] : llvm::enumerate(gradients)) {
    if (i < sources.size() &&
        !(is_shared(sources[i]) && ir::TypeOf(gradient).Count().IsStatic())) {
      continue;
    }
    places.push_back(i);
    parts.push_back(gradient);
  }
  for (auto [place, sum] : llvm::zip(places, Sum(op.emit(), parts))) {
    gradients[place] = sum;
  }
  return gradients;
}

}  // namespace internal

Expr AllReduce(const Expr& x, Location loc) {
  return AllReduce(std::vector{x}, loc)[0];
}

std::vector<Expr> AllReduce(const std::vector<Expr>& values, Location loc) {
  internal::OpContext op("AllReduce", loc);
  internal::Values parts;
  for (const Expr& value : values) {
    const mlir::Value part = parts.emplace_back(op.GetDense(value, "a value"));
    if (op.ok() &&
        (value.dtype() == kBool ||
         !llvm::all_of(ir::ShapeOf(part), std::mem_fn(&ir::Size::IsStatic)))) {
      op.Fail("needs numbers of static shape, but got " +
              internal::Describe(part));
    }
  }
  const bool sums = internal::IsDistributed(op);
  if (sums && op.tracer().region() != 0) op.Fail(internal::kOutsideControlFlow);
  if (!op.ok()) return std::vector<Expr>(values.size());
  if (sums) parts = internal::Sum(op.emit(), parts);
  std::vector<Expr> results;
  for (mlir::Value part : parts) results.push_back(op.Result(part));
  return results;
}

bool DiffersByRank(const Expr& x, Location loc) {
  internal::OpContext op("DiffersByRank", loc);
  if (!internal::IsDistributed(op)) return false;
  mlir::Value value = op.Get(x).values;
  return op.ok() &&
         (!internal::IsOutsideRegions(value) ||
          internal::ProcessDependence(*value.getParentBlock()).Differs(value));
}

}  // namespace lithe
