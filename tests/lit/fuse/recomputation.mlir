// RUN: lithe-opt %s --lithe-lower-products --lithe-prepare-fusion --lithe-fuse | FileCheck %s

!x = !lithe.tensor<[n, 8], f32>
!row = !lithe.tensor<[1, 8], f32>
!w = !lithe.tensor<[8, 8], f32>
!wide = !lithe.tensor<[n, 8], f64>
!wide_w = !lithe.tensor<[8, 8], f64>

// CHECK-LABEL: func @a_late_reader_repeats_cheap_work
// CHECK:         kernel.fused(%arg1, %arg0) rows <n> widths <[8]>
// CHECK:           lithe.unary sigmoid
// CHECK:         kernel.fused
// CHECK-DAG:       lithe.binary sub
// CHECK-DAG:       lithe.unary sigmoid
// CHECK-DAG:       kernel.product
// CHECK-NOT:     kernel.fused
func.func @a_late_reader_repeats_cheap_work(%x: !x, %mean: !row, %w: !w) -> !x {
  %means = lithe.broadcast %mean : (!row) -> !x
  %d = lithe.binary sub %x, %means : !x
  %s = lithe.unary sigmoid %d : !x
  %y = lithe.binary mul %d, %s : !x
  %g = lithe.matmul %y, %w : (!x, !w) -> !x
  %gs = lithe.binary mul %g, %s : !x
  %z = lithe.binary mul %gs, %d : !x
  return %z : !x
}

// CHECK-LABEL: func @costly_work_is_stored
// CHECK:         lithe.unary tanh
// CHECK-NOT:     lithe.unary tanh
func.func @costly_work_is_stored(%x: !wide, %w: !wide_w) -> !wide {
  %t = lithe.unary tanh %x : !wide
  %y = lithe.binary mul %t, %x : !wide
  %g = lithe.matmul %y, %w : (!wide, !wide_w) -> !wide
  %z = lithe.binary mul %g, %t : !wide
  return %z : !wide
}

// CHECK-LABEL: func @one_value_is_loaded_in_place_of_two
// CHECK:         lithe.binary add
// CHECK-NOT:     lithe.binary add
func.func @one_value_is_loaded_in_place_of_two(%a: !x, %b: !x, %w: !w) -> !x {
  %y = lithe.binary add %a, %b : !x
  %g = lithe.matmul %y, %w : (!x, !w) -> !x
  %z = lithe.binary mul %g, %y : !x
  return %z : !x
}

// CHECK-LABEL: func @a_slope_takes_the_place_of_its_product
// CHECK:         kernel.fused(%arg0, %arg1) rows <n> widths <[8, 8, 8]>
// CHECK:           lithe.unary erf
// CHECK:           lithe.unary exp
// CHECK:         kernel.fused
// CHECK-NOT:       lithe.unary
func.func @a_slope_takes_the_place_of_its_product(%x: !x, %w: !w) -> !x {
  %p = lithe.matmul %x, %w : (!x, !w) -> !x
  %gate = lithe.unary erf %p : !x
  %y = lithe.binary mul %p, %gate : !x
  %g = lithe.matmul %y, %w : (!x, !w) -> !x
  %bell = lithe.unary exp %p : !x
  %slope = lithe.binary add %bell, %gate : !x
  %z = lithe.binary mul %g, %slope : !x
  return %z : !x
}

// The slice cannot repeat the sum, so nothing keeps the product beside it.
// CHECK-LABEL: func @what_one_reader_must_load_is_not_repeated
// CHECK:         lithe.binary add
// CHECK-NOT:     lithe.binary add
func.func @what_one_reader_must_load_is_not_repeated(%x: !x, %w: !w, %bias: !row) -> !x {
  %p = lithe.matmul %x, %w : (!x, !w) -> !x
  %biases = lithe.broadcast %bias : (!row) -> !x
  %y = lithe.binary add %p, %biases : !x
  %first = lithe.slice %y axis 0 start <0> step 1 : (!x) -> !lithe.tensor<[min(n, 1), 8], f32>
  %origin = lithe.unslice %first axis 0 start <0> step 1 : (!lithe.tensor<[min(n, 1), 8], f32>) -> !row
  %shift = lithe.matmul %origin, %w : (!row, !w) -> !row
  %shifts = lithe.broadcast %shift : (!row) -> !x
  %z = lithe.binary sub %y, %shifts : !x
  return %z : !x
}
