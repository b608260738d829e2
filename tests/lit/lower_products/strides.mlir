// RUN: lithe-opt %s --lithe-lower-products | FileCheck %s

!x = !lithe.tensor<[n, 8], f32>
!xt = !lithe.tensor<[8, n], f32>
!w = !lithe.tensor<[8, 8], f32>

// CHECK-LABEL: func @a_transposed_operand_is_strides
// CHECK-SAME:    (%[[X:[^:]+]]:
// CHECK:         kernel.product %[[X]] <[0, 1, 8]>, %[[X]] <[0, 8, 1]> to <[0, 8, 1]> dims <[8, 8, n]>
func.func @a_transposed_operand_is_strides(%x: !x) -> !w {
  %t = lithe.transpose %x [1, 0] : (!x) -> !xt
  %y = lithe.matmul %t, %x : (!xt, !x) -> !w
  return %y : !w
}

// CHECK-LABEL: func @a_slice_is_an_offset
// CHECK:         kernel.product %arg0 <[8, 24, 1]>
func.func @a_slice_is_an_offset(%x: !lithe.tensor<[n, 24], f32>, %w: !w) -> !x {
  %s = lithe.slice %x axis 1 start <8> step 1 : (!lithe.tensor<[n, 24], f32>) -> !x
  %y = lithe.matmul %s, %w : (!x, !w) -> !x
  return %y : !x
}

// CHECK-LABEL: func @a_transposed_result_swaps_the_operands
// CHECK:         %[[Y:.+]] = kernel.product %arg1 <[0, 1, 8]>, %arg0 <[0, 1, 8]> to <[0, n, 1]> dims <[8, n, 8]>
// CHECK-NEXT:    return %[[Y]]
func.func @a_transposed_result_swaps_the_operands(%x: !x, %w: !w) -> !xt {
  %y = lithe.matmul %x, %w : (!x, !w) -> !x
  %t = lithe.transpose %y [1, 0] : (!x) -> !xt
  return %t : !xt
}

// CHECK-LABEL: func @an_invariant_weight_is_packed_once
// CHECK:         %[[PACKED:.+]] = kernel.pack %arg1
// CHECK-NEXT:    lithe.scan
// CHECK:           kernel.product {{.*}}, %[[PACKED]] {{.*}} {packed}
func.func @an_invariant_weight_is_packed_once(%x: !x, %w: !w) -> !x {
  %y = lithe.scan trips <n> state(%x) sequences() splits() <[]> {
  ^bb0(%h: !x):
    %next = lithe.matmul %h, %w : (!x, !w) -> !x
    lithe.yield %next : !x
  } : (!x) -> !x
  return %y : !x
}
