// RUN: lithe-opt %s --lithe-widen-loop-sums | FileCheck %s

!row = !lithe.tensor<[1, 8], f32>
!rows = !lithe.tensor<[n, 8], f32>

// CHECK-LABEL: func @only_state_that_accumulates_is_widened
// CHECK:         ^bb0(%{{.+}}: !lithe.tensor<[1, 8], f64>, %{{.+}}: !lithe.tensor<[1, 8], f32>, %{{.+}}:
// CHECK:         lithe.cast {{.*}} (!lithe.tensor<[1, 8], f64>) -> !lithe.tensor<[1, 8], f32>
func.func @only_state_that_accumulates_is_widened(%zeros: !row, %xs: !rows) -> (!row, !row) {
  %y:2 = lithe.scan trips <n> state(%zeros, %zeros) sequences(%xs) splits() <[]> {
  ^bb0(%sum: !row, %h: !row, %x: !row):
    %next_sum = lithe.binary add %sum, %h : !row
    %next_h = lithe.binary add %h, %x : !row
    lithe.yield %next_sum, %next_h : !row, !row
  } : (!row, !row, !rows) -> (!row, !row) loc("gradient")
  return %y#0, %y#1 : !row, !row
}

// CHECK-LABEL: func @the_users_loop_stays
// CHECK-NOT:     f64
func.func @the_users_loop_stays(%zeros: !row, %xs: !rows) -> !row {
  %y = lithe.scan trips <n> state(%zeros) sequences(%xs) splits() <[]> {
  ^bb0(%sum: !row, %x: !row):
    %next = lithe.binary add %sum, %x : !row
    lithe.yield %next : !row
  } : (!row, !rows) -> !row
  return %y : !row
}
