// Masks through branches and loops. A loop skips the steps that a mask hides.

#include "compiler/tracer/masked_flow.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "compiler/tracer/crossing.h"
#include "compiler/tracer/masks.h"
#include "compiler/tracer/nodes.h"
#include "compiler/tracer/tracer.h"
#include "lithe/gradients.h"
#include "lithe/map_scope.h"
#include "llvm/Support/SaveAndRestore.h"

namespace lithe::internal {
namespace {

thread_local bool inside_map = false;

Expr ExprAt(const Flat& values, size_t index) {
  return ValueAt<Expr>(values, index);
}

AxisSet WithoutAxis(AxisSet axes, int axis) {
  return (axes & Span(0, axis)) | (axes >> (axis + 1) << axis);
}

AxisSet WithAxis(AxisSet axes, int axis) {
  return (axes & Span(0, axis)) | (axes >> axis << (axis + 1));
}

// The state of a loop holds probabilities on some trips at most.
Flat WithoutProbabilities(Flat values) {
  for (AnyExpr& value : values) {
    Expr* x = std::get_if<Expr>(&value);
    if (x && ProbabilitiesOf(*x)) *x = NotProbabilities(*x);
  }
  return values;
}

Flat WithLostMasks(Flat values, const Expr& lost) {
  for (AnyExpr& value : values) {
    Expr* x = std::get_if<Expr>(&value);
    if (x && !lost.empty()) *x = x->WithMask(lost);
  }
  return values;
}

// Whether the leading axes of `x` are those that a part varies on.
bool Fits(const MaskPart& part, const Expr& x) {
  return std::ranges::all_of(ListOf(part.axes()), [&](int axis) {
    return axis < x.rank() && !x.is_ragged_axis(axis) &&
           !part.real.is_ragged_axis(axis) &&
           ProvablyEqual(part.real.dim(axis), x.dim(axis));
  });
}

// Scan, Map and RaggedScan.
class MaskedSteps {
 public:
  // Steps go along `axis` of the inputs.
  MaskedSteps(const char* name, int axis, Location loc)
      : name_(name),
        axis_(axis),
        location_(loc),
        state_(name, loc),
        inputs_(name, loc),
        outputs_(name, loc) {}

  Step Trace(Stepper& stepper, const Flat& state, const Flat& inputs,
             const StepBody& body, const ScanOptions& options) {
    // RaggedScan takes values that have a row for each row.
    const AxisSet rows = axis_ > 0 ? Bit(0) : 0;
    const Flat first = state_.Pack(
        WithoutProbabilities(state),
        [&](size_t, const Expr& x) { return rows & Span(0, x.rank()); });
    const Expr lost_before = state_.AnyLost();
    auto steps_along = [&](size_t i) {
      return axis_ == 0 || ExprAt(inputs, i).is_ragged();
    };
    const Flat sequences = inputs_.Pack(inputs, [&](size_t i, const Expr& x) {
      return (rows | (steps_along(i) ? Bit(axis_) : 0)) & Span(0, x.rank());
    });
    auto to_slice = [&](size_t i, MaskPart& part) {
      if (!steps_along(i)) return;
      part.of_loop |= Has(part.padded, axis_);
      part.padded = WithoutAxis(part.padded, axis_);
      if (part.of_loop && part.padded == 0) real_steps_.push_back(part);
    };
    const Step last = stepper(
        first, sequences,
        [&](const Flat& packed, const Flat& slices) {
          const Flat current = state_.Unpack(packed);
          return Finish(current,
                        body(current, inputs_.Unpack(slices, to_slice)));
        },
        options, location_);
    const Expr lost = lost_before.empty() ? state_.AnyLost() : Expr();
    auto from_slice = [&](size_t, MaskPart& part) {
      part.padded = WithAxis(part.padded, axis_);
      if (std::exchange(part.of_loop, false)) part.padded |= Bit(axis_);
    };
    return {WithLostMasks(state_.Unpack(last.state), lost),
            WithLostMasks(outputs_.Unpack(last.outputs, from_slice), lost)};
  }

 private:
  // The parts of `x`, and if it has none of the loop's, those of the inputs.
  MaskParts WithSteps(const Expr& x) const {
    MaskParts parts = PartsOf(x);
    if (std::ranges::any_of(parts, &MaskPart::of_loop)) return parts;
    for (MaskPart part : real_steps_) {
      if (!Fits(part, x)) continue;
      part.real = WithRank(part.real, x.rank());
      parts.push_back(part);
    }
    return parts;
  }

  // A masked step keeps the state.
  Expr Hold(const Expr& current, const Expr& next) const {
    MaskParts parts = WithSteps(next);
    MaskParts steps;
    for (const MaskPart& part : parts) {
      if (part.of_loop) steps.push_back(part);
    }
    if (steps.empty() || current.empty()) return next;
    std::erase_if(parts, std::mem_fn(&MaskPart::of_loop));
    return Attach(Select(AllReal(steps), Bare(next), Bare(current)), parts);
  }

