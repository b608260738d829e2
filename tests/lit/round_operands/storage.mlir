// RUN: lithe-opt %s --lithe-lower-products --lithe-round-operands | FileCheck %s

!x = !lithe.tensor<[n, 8], f32>
!xt = !lithe.tensor<[8, n], f32>
!w = !lithe.tensor<[8, 8], f32>

// CHECK-LABEL: func @what_is_in_memory_is_left_to_the_runtime
// CHECK-NEXT:    kernel.product %arg0 {{.*}}, %arg1 {{.*}} {rounds}
func.func @what_is_in_memory_is_left_to_the_runtime(%x: !x, %w: !w) -> !x {
  %y = lithe.matmul %x, %w {rounds} : (!x, !w) -> !x
  return %y : !x
}

// CHECK-LABEL: func @the_backward_pass_reads_bf16
// CHECK:         %[[H:.+]] = lithe.unary tanh
// CHECK-NEXT:    %[[NARROW:.+]] = lithe.cast %[[H]] {{.*}} bf16>
// CHECK-NEXT:    %[[WIDE:.+]] = lithe.cast %[[NARROW]]
// CHECK:         kernel.product %[[WIDE]] {{.*}} {lhs_is_rounded, rounds}
// CHECK:         kernel.product %[[NARROW]] {{.*}} {lhs_is_rounded, rounds}
func.func @the_backward_pass_reads_bf16(%x: !x, %w: !w, %g: !x) -> (!x, !w) {
  %h = lithe.unary tanh %x : !x
  %y = lithe.matmul %h, %w {rounds} : (!x, !w) -> !x
  %t = lithe.transpose %h [1, 0] : (!x) -> !xt
  %dw = lithe.matmul %t, %g {rounds} : (!xt, !x) -> !w loc("gradient")
  return %y, %dw : !x, !w
}
