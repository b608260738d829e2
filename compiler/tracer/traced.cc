#include "compiler/tracer/traced.h"

#include "llvm/ADT/StringExtras.h"

namespace lithe::internal {
namespace {

std::string DescribeDims(llvm::ArrayRef<ir::Size> shape, const char* varying) {
  auto texts = llvm::map_range(shape, [&](const ir::Size& dim) {
    return dim.IsVarying() ? varying : dim.ToString();
  });
  return "[" + llvm::join(llvm::to_vector(texts), ", ") + "]";
}

}  // namespace

std::string Describe(llvm::ArrayRef<ir::Size> shape) {
  return DescribeDims(shape, "?");
}

std::string Describe(DType dtype) { return DTypeName(dtype); }

std::string Describe(DType dtype, llvm::ArrayRef<ir::Size> shape) {
  return Describe(dtype) + DescribeDims(shape, "ragged");
}

std::string Describe(mlir::Value value) { return Describe(Traced(value)); }

std::string Describe(const Traced& value) {
  return value ? Describe(value.dtype(), value.shape()) : "empty";
}

ir::Shape Traced::shape() const {
  ir::Shape dims;
  for (const RaggedAxis& axis : ragged) {
    llvm::append_range(dims, axis.outer);
    dims.push_back(ir::Size::Varying());
  }
  llvm::append_range(dims, ir::ShapeOf(values).drop_front(is_ragged()));
  return dims;
}

int Traced::AxisOf(int level) const {
  int axis = level;
  for (int i = 0; i <= level; ++i) axis += ragged[i].outer.size();
  return axis;
}

mlir::Value LengthsOfSplits(ir::Emitter& emit, mlir::Value splits) {
  const ir::Size rows = ir::ShapeOf(splits)[0] - 1;
  mlir::Value ends = emit.Slice(splits, 0, 1, rows);
  return emit.Sub(ends, emit.Slice(splits, 0, 0, rows));
}

mlir::Value SplitsOfLengths(ir::Emitter& emit, mlir::Value lengths) {
  return emit.Cumsum(emit.Unslice(lengths, 0, 1, ir::ShapeOf(lengths)[0] + 1),
                     0, /*exclusive=*/false, /*reverse=*/false);
}

Traced MakeRagged(ir::Emitter& emit, const Traced& x,
                  llvm::ArrayRef<bool> ragged) {
  Traced result;
  ir::Shape uniform;
  ir::Size total = 1;
  const RaggedAxis* existing = x.ragged.begin();
  for (auto [dim, is_ragged] : llvm::zip_equal(x.shape(), ragged)) {
    if (!is_ragged) {
      uniform.push_back(dim);
      continue;
    }
    const ir::Size rows = total * ir::Product(uniform);
    const ir::Shape splits_shape = {rows + 1};
    mlir::Value splits;
    if (dim.IsVarying()) {
      splits = emit.Reshape(existing->splits, splits_shape);
      total = (existing++)->total;
    } else {
      mlir::Value length = emit.Broadcast(emit.SizeValue(dim), splits_shape);
      splits = emit.Mul(emit.Iota(splits_shape, 0), length);
      total = rows * dim;
    }
    result.ragged.push_back({std::exchange(uniform, {}), splits, total});
  }
  if (result.is_ragged()) uniform.insert(uniform.begin(), total);
  result.values = emit.Reshape(x.values, uniform);
  return result;
}

}  // namespace lithe::internal
