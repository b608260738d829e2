#include "compiler/scheduling/row_plan.h"

#include <map>

#include "compiler/scheduling/schedule.h"
#include "compiler/target/costs.h"
#include "dialects/kernel/route.h"

namespace lithe::scheduling {
namespace {

using mlir::Operation;
using mlir::Value;

RowLoop& LoopOfWidth(llvm::SmallVectorImpl<RowLoop>& loops,
                     const ir::Size& width) {
  auto* loop =
      llvm::find_if(loops, [&](auto& it) { return it.width == width; });
  return loop != loops.end() ? *loop : loops.emplace_back(RowLoop{width});
}

// Keeps a value for later loops if computing it again would cost more.
void ChooseKeptValues(kernel::FusedOp op,
                      llvm::MutableArrayRef<RowLoop> loops) {
  constexpr int kWorthKeeping = 6;
  llvm::DenseMap<Value, int> costs;
  for (Operation& member : op.getBody().front().without_terminator()) {
    int cost = target::OpCost(&member);
    if (kernel::KeepsPosition(&member)) {
      for (Value operand : member.getOperands()) cost += costs.lookup(operand);
    }
    costs[member.getResult(0)] = std::min(cost, kWorthKeeping);
  }
  llvm::DenseMap<Value, RowLoop*> first_loop;
  for (RowLoop& loop : loops) {
    llvm::SetVector<Value> reached;
    for (ir::ReduceOp reduce : loop.reductions)
      reached.insert(reduce.getInput());
    for (const RowStore& store : loop.stores) reached.insert(store.value);
    for (size_t next = 0; next < reached.size() && loop.width != 1; ++next) {
      Value value = reached[next];
      RowLoop* first = first_loop.try_emplace(value, &loop).first->second;
      if (first != &loop && costs.lookup(value) >= kWorthKeeping) {
        if (!llvm::is_contained(first->kept, value))
          first->kept.push_back(value);
      } else if (Operation* producer = value.getDefiningOp();
                 producer != nullptr && kernel::KeepsPosition(producer)) {
        reached.insert_range(producer->getOperands());
      }
    }
  }
}

}  // namespace

llvm::SmallVector<RowLoop> PlanRow(kernel::FusedOp op) {
  // The number of reductions in the longest chain that leads to each value.
  llvm::DenseMap<Value, int> depths;
  std::map<int, llvm::SmallVector<RowLoop>> stages;
  for (Operation& member : op.getBody().front().without_terminator()) {
    int depth = 0;
    for (Value operand : member.getOperands()) {
      depth = std::max(depth, depths.lookup(operand));
    }
    if (auto reduce = mlir::dyn_cast<ir::ReduceOp>(member)) {
      LoopOfWidth(stages[depth++], ir::ShapeOf(reduce.getInput()).back())
          .reductions.push_back(reduce);
    }
    depths[member.getResult(0)] = depth;
  }

  llvm::SmallVector<RowLoop> stores;
  for (auto [result, value] : llvm::enumerate(op.Yielded())) {
    auto concat = value.getDefiningOp<ir::ConcatOp>();
    if (!concat) {
      LoopOfWidth(stores, op.getWidths()[result])
          .stores.push_back({value, result, 0});
      continue;
    }
    ir::Size offset = 0;
    for (Value part : concat.getInputs()) {
      ir::Size width =
          ir::Product(ir::ShapeOf(part).drop_front(concat.getAxis()));
      LoopOfWidth(stores, width).stores.push_back({part, result, offset});
      offset = offset + width;
    }
  }
  auto* single = llvm::find_if(stores, [](auto& it) { return it.width == 1; });
  if (single != stores.end()) std::rotate(single, single + 1, stores.end());

  llvm::SmallVector<RowLoop> loops;
  for (auto& [depth, stage] : stages) loops.append(stage);
  loops.append(stores);
  // Scratch memory can fail, and a kernel with no reduction must not.
  if (!stages.empty()) ChooseKeptValues(op, loops);
  return loops;
}

ir::Size PartsOfARow(llvm::ArrayRef<RowLoop> loops) {
  ir::Size widest = 1;
  for (const RowLoop& loop : loops) widest = ir::Size::Max(widest, loop.width);
  return ir::Size::FloorDiv(widest + kPartColumns - 1, kPartColumns);
}

}  // namespace lithe::scheduling
