// RUN: lithe-opt %s --lithe-prepare-fusion --lithe-fuse | FileCheck %s

!x = !lithe.tensor<[b, t, 8, 2], f32>
!groups = !lithe.tensor<[b, 1, 8, 1], f32>

// CHECK-LABEL: func @statistics_of_groups_become_whole_rows
// CHECK:         %[[ROWS:.+]] = kernel.fused(%arg1) rows <8*b> widths <[2]>
// CHECK:         kernel.fused({{.*}}%[[ROWS]]{{.*}}) rows <b*t> widths <[16]>
// CHECK-NOT:     kernel.fused
func.func @statistics_of_groups_become_whole_rows(%x: !x, %mean: !groups) -> !x {
  %all = lithe.broadcast %mean : (!groups) -> !x
  %y = lithe.binary sub %x, %all : !x
  return %y : !x
}

!each = !lithe.tensor<[b, t, 8, 1], f32>

// CHECK-LABEL: func @a_number_for_each_short_row_keeps_them_short
// CHECK:         kernel.fused({{.*}}) rows <8*b*t> widths <[2]>
// CHECK-NOT:     kernel.fused
func.func @a_number_for_each_short_row_keeps_them_short(%x: !x, %mean: !each) -> !x {
  %all = lithe.broadcast %mean : (!each) -> !x
  %y = lithe.binary sub %x, %all : !x
  return %y : !x
}
