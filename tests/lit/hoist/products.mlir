// RUN: lithe-opt %s --lithe-hoist | FileCheck %s

!xs = !lithe.tensor<[t, b, 3], f32>
!step = !lithe.tensor<[1, b, 3], f32>
!x = !lithe.tensor<[b, 3], f32>
!h = !lithe.tensor<[b, 2], f32>
!w = !lithe.tensor<[3, 2], f32>
!bias = !lithe.tensor<[1, 2], f32>

// CHECK-LABEL: func @product_and_bias_leave_through_a_reshape
// CHECK-NEXT:    %[[ROWS:.+]] = lithe.reshape {{.*}} -> !lithe.tensor<[b*t, 3], f32>
// CHECK-NEXT:    %[[SQUASHED:.+]] = lithe.unary tanh %[[ROWS]]
// CHECK-NEXT:    %[[PRODUCT:.+]] = lithe.matmul %[[SQUASHED]]
// CHECK-NEXT:    %[[BIAS:.+]] = lithe.broadcast
// CHECK-NEXT:    %[[SUM:.+]] = lithe.binary add %[[PRODUCT]], %[[BIAS]]
// CHECK-NEXT:    lithe.scan {{.*}} sequences(%[[SUM]])
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:      lithe.binary mul
// CHECK-NEXT:      lithe.yield
func.func @product_and_bias_leave_through_a_reshape(%xs: !xs, %h0: !h, %w: !w,
                                                    %bias: !bias) -> !h {
  %last = lithe.scan trips <t> state(%h0) sequences(%xs) splits() <[]> {
  ^bb0(%h: !h, %step: !step):
    %x = lithe.reshape %step : (!step) -> !x
    %squashed = lithe.unary tanh %x : !x
    %xw = lithe.matmul %squashed, %w : (!x, !w) -> !h
    %wide = lithe.broadcast %bias : (!bias) -> !h
    %z = lithe.binary add %xw, %wide : !h
    %next = lithe.binary mul %h, %z : !h
    lithe.yield %next : !h
  } : (!h, !xs) -> !h
  return %last : !h
}

// CHECK-LABEL: func @joined_input_and_state_are_split
// CHECK:         %[[TOP:.+]] = lithe.slice {{.*}} axis 0 start <0>
// CHECK-NEXT:    lithe.matmul %{{.+}}, %[[TOP]]
// CHECK-NEXT:    lithe.scan
// CHECK-NEXT:    ^bb0(%[[H:[^:]+]]:
// CHECK-NEXT:      %[[BOTTOM:.+]] = lithe.slice {{.*}} axis 0 start <3>
// CHECK-NEXT:      lithe.matmul %[[H]], %[[BOTTOM]]
// CHECK-NEXT:      lithe.binary add
!joined = !lithe.tensor<[b, 5], f32>
!tall = !lithe.tensor<[5, 2], f32>
func.func @joined_input_and_state_are_split(%xs: !xs, %h0: !h, %w: !tall) -> !h {
  %last = lithe.scan trips <t> state(%h0) sequences(%xs) splits() <[]> {
  ^bb0(%h: !h, %step: !step):
    %x = lithe.reshape %step : (!step) -> !x
    %both = lithe.concat %x, %h axis 1 : (!x, !h) -> !joined
    %next = lithe.matmul %both, %w : (!joined, !tall) -> !h
    lithe.yield %next : !h
  } : (!h, !xs) -> !h
  return %last : !h
}

// CHECK-LABEL: func @mixing_rows_keeps_the_product_inside
// CHECK-NEXT:    lithe.scan
// CHECK:           lithe.matmul
func.func @mixing_rows_keeps_the_product_inside(%xs: !xs, %h0: !h, %w: !w) -> !h {
  %last = lithe.scan trips <t> state(%h0) sequences(%xs) splits() <[]> {
  ^bb0(%h: !h, %step: !step):
    %x = lithe.reshape %step : (!step) -> !x
    %mixed = lithe.cumsum %x axis 0 : !x
    %xw = lithe.matmul %mixed, %w : (!x, !w) -> !h
    %next = lithe.binary mul %h, %xw : !h
    lithe.yield %next : !h
  } : (!h, !xs) -> !h
  return %last : !h
}

!u = !lithe.tensor<[2, 2], f32>

// CHECK-LABEL: func @products_of_one_value_become_one
// CHECK:         %[[BOTH:.+]] = lithe.concat
// CHECK-NEXT:    lithe.scan
// CHECK-NEXT:    ^bb0(%[[H:[^:]+]]:
// CHECK-NEXT:      %[[WIDE:.+]] = lithe.matmul %[[H]], %[[BOTH]]
// CHECK-NEXT:      %[[HU:.+]] = lithe.slice %[[WIDE]] axis 1 start <0>
// CHECK-NEXT:      %[[HV:.+]] = lithe.slice %[[WIDE]] axis 1 start <2>
// CHECK-NEXT:      lithe.binary sub %[[HU]], %[[HV]]
func.func @products_of_one_value_become_one(%xs: !xs, %h0: !h, %u: !u, %v: !u) -> !h {
  %last = lithe.scan trips <t> state(%h0) sequences() splits() <[]> {
  ^bb0(%h: !h):
    %hu = lithe.matmul %h, %u : (!h, !u) -> !h
    %hv = lithe.matmul %h, %v : (!h, !u) -> !h
    %next = lithe.binary sub %hu, %hv : !h
    lithe.yield %next : !h
  } : (!h) -> !h
  return %last : !h
}
