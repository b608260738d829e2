// RUN: lithe-opt %s --lithe-autodiff | FileCheck %s --check-prefix=WHOLE
// RUN: lithe-opt %s --lithe-autodiff --lithe-lower-composites --lithe-simplify | FileCheck %s

!x = !lithe.tensor<[n, 8], f32>
!row = !lithe.tensor<[1, 8], f32>

// Two sums forward, and two backward for all of the cotangents.
// WHOLE-LABEL: func @a_batch_norm_shares_its_sums
// WHOLE-NEXT:    lithe.norm %
// WHOLE-NEXT:    lithe.norm_grad %
// WHOLE-NEXT:    return
// CHECK-LABEL: func @a_batch_norm_shares_its_sums
// CHECK-COUNT-4: lithe.reduce sum
// CHECK-NOT:     lithe.reduce
func.func @a_batch_norm_shares_its_sums(%x: !x, %a: !row, %b: !row, %g: !x) -> (!x, !x, !row, !row) {
  %y = lithe.norm %x scale %a offset %b axes [0] {epsilon = 0.001, center} : (!x, !row, !row) -> !x
  %d:3 = lithe.gradient of(%y) times(%g) for(%x, %a, %b) [] : (!x, !x, !x, !row, !row) -> (!x, !row, !row)
  return %y, %d#0, %d#1, %d#2 : !x, !x, !row, !row
}

// CHECK-LABEL: func @an_rms_norm_takes_no_mean
// CHECK-NOT:     lithe.binary sub
// CHECK:         lithe.reduce sum
// CHECK-NOT:     lithe.{{reduce|binary sub}}
func.func @an_rms_norm_takes_no_mean(%x: !x) -> !x {
  %y = lithe.norm %x axes [1] {epsilon = 0.001} : (!x) -> !x
  return %y : !x
}
