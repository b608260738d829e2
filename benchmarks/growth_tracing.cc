#include "benchmarks/growth_tracing.h"

#include "lithe/training.h"

namespace lithe {
namespace {

constexpr int64_t kChannels = 8;

// Layer `i` of a model of [batch, height, width, channels] images.
using Layer = Expr(const Expr& x, const Expr& kernel, int64_t i);

Expr Convolve(const Expr& x, const Expr& kernel, int64_t) {
  return Relu(Conv(x, kernel));
}

Expr Pool(const Expr& x, const Expr&, int64_t) {
  return MaxPool(x, {.window = {2, 2}, .padding = Padding::kSame});
}

Expr Vgg(const Expr& x, const Expr& kernel, int64_t i) {
  if (i % 3 == 2) return MaxPool(x, {.window = {2, 2}});
  return Relu(Conv(x, kernel, {.padding = Padding::kSame}));
}

Expr Stride(const Expr& x, const Expr& kernel, int64_t) {
  return Conv(x, kernel, {.strides = {2, 2}, .padding = Padding::kSame});
}

Expr Roll(const Expr& x, const Expr&, int64_t) {
  return Tanh(
      Concat({x[{Slice(), Slice(1, {})}], x[{Slice(), Slice({}, 1)}]}, 1));
}

Expr Crop(const Expr& x, const Expr&, int64_t i) {
  return Tanh(x[{Slice(), Slice(1, -1), Slice({}, {}, 1 + i % 2)}]);
}

Expr Border(const Expr& x, const Expr&, int64_t) {
  return Tanh(Pad(x, {{0, 0}, {1, 1}, {2, 1}, {0, 0}}));
}

// Each layer adds a term to a dim.
Expr Join(const Expr& x, const Expr&, int64_t i) {
  const Slice part({}, {}, 50);
  return Tanh(i % 2 ? Concat({x, x[{Slice(), part}]}, 1)
                    : Concat({x, x[{Slice(), Slice(), part}]}, 2));
}

// To the nearest pixel, by 3/2 or 2/3.
Expr Resize(const Expr& x, const Expr&, int64_t i) {
  const int64_t up = 3 - i % 2, down = 2 + i % 2;
  Expr y = x;
  for (int axis : {1, 2}) {
    y = Gather(y, FloorDiv(Range(x.dim(axis) * up / down) * down, up),
               {.axis = axis});
  }
  return y;
}

template <Layer layer>
absl::Status CompileLayers(int64_t count) {
  LITHE_ASSIGN_OR_RETURN(const Tensor ones,
                         Tensor::Ones(kFloat32, {3, 3, kChannels, kChannels}));
  std::vector<Variable> kernels;
  while (std::ssize(kernels) < count) kernels.emplace_back("kernel", ones);
  LITHE_ASSIGN_OR_RETURN(
      const Function f,
      Trace(
          {TensorSpec("x", kFloat32, {"batch", "height", "width", kChannels})},
          [&](Expr x) {
            Expr y = x;
            for (int64_t i = 0; i < count; ++i) y = layer(y, kernels[i], i);
            const Expr loss = ReduceSum(y * y);
            std::vector<Expr> gradients = Gradients(loss, kernels);
            gradients.push_back(Gradient(loss, x));
            return gradients;
          }));
  return f.Compile();
}

absl::Status CompileMaskedConvolutions(int64_t count) {
  nn::Sequential model(nullptr, "model");
  for (int64_t i = 0; i < count; ++i) {
    model.Add<nn::Conv1D>(
        "layer" + std::to_string(i),
        {.filters = kChannels,
         .kernel_size = 3,
         .strides = 1 + i % 2,
         .padding = i % 4 < 2 ? Padding::kSame : Padding::kValid});
  }
  Sgd sgd;
  LITHE_ASSIGN_OR_RETURN(
      const Function step,
      Trace({TensorSpec("x", kFloat32, {"batch", "length", kChannels}),
             TensorSpec("mask", kBool, {"batch", "length"})},
            [&](Expr x, Expr mask) {
              sgd.Minimize(ReduceSum(Square(model(x.WithMask(mask)))), model);
            }));
  return step.Compile();
}

absl::Status CompileStack(int64_t count) {
  LITHE_ASSIGN_OR_RETURN(
      const Function f, Trace({TensorSpec("x", kFloat32, {None})}, [&](Expr x) {
        std::vector<Expr> parts;
        for (int64_t i = 0; i < count; ++i) parts.push_back(x * i + i);
        const Expr stacked = Stack(parts, 0);
        return std::tuple(stacked, Gradient(ReduceSum(Square(stacked)), x));
      }));
  return f.Compile();
}

absl::Status CompileConstant(int64_t elements) {
  LITHE_ASSIGN_OR_RETURN(Tensor table, Tensor::Zeros(kFloat32, {elements}));
  for (int64_t i = 0; i < elements; ++i) table.mutable_data<float>()[i] = i;
  LITHE_ASSIGN_OR_RETURN(const Function f,
                         Trace({TensorSpec("ids", kInt64, {None})},
                               [&](Expr ids) { return Gather(table, ids); }));
  return f.Compile();
}

}  // namespace

std::vector<TracingJob> TracingJobs() {
  return {
      {"compile_convolutions", 10, CompileLayers<Convolve>},
      {"compile_strided_convolutions", 10, CompileLayers<Stride>},
      {"compile_masked_convolutions", 10, CompileMaskedConvolutions},
      {"compile_pools", 10, CompileLayers<Pool>},
      {"compile_vgg_layers", 10, CompileLayers<Vgg>},
      {"compile_rolls", 10, CompileLayers<Roll>},
      {"compile_slices", 10, CompileLayers<Crop>},
      {"compile_pads", 10, CompileLayers<Border>},
      {"compile_joins", 10, CompileLayers<Join>},
      {"compile_resizes", 10, CompileLayers<Resize>},
      {"compile_stacked_values", 500, CompileStack},
      {"compile_constant_elements", 5'000'000, CompileConstant},
  };
}

}  // namespace lithe
