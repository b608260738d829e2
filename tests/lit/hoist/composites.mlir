// RUN: lithe-opt %s --lithe-hoist | FileCheck %s

!steps = !lithe.tensor<[t, 6, 4], f32>
!step = !lithe.tensor<[1, 6, 4], f32>
!w = !lithe.tensor<[3, 4, 4], f32>

// CHECK-LABEL: func @windows_over_the_sequence_leave_the_loop
// CHECK:         %[[POOLED:.+]] = lithe.pool max %arg0 {{.*}} -> !lithe.tensor<[t, 6, 4], f32>
// CHECK:         lithe.conv %[[POOLED]], %arg2 {{.*}} -> !lithe.tensor<[t, 6, 4], f32>
// CHECK:         lithe.scan
// CHECK-NOT:       lithe.pool
// CHECK:           lithe.conv
// CHECK-NOT:       lithe.conv
func.func @windows_over_the_sequence_leave_the_loop(%xs: !steps, %h0: !step, %w: !w) -> !step {
  %last = lithe.scan trips <t> state(%h0) sequences(%xs) splits() <[]> {
  ^bb0(%h: !step, %x: !step):
    %p = lithe.pool max %x {window = array<i64: 2>, strides = array<i64: 1>, dilations = array<i64: 1>,
                            padding = array<i64: 1, 0>} : (!step) -> !step
    %a = lithe.conv %p, %w {window = array<i64: 3>, strides = array<i64: 1>, dilations = array<i64: 1>,
                            padding = array<i64: 1, 1>, groups = 1} : (!step, !w) -> !step
    %b = lithe.conv %h, %w {window = array<i64: 3>, strides = array<i64: 1>, dilations = array<i64: 1>,
                            padding = array<i64: 1, 1>, groups = 1} : (!step, !w) -> !step
    %next = lithe.binary add %a, %b : !step
    lithe.yield %next : !step
  } : (!step, !steps) -> !step
  return %last : !step
}
