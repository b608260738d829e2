// RUN: lithe-opt %s --lithe-fuse --lithe-schedule | FileCheck %s

!h = !lithe.tensor<[b, 8], f32>
!row = !lithe.tensor<[1, 8], f32>
!square = !lithe.tensor<[32, 32], f32>
!bias = !lithe.tensor<[1, 32], f32>

// CHECK-LABEL: func @trips_without_state_run_in_parallel
// CHECK:         parallel_cycles = #lithe.size<80*b>
func.func @trips_without_state_run_in_parallel(%x: !h) -> !h {
  %y = lithe.scan trips <b> state() sequences(%x) splits() <[]> {
  ^bb0(%row: !row):
    %out = lithe.unary tanh %row : !row
    lithe.yield %out : !row
  } : (!h) -> !h
  return %y : !h
}

// CHECK-LABEL: func @independent_rows_run_in_blocks
// CHECK:         row_blocks = #lithe.size<b>, trip_cycles = #lithe.size<17*b>
func.func @independent_rows_run_in_blocks(%x: !h) -> !h {
  %y = lithe.scan trips <100> state(%x) sequences() splits() <[]> {
  ^bb0(%h: !h):
    %next = lithe.unary tanh %h : !h
    lithe.yield %next : !h
  } : (!h) -> !h
  return %y : !h
}

// CHECK-LABEL: func @static_rows_get_a_symbol
// CHECK:         lithe.bind_size {{.*}} -> !lithe.tensor<[rows, 0], i1>
// CHECK:         lithe.broadcast {{.*}} (!lithe.tensor<[1, 32], f32>) -> !lithe.tensor<[rows, 32], f32>
// CHECK:         row_blocks = #lithe.size<rows>
// CHECK:         kernel.view {{.*}} -> !lithe.tensor<[32, 32], f32>
func.func @static_rows_get_a_symbol(%x: !square, %b: !bias) -> !square {
  %y = lithe.scan trips <100> state(%x) sequences() splits() <[]> {
  ^bb0(%h: !square):
    %bias = lithe.broadcast %b : (!bias) -> !square
    %next = lithe.binary add %h, %bias : !square
    lithe.yield %next : !square
  } : (!square) -> !square
  return %y : !square
}

// CHECK-LABEL: func @rows_that_meet_stay_together
// CHECK-NOT:     bind_size
// CHECK-NOT:     row_blocks
func.func @rows_that_meet_stay_together(%x: !square) -> !square {
  %y = lithe.scan trips <100> state(%x) sequences() splits() <[]> {
  ^bb0(%h: !square):
    %next = lithe.slice %h axis 0 start <31> step -1 : (!square) -> !square
    lithe.yield %next : !square
  } : (!square) -> !square
  return %y : !square
}
