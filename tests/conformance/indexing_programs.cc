// The `elementwise` and `indexing` families.

#include "lithe/activations.h"
#include "lithe/indexing_ops.h"
#include "lithe/math_ops.h"
#include "lithe/table_ops.h"
#include "tests/conformance/registry.h"

namespace lithe::conformance {
namespace {

using In = const Inputs&;
using Attrs = const Attribute&;

int IntOr(Attrs attrs, const std::string& name, int absent) {
  return attrs.Has(name) ? attrs[name].Int() : absent;
}

bool IsSet(Attrs attrs, const std::string& name) {
  return attrs.Has(name) && attrs[name].Bool();
}

ScatterOptions ScatterOptionsOf(Attrs attrs) {
  const std::map<std::string, ScatterMode> modes = {
      {"sum", ScatterMode::kSum},
      {"prod", ScatterMode::kProd},
      {"mean", ScatterMode::kMean},
      {"max", ScatterMode::kMax},
      {"min", ScatterMode::kMin}};
  return {attrs.Has("reduce") ? modes.at(attrs["reduce"].String())
                              : ScatterMode::kSet,
          !attrs.Has("include_self") || attrs["include_self"].Bool()};
}

Program Putting(decltype(&Scatter) op) {
  return [op](In in, Attrs attrs) {
    return op(in[0], in[1], in[2], IntOr(attrs, "axis", 0),
              ScatterOptionsOf(attrs));
  };
}

Program OnDiagonal(decltype(&Diagonal) op) {
  return [op](In in, Attrs attrs) {
    return op(in[0], {IntOr(attrs, "offset", 0), IntOr(attrs, "axis1", -2),
                      IntOr(attrs, "axis2", -1)});
  };
}

Program Running(decltype(&Cumprod) op) {
  return [op](In in, Attrs attrs) {
    return op(in[0], attrs["axis"].Int(),
              {IsSet(attrs, "exclusive"), IsSet(attrs, "reverse")});
  };
}

Program Extremes(decltype(&Cummax) op) {
  return [op](In in, Attrs attrs) {
    const auto [values, indices] =
        op(in[0], attrs["axis"].Int(), {IsSet(attrs, "reverse")});
    return std::vector{values, indices};
  };
}

Outcome UniqueProgram(In in, Attrs attrs) {
  UniqueOptions options = {.consecutive = IsSet(attrs, "consecutive")};
  if (attrs.Has("axis")) options.axis = attrs["axis"].Int();
  const UniqueResult found = Unique(in[0], options);
  return std::vector{found.values, found.inverse, found.counts, found.indices};
}

Outcome BagProgram(In in, Attrs attrs) {
  const std::map<std::string, BagMode> modes = {
      {"sum", BagMode::kSum}, {"mean", BagMode::kMean}, {"max", BagMode::kMax}};
  EmbeddingBagOptions options = {.mode = modes.at(attrs["mode"].String())};
  if (in.size() > 2) options.weights = in[2];
  if (attrs.Has("padding_id")) options.padding_id = attrs["padding_id"].Int();
  return EmbeddingBag(in[0], in[1], options);
}

Programs ElementwisePrograms() {
  Programs programs = {
      {"polygamma",
       [](In in, Attrs attrs) {
         return Polygamma(in[0], attrs["order"].Int());
       }},
      {"glu",
       [](In in, Attrs attrs) { return Glu(in[0], attrs["axis"].Int()); }},
      {"cumprod", Running(Cumprod)},
      {"log_cumsum_exp", Running(LogCumsumExp)},
      {"cummax", Extremes(Cummax)},
      {"cummin", Extremes(Cummin)}};
  const std::map<std::string, decltype(&Tan)> unary = {
      {"tan", Tan},
      {"asin", Asin},
      {"acos", Acos},
      {"atan", Atan},
      {"sinh", Sinh},
      {"cosh", Cosh},
      {"asinh", Asinh},
      {"acosh", Acosh},
      {"atanh", Atanh},
      {"exp2", Exp2},
      {"log2", Log2},
      {"log10", Log10},
      {"erfc", Erfc},
      {"erfinv", Erfinv},
      {"lgamma", Lgamma},
      {"digamma", Digamma},
      {"trunc", Trunc},
      {"is_inf", IsInf},
      {"sign_bit", SignBit},
      {"bitwise_not", BitwiseNot},
      {"relu6", Relu6},
      {"hard_sigmoid", HardSigmoid},
      {"hard_swish", HardSwish},
      {"mish", Mish},
      {"selu", Selu}};
  for (const auto& entry : unary) {
    programs[entry.first] = [op = entry.second](In in, Attrs) {
      return op(in[0]);
    };
  }
  const std::map<std::string, decltype(&Atan2)> binary = {
      {"atan2", Atan2},
      {"copy_sign", CopySign},
      {"fmod", Fmod},
      {"prelu", Prelu},

      {"bitwise_and", BitwiseAnd},
      {"bitwise_or", BitwiseOr},
      {"bitwise_xor", BitwiseXor},
      {"left_shift", LeftShift},
      {"right_shift", RightShift}};
  for (const auto& entry : binary) {
    programs[entry.first] = [op = entry.second](In in, Attrs) {
      return op(in[0], in[1]);
    };
  }
  return programs;
}

Programs IndexingPrograms() {
  return {{"take_along_axis",
           [](In in, Attrs attrs) {
             return TakeAlongAxis(in[0], in[1], attrs["axis"].Int());
           }},
          {"gather_nd",
           [](In in, Attrs attrs) {
             return GatherNd(in[0], in[1], {IntOr(attrs, "batch_dims", 0)});
           }},
          {"scatter", Putting(Scatter)},
          {"put_along_axis", Putting(PutAlongAxis)},
          {"scatter_nd",
           [](In in, Attrs attrs) {
             return ScatterNd(in[0], in[1], in[2], ScatterOptionsOf(attrs));
           }},
          {"nonzero", [](In in, Attrs) { return Nonzero(in[0]); }},
          {"unique", UniqueProgram},
          {"search_sorted",
           [](In in, Attrs attrs) {
             return SearchSorted(in[0], in[1], {IsSet(attrs, "right")});
           }},
          {"bincount",
           [](In in, Attrs attrs) {
             return Bincount(in[0], {.min_length = attrs["min_length"].Int()});
           }},
          {"repeat",
           [](In in, Attrs attrs) {
             return Repeat(in[0],
                           in.size() > 1 ? Operand(in[1])
                                         : Operand(attrs["counts"].Int()),
                           attrs["axis"].Int());
           }},
          {"roll",
           [](In in, Attrs attrs) {
             return Roll(in[0], attrs["shift"].Int(), attrs["axis"].Int());
           }},
          {"diagonal", OnDiagonal(Diagonal)},
          {"diagonal_embed", OnDiagonal(DiagonalEmbed)},
          {"matrix_trace", OnDiagonal(MatrixTrace)},
          {"embedding_bag", BagProgram},
          {"segment_softmax", [](In in, Attrs attrs) {
             return SegmentSoftmax(in[0], in[1], attrs["segments"].Int());
           }}};
}

const Registration kElementwise(ElementwisePrograms());
const Registration kIndexing(IndexingPrograms());

}  // namespace
}  // namespace lithe::conformance
