// RUN: lithe-opt %s --lithe-split-reductions | FileCheck %s

!x = !lithe.tensor<[b, t, 40], f32>

// CHECK-LABEL: func @the_last_axis_is_reduced_by_rows
// CHECK:         lithe.reduce sum %{{.+}} axes [1] : (!lithe.tensor<[b*t, 40], f32>)
// CHECK-NOT:     reduce
func.func @the_last_axis_is_reduced_by_rows(%x: !x) -> !lithe.tensor<[b, t, 1], f32> {
  %y = lithe.reduce sum %x axes [2] : (!x) -> !lithe.tensor<[b, t, 1], f32>
  return %y : !lithe.tensor<[b, t, 1], f32>
}

// CHECK-LABEL: func @a_middle_axis_is_one_block_for_each_row
// CHECK:         kernel.block_reduce max %{{.+}} block <t> : {{.*}} -> !lithe.tensor<[b, 40], f32>
// CHECK-NOT:     reduce
func.func @a_middle_axis_is_one_block_for_each_row(%x: !x) -> !lithe.tensor<[b, 1, 40], f32> {
  %y = lithe.reduce max %x axes [1] : (!x) -> !lithe.tensor<[b, 1, 40], f32>
  return %y : !lithe.tensor<[b, 1, 40], f32>
}

// CHECK-LABEL: func @columns_go_through_partial_sums
// CHECK:         %[[PARTS:.+]] = kernel.block_reduce sum %{{.+}} block <64>
// CHECK:         kernel.block_reduce sum %[[PARTS]] block <floordiv(b*t + 63, 64)>
func.func @columns_go_through_partial_sums(%x: !x) -> !lithe.tensor<[1, 1, 40], f32> {
  %y = lithe.reduce sum %x axes [0, 1] : (!x) -> !lithe.tensor<[1, 1, 40], f32>
  return %y : !lithe.tensor<[1, 1, 40], f32>
}
