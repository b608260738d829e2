// RUN: lithe-opt %s --lithe-lower-products --lithe-prepare-fusion --lithe-fuse | FileCheck %s

!x = !lithe.tensor<[n, 8], f32>
!half = !lithe.tensor<[n, 4], f32>
!column = !lithe.tensor<[n, 1], f32>
!row = !lithe.tensor<[1, 8], f32>
!w = !lithe.tensor<[8, 8], f32>

// CHECK-LABEL: func @a_softmax_is_one_kernel
// CHECK-NEXT:    kernel.fused(%arg0) rows <n> widths <[8]> [true]
// CHECK-NOT:     kernel.fused
func.func @a_softmax_is_one_kernel(%x: !x) -> !x {
  %max = lithe.reduce max %x axes [1] : (!x) -> !column
  %maxes = lithe.broadcast %max : (!column) -> !x
  %shifted = lithe.binary sub %x, %maxes : !x
  %e = lithe.unary exp %shifted : !x
  %sum = lithe.reduce sum %e axes [1] : (!x) -> !column
  %sums = lithe.broadcast %sum : (!column) -> !x
  %y = lithe.binary div %e, %sums : !x
  return %y : !x
}

// CHECK-LABEL: func @bias_and_activation_follow_the_product
// CHECK-NEXT:    kernel.fused
// CHECK-DAG:       kernel.product
// CHECK-DAG:       lithe.unary tanh
// CHECK-NOT:     kernel.fused
func.func @bias_and_activation_follow_the_product(%x: !x, %w: !w, %b: !row) -> !x {
  %p = lithe.matmul %x, %w : (!x, !w) -> !x
  %bias = lithe.broadcast %b : (!row) -> !x
  %z = lithe.binary add %p, %bias : !x
  %y = lithe.unary tanh %z : !x
  return %y : !x
}

// CHECK-LABEL: func @costly_work_is_not_repeated_under_a_broadcast
// CHECK-NEXT:    %[[E:.+]] = kernel.fused(%arg1) rows <1>
// CHECK:           lithe.unary exp
// CHECK:         kernel.fused(%[[E]], %arg0) rows <n> widths <[8]> [false, true]
func.func @costly_work_is_not_repeated_under_a_broadcast(%x: !x, %b: !row) -> !x {
  %e = lithe.unary exp %b : !row
  %scale = lithe.broadcast %e : (!row) -> !x
  %y = lithe.binary mul %x, %scale : !x
  return %y : !x
}

// CHECK-LABEL: func @results_that_share_work_share_a_kernel
// CHECK-NEXT:    kernel.fused(%arg0) rows <n> widths <[8, 4]>
// CHECK-NOT:     kernel.fused
func.func @results_that_share_work_share_a_kernel(%x: !half) -> (!x, !half) {
  %t = lithe.unary tanh %x : !half
  %s = lithe.unary sin %t : !half
  %joined = lithe.concat %s, %t axis 1 : (!half, !half) -> !x
  %c = lithe.unary cos %t : !half
  return %joined, %c : !x, !half
}

// The sum reads %z, which the last kernel reaches only through the exponential.
// CHECK-LABEL: func @a_side_result_joins_the_kernel_of_its_input
// CHECK-NEXT:    kernel.fused(%arg0) rows <n> widths <[1, 8]>
// CHECK-NOT:     kernel.fused
func.func @a_side_result_joins_the_kernel_of_its_input(%x: !x) -> (!column, !x) {
  %z = lithe.unary sin %x : !x
  %e = lithe.unary exp %z : !x
  %sum = lithe.reduce sum %z axes [1] : (!x) -> !column
  %y = lithe.unary neg %e : !x
  return %sum, %y : !column, !x
}
