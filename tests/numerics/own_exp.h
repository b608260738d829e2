// The op of programs/own_ops.c.

#ifndef LITHE_TESTS_NUMERICS_OWN_EXP_H_
#define LITHE_TESTS_NUMERICS_OWN_EXP_H_

#include "lithe/custom_op.h"
#include "lithe/ops.h"

namespace lithe::harness {

inline std::vector<Expr> OwnExp(const Expr& x, const char* name = "ExpInC") {
  return CustomOp(name, {x}, {{x.dtype(), x.shape()}, {kInt64}},
                  {.gradient = [](auto&, auto& outputs, auto& cotangents) {
                    return std::vector{outputs[0] * cotangents[0]};
                  }});
}

}  // namespace lithe::harness

#endif  // LITHE_TESTS_NUMERICS_OWN_EXP_H_
