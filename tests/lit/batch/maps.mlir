// RUN: lithe-opt %s --lithe-batch | FileCheck %s

!splits = !lithe.tensor<[b + 1], i64>
!flat = !lithe.tensor<[n, 3], f32>
!row = !lithe.tensor<[s, 3], f32>
!m = !lithe.tensor<[3, 3], f32>

// CHECK-LABEL: func @tokens_meet_a_weight_once
// CHECK-SAME:    %[[XS:[^:]+]]: !lithe.tensor<[n, 3], f32>, %[[M:[^:]+]]:
// CHECK-NEXT:    %[[E:.+]] = lithe.unary exp %[[M]]
// CHECK-NEXT:    %[[YS:.+]] = lithe.matmul %[[XS]], %[[E]]
// CHECK-NEXT:    return %[[YS]]
func.func @tokens_meet_a_weight_once(%xs: !flat, %m: !m, %splits: !splits)
    -> !flat {
  %ys = lithe.scan trips <b> state() sequences(%xs) splits(%splits) <[s]> {
  ^bb0(%x: !row):
    %e = lithe.unary exp %m : !m
    %y = lithe.matmul %x, %e : (!row, !m) -> !row
    lithe.yield %y : !row
  } {map} : (!flat, !splits) -> !flat
  return %ys : !flat
}

// CHECK-LABEL: func @an_op_with_no_batched_form_loops_alone
// CHECK:         lithe.unary exp
// CHECK-NEXT:    lithe.scan
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:      lithe.cumsum
// CHECK-NEXT:      lithe.yield
// CHECK-NEXT:    } :
// CHECK-NEXT:    lithe.unary tanh
func.func @an_op_with_no_batched_form_loops_alone(%xs: !flat, %splits: !splits)
    -> !flat {
  %ys = lithe.scan trips <b> state() sequences(%xs) splits(%splits) <[s]> {
  ^bb0(%x: !row):
    %e = lithe.unary exp %x : !row
    %c = lithe.cumsum %e axis 0 : !row
    %y = lithe.unary tanh %c : !row
    lithe.yield %y : !row
  } {map} : (!flat, !splits) -> !flat
  return %ys : !flat
}

// CHECK-LABEL: func @a_scan_that_is_not_marked_stays
// CHECK:         lithe.scan
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:      lithe.unary exp
func.func @a_scan_that_is_not_marked_stays(%xs: !flat, %splits: !splits)
    -> !flat {
  %ys = lithe.scan trips <b> state() sequences(%xs) splits(%splits) <[s]> {
  ^bb0(%x: !row):
    %y = lithe.unary exp %x : !row
    lithe.yield %y : !row
  } : (!flat, !splits) -> !flat
  return %ys : !flat
}
