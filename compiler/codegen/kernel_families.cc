#include "compiler/codegen/kernel_families.h"

namespace lithe::codegen {
namespace {

using ir::Size;
using mlir::Attribute;
using mlir::Operation;

constexpr size_t kMostSpecialized = 8;

// The attribute of `op` that could as well be an argument.
std::optional<mlir::NamedAttribute> ConstantOf(Operation& op) {
  for (mlir::NamedAttribute named : op.getAttrDictionary()) {
    auto size = mlir::dyn_cast<ir::SizeAttr>(named.getValue());
    // A symbol is never negative.
    if (mlir::isa<ir::FillOp>(op) || (size && op.hasTrait<ir::Indexing>() &&
                                      size.getValue().LowerBound() >= 0)) {
      return named;
    }
  }
  return std::nullopt;
}

// The constant in the terms of the kernel's caller.
Size ArgumentFor(Attribute constant, const ir::Shape& sizes) {
  if (auto number = mlir::dyn_cast<mlir::FloatAttr>(constant)) {
    return number.getValue().bitcastToAPInt().getSExtValue();
  }
  if (auto number = mlir::dyn_cast<mlir::IntegerAttr>(constant)) {
    return number.getValue().getSExtValue();
  }
  return mlir::cast<ir::SizeAttr>(constant).getValue().Substitute(
      [&](llvm::StringRef name) {
        return std::optional(sizes[SizeIndex(name)]);
      });
}

void MakeArgument(Operation& op, CanonicalKernel& kernel) {
  const mlir::NamedAttribute constant = *ConstantOf(op);
  const auto symbol = ir::SizeAttr::get(
      op.getContext(), Size::Symbol(SizeName(kernel.sizes.size())));
  kernel.sizes.push_back(ArgumentFor(constant.getValue(), kernel.sizes));
  if (auto fill = mlir::dyn_cast<ir::FillOp>(op)) {
    fill.setValueAttr(
        mlir::Builder(fill).getZeroAttr(fill.getValue().getType()));
    op.setAttr(kFillBits, symbol);
  } else {
    op.setAttr(constant.getName(), symbol);
  }
}

}  // namespace

void KernelFamilies::Generalize(CanonicalKernel& kernel) {
  mlir::Block& body = kernel.op->getBody().front();
  Family& family = families_[KeyOf(kernel, [](Operation& op) -> Attribute {
    mlir::NamedAttrList others(op.getAttrDictionary());
    if (auto constant = ConstantOf(op)) others.erase(constant->getName());
    return others.getDictionary(op.getContext());
  })];
  for (auto [index, op] : llvm::enumerate(body)) {
    const auto named = ConstantOf(op);
    const Attribute constant = named ? named->getValue() : nullptr;
    if (family.members.empty()) {
      family.constants.push_back(constant);
      family.varies.push_back(false);
    }
    if (constant != family.constants[index]) family.varies[index] = true;
  }
  if (family.members.size() < kMostSpecialized)
    family.members.insert(kernel.key);
  if (family.members.contains(kernel.key)) return;
  for (auto [op, varies] : llvm::zip_equal(body, family.varies)) {
    if (varies) MakeArgument(op, kernel);
  }
  kernel.key = KeyOf(kernel);
}

}  // namespace lithe::codegen
