// RUN: lithe-opt %s --lithe-sink | FileCheck %s

!splits = !lithe.tensor<[b + 1], i64>
!flat = !lithe.tensor<[n, 3], f32>
!row = !lithe.tensor<[s, 3], f32>
!turned = !lithe.tensor<[3, s], f32>
!m = !lithe.tensor<[3, 3], f32>
!bias = !lithe.tensor<[1, 3], f32>

// CHECK-LABEL: func @sums_reuse_sequences_and_outputs
// CHECK-SAME:    %[[XS:[^:]+]]: !lithe.tensor<[n, 3], f32>, %[[M:[^:]+]]:
// CHECK:         %[[YS:[0-9]+]] = lithe.scan trips <b> state()
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:      lithe.unary exp
// CHECK-NEXT:      lithe.yield
// CHECK:         %[[T:.+]] = lithe.transpose %[[XS]]
// CHECK-NEXT:    %[[PRODUCT:.+]] = lithe.matmul %[[T]], %[[YS]]
// CHECK-NEXT:    %[[TOTAL:.+]] = lithe.binary add %[[M]], %[[PRODUCT]]
// CHECK-NEXT:    %[[COLUMNS:.+]] = lithe.reduce sum %[[YS]] axes [0]
// CHECK-NEXT:    return %[[TOTAL]], %[[COLUMNS]], %[[YS]]
func.func @sums_reuse_sequences_and_outputs(%splits: !splits, %xs: !flat, %m0: !m)
    -> (!m, !bias, !flat) {
  %zero = lithe.fill 0.0 : f32 -> !bias
  %out:3 = lithe.scan trips <b> state(%m0, %zero) sequences(%xs)
      splits(%splits) <[s]> {
  ^bb0(%m: !m, %bias: !bias, %x: !row):
    %y = lithe.unary exp %x : !row
    %t = lithe.transpose %x [1, 0] : (!row) -> !turned
    %product = lithe.matmul %t, %y : (!turned, !row) -> !m
    %next_m = lithe.binary add %m, %product : !m
    %columns = lithe.reduce sum %y axes [0] : (!row) -> !bias
    %next_bias = lithe.binary add %bias, %columns : !bias
    lithe.yield %next_m, %next_bias, %y : !m, !bias, !row
  } : (!m, !bias, !flat, !splits) -> (!m, !bias, !flat)
  return %out#0, %out#1, %out#2 : !m, !bias, !flat
}

// CHECK-LABEL: func @sum_sinks_through_linear_ops
// CHECK:         %[[YS:[0-9]+]] = lithe.scan trips <b> state()
// CHECK:         %[[COLUMNS:.+]] = lithe.reduce sum %[[YS]]
// CHECK-NEXT:    lithe.unslice %[[COLUMNS]]
func.func @sum_sinks_through_linear_ops(%splits: !splits, %xs: !flat, %m0: !m)
    -> !m {
  %out = lithe.scan trips <b> state(%m0) sequences(%xs) splits(%splits) <[s]> {
  ^bb0(%m: !m, %x: !row):
    %y = lithe.unary exp %x : !row
    %columns = lithe.reduce sum %y axes [0] : (!row) -> !bias
    %placed = lithe.unslice %columns axis 0 start <1> step 1 : (!bias) -> !m
    %next = lithe.binary add %m, %placed : !m
    lithe.yield %next : !m
  } : (!m, !flat, !splits) -> !m
  return %out : !m
}

// CHECK-LABEL: func @running_sum_that_is_used_stays
// CHECK-NEXT:    lithe.scan trips <b> state(%
// CHECK:           lithe.reduce
// CHECK:           lithe.yield
!sums = !lithe.tensor<[b, 3], f32>
func.func @running_sum_that_is_used_stays(%splits: !splits, %xs: !flat,
                                          %first: !bias) -> !sums {
  %out:2 = lithe.scan trips <b> state(%first) sequences(%xs)
      splits(%splits) <[s]> {
  ^bb0(%sum: !bias, %x: !row):
    %columns = lithe.reduce sum %x axes [0] : (!row) -> !bias
    %next = lithe.binary add %sum, %columns : !bias
    lithe.yield %next, %next : !bias, !bias
  } : (!bias, !flat, !splits) -> (!bias, !sums)
  return %out#1 : !sums
}
