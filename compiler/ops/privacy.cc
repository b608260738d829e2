// Secure noise, and a map whose rows keep to themselves.

#include "compiler/ops/operands.h"
#include "compiler/tracer/masks.h"
#include "compiler/tracer/tracer.h"
#include "compiler/transforms/regions.h"
#include "lithe/control_flow.h"
#include "lithe/ops.h"
#include "lithe/privacy_ops.h"

namespace lithe {
namespace {

using internal::OpContext;
using internal::Term;
using mlir::Operation;
using mlir::Value;

// Any odd number that is not a small multiple of a generator's increment.
constexpr auto kAdvanceOfACall = static_cast<int64_t>(0xaf251af3b0f025b5);

// All that `values` are computed from, and they themselves.
llvm::SetVector<Value> Behind(llvm::SetVector<Value> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    Operation* op = values[i].getDefiningOp();
    if (op == nullptr) continue;
    values.insert_range(op->getOperands());
    values.insert_range(Captures(op));
  }
  return values;
}

// Finds the ways in which one row of a map could reach the results of another.
class Crosstalk {
 public:
  explicit Crosstalk(ir::ScanOp map)
      : map_(map), of_rows_(Behind({llvm::from_range, map->getOperands()})) {
    const auto note = [&](llvm::StringRef name) { counts_.insert(name); };
    map.getTrips().ForEachSymbol(note);
    for (Value whole : map.getSequences()) {
      ir::ShapeOf(whole)[0].ForEachSymbol(note);
    }
  }

  bool BodyUsesAllRows() {
    bool uses = false;
    map_.walk([&](ir::SizeOp size) { uses |= CountsRows(size.getValue()); });
    for (Value value : Behind(Captures(map_))) {
      auto size = value.getDefiningOp<ir::SizeOp>();
      auto type = mlir::dyn_cast<ir::TensorType>(value.getType());
      uses |=
          (size && CountsRows(size.getValue())) ||
          (type && CountsRows(type.Count())) ||
          (mlir::isa<mlir::BlockArgument>(value) && of_rows_.contains(value));
    }
    return uses;
  }

  bool InputsHoldStatistics() const {
    const auto combines_rows = [&](auto op) {
      return op && op.getInput().getType().IsFloat() &&
             llvm::any_of(op.getAxes(), [&](int64_t axis) {
               return CountsRows(ir::ShapeOf(op.getInput())[axis]);
             });
    };
    return llvm::any_of(of_rows_, [&](Value value) {
      return combines_rows(value.getDefiningOp<ir::ReduceOp>()) ||
             combines_rows(value.getDefiningOp<ir::NormOp>());
    });
  }

 private:
  bool CountsRows(const ir::Size& size) const {
    bool counts = false;
    size.ForEachSymbol(
        [&](llvm::StringRef name) { counts |= counts_.contains(name); });
    return counts;
  }

  ir::ScanOp map_;
  llvm::SetVector<Value> of_rows_;
  llvm::StringSet<> counts_;
};

// The generators that the body draws from. Any other assign fails the trace.
llvm::SetVector<int64_t> GeneratorsOf(ir::ScanOp map, OpContext& op) {
  llvm::SetVector<int64_t> generators;
  map.walk([&](ir::RandomBitsOp bits) {
    if (auto read = bits.getKey().getDefiningOp<ir::ReadVariableOp>()) {
      generators.insert(static_cast<int64_t>(read.getVariable()));
    }
  });
  map.walk([&](ir::AssignVariableOp assign) {
    const auto number = static_cast<int64_t>(assign.getVariable());
    if (generators.contains(number)) return;
    op.Fail("the code for one example assigns \"" +
            op.tracer().variables()[number].variable.name() +
            "\", which would then tell of that example. Update metrics and "
            "other state outside it, and use layers that keep no statistics");
  });
  return generators;
}

// A row's draws follow from its place. Were they known, one more example would
// change those of all after it in a way that can be foreseen.
void HideDraws(ir::ScanOp map, Value secret, OpContext& op) {
  ir::Emitter before(map);
  for (int64_t generator : GeneratorsOf(map, op)) {
    const Value state =
        ir::ReadVariableOp::create(before, secret.getType(), generator);
    ir::AssignVariableOp::create(before, generator, before.Add(state, secret));
    ir::AssignVariableOp::create(op.emit(), generator,
                                 Term(op.emit(), state) + kAdvanceOfACall);
  }
}

// An int64 scalar: the lowest 32 bits of each of two very noisy numbers.
Expr SecretNumber(const SecretOptions& options) {
  constexpr int64_t kHalf = int64_t{1} << 32;
  const Expr halves =
      Cast(AddSecureNoise(Zeros({2}, kFloat64), 0x1p40, options), kInt64);
  return halves[0] * kHalf + halves[1];
}

}  // namespace

Expr AddSecureNoise(const Expr& x, const Operand& stddev,
                    const SecretOptions& options, Location loc) {
  OpContext op("AddSecureNoise", loc);
  const internal::Traced input =
      GetOperand(op, x.WithMask({}), "x", internal::Elements::kFloats).value;
  const mlir::Value given = op.GetDense(stddev, "stddev", kFloat64);
  if (op.ok() &&
      (ir::TypeOf(given).Rank() > 0 || !ir::TypeOf(given).IsFloat())) {
    op.Fail("stddev must be a float scalar, but is " +
            internal::Describe(given));
  }
  mlir::Value key;
  if (options.generator) {
    const Expr words = options.generator->Integers({8}, int64_t{1} << 32);
    key = op.Get(Cast(words, kInt32)).values;
  }
  if (!op.ok()) return {};
  const Term wide = Term(op.emit(), given).Cast(op.emit().getF64Type());
  const mlir::Value checked = op.Check(
      (wide >= 0) & (wide <= wide.Highest()), wide,
      "stddev must be finite and not negative, but is {v0}", mlir::Value(wide));
  const mlir::Value noisy = ir::AddNoiseOp::create(
      op.emit(), input.values.getType(), input.values, checked, key);
  return op.Result(input.WithValues(noisy)).WithMask(x.mask());
}

std::vector<Expr> MapInSecret(
    const std::vector<Expr>& inputs,
    const std::function<std::vector<Expr>(const std::vector<Expr>& row)>& body,
    const SecretOptions& options, Location loc) {
  OpContext op("Map", loc);
  const mlir::Value secret = op.Get(SecretNumber(options)).values;
  std::vector<Expr> results =
      Map(inputs, [&](const std::vector<Expr>& row) { return body(row); }, loc);
  if (!op.ok()) return results;
  ir::ScanOp map;
  for (Operation* made = secret.getDefiningOp(); made != nullptr;
       made = made->getNextNode()) {
    auto scan = mlir::dyn_cast<ir::ScanOp>(made);
    if (scan && scan.getMap()) map = scan;
  }
  Crosstalk crosstalk(map);
  if (crosstalk.InputsHoldStatistics()) {
    op.Fail(
        "the batch is computed from a statistic of all its examples, such as "
        "their mean, so one example could change the results of the others. "
        "Use public statistics, or those of each example alone");
  } else if (crosstalk.BodyUsesAllRows()) {
    op.Fail(
        "the code for one example uses the size of the batch, or a value that "
        "is computed from the whole batch, so one example could change the "
        "results of the others. Compute it from its own arguments alone");
  }
  HideDraws(map, secret, op);
  return results;
}

}  // namespace lithe