  Step Finish(const Flat& current, Step step) {
    auto concerned = [&](AnyExpr& value) {
      Expr* x = std::get_if<Expr>(&value);
      return x && !MaskIsLost(*x) && !real_steps_.empty() ? x : nullptr;
    };
    for (auto [i, value] : llvm::enumerate(step.state)) {
      if (Expr* next = concerned(value)) {
        OpContext op(name_, location_);
        *next = Hold(ExprAt(current, i), *next);
      }
    }
    for (AnyExpr& value : step.outputs) {
      if (Expr* output = concerned(value)) {
        OpContext op(name_, location_);
        *output = Attach(*output, WithSteps(*output));
      }
    }
    return {state_.PackAlike(step.state),
            outputs_.Pack(step.outputs, [&](size_t, const Expr& x) {
              return axis_ > 0 && x.rank() > 0 ? Bit(0) : 0;
            })};
  }

  const char* name_;
  int axis_;
  Location location_;
  Crossing state_;
  Crossing inputs_;
  Crossing outputs_;
  MaskParts real_steps_;
};

}  // namespace

Flat TraceCond(const Operand& condition, const std::function<Flat()>& on_true,
               const std::function<Flat()>& on_false) {
  const Location loc = condition.location();
  Crossing results("Cond", loc);
  // Masks from before the branches that only the false one returns.
  std::vector<std::pair<size_t, Expr>> only_false;
  const Tracer* tracer = Tracer::Current();
  const int64_t outside = tracer ? tracer->region() : 0;
  auto pack_false = [&] {
    const Flat values = on_false();
    if (values.size() != results.notes().size()) {
      OpContext("Cond", loc)
          .Fail(absl::StrCat("the true branch returns ", results.notes().size(),
                             " values, but the false branch ", values.size()));
    }
    return results.PackAlike(values, [&](size_t i) {
      const Expr mask = ExprAt(values, i).mask();
      if (!results.notes()[i].parts.empty() ||
          ExprNode::Of(mask)->birth.region > outside) {
        return false;
      }
      only_false.emplace_back(i, mask);
      return true;
    });
  };
  const Operand flag = HasMask(condition) ? Bare(condition) : condition;
  Flat values = results.Unpack(
      TraceBareCond(flag, [&] { return results.Pack(on_true()); }, pack_false));
  for (const auto& [i, mask] : only_false) {
    OpContext op("Cond", loc);
    if (!op.ok()) break;
    const Expr x = ExprAt(values, i);
    MaskParts parts = PartsOf(x.WithMask(mask));
    for (MaskPart& part : parts) part.real = part.real || flag;
    values[i] = Attach(x, parts);
  }
  return values;
}

Flat TraceRecompute(const std::function<Flat()>& body, Location loc) {
  Crossing results("Recompute", loc);
  return results.Unpack(
      TraceBareRecompute([&] { return results.Pack(body()); }, loc));
}

Flat TraceWhile(const Flat& first, const FlatBody& condition,
                const FlatBody& body, const WhileOptions& options,
                Location loc) {
  auto changing = [&](size_t i, const Expr& x) {
    AxisSet axes = 0;
    for (const auto& [value, axis] : options.changing) {
      if (std::cmp_equal(value, i) && axis >= -x.rank() && axis < x.rank()) {
        axes |= Bit(axis < 0 ? axis + x.rank() : axis);
      }
    }
    return axes;
  };
  Crossing state("While", loc);
  const Flat packed = state.Pack(WithoutProbabilities(first), changing);
  const Expr lost_before = state.AnyLost();
  WhileOptions all = options;
  int next = first.size();
  for (auto [i, note] : llvm::enumerate(state.notes())) {
    for (size_t part = 0; part < note.parts.size(); ++part, ++next) {
      for (int axis : ListOf(changing(i, ExprAt(first, i)))) {
        all.changing.push_back({next, axis});
      }
    }
  }
  const Flat last = TraceBareWhile(
      packed,
      [&](const Flat& current) {
        Flat flags = condition(state.Unpack(current));
        for (AnyExpr& flag : flags) {
          Expr* x = std::get_if<Expr>(&flag);
          if (x && HasMask(*x)) *x = Bare(*x);
        }
        return flags;
      },
      [&](const Flat& current) {
        return state.PackAlike(body(state.Unpack(current)));
      },
      all, loc);
  return WithLostMasks(state.Unpack(last),
                       lost_before.empty() ? state.AnyLost() : Expr());
}

Step TraceScan(const Flat& state, const Flat& inputs, const StepBody& body,
               const ScanOptions& options, Location loc) {
  return MaskedSteps("Scan", 0, loc)
      .Trace(TraceBareScan, state, inputs, body, options);
}

Step TraceRaggedScan(const Flat& state, const Flat& inputs,
                     const StepBody& body, const ScanOptions& options,
                     Location loc) {
  return MaskedSteps("RaggedScan", 1, loc)
      .Trace(TraceBareRaggedScan, state, inputs, body, options);
}

Flat TraceMap(const Flat& inputs, const FlatBody& body, Location loc) {
  auto step = [&](const Flat&, const Flat& rows) {
    const llvm::SaveAndRestore entered(inside_map, true);
    return Step{.outputs = body(rows)};
  };
  return MaskedSteps("Map", 0, loc)
      .Trace(TraceBareMap, {}, inputs, step, {})
      .outputs;
}

}  // namespace lithe::internal

bool lithe::InsideMap() { return internal::inside_map; }
