// RUN: lithe-opt %s --lithe-split-reductions | FileCheck %s

!x = !lithe.tensor<[b, t, 40], f32>

// CHECK-LABEL: func @the_last_axis_is_reduced_by_rows
// CHECK:         lithe.reduce sum %{{.+}} axes [1] : (!lithe.tensor<[b*t, 40], f32>)
// CHECK-NOT:     reduce
func.func @the_last_axis_is_reduced_by_rows(%x: !x) -> !lithe.tensor<[b, t, 1], f32> {
  %y = lithe.reduce sum %x axes [2] : (!x) -> !lithe.tensor<[b, t, 1], f32>
  return %y : !lithe.tensor<[b, t, 1], f32>
}

// CHECK-LABEL: func @a_short_middle_axis_is_one_block_for_each_row
// CHECK:         kernel.block_reduce max %{{.+}} block <9> : {{.*}} -> !lithe.tensor<[b, 40], f32>
// CHECK-NOT:     reduce
func.func @a_short_middle_axis_is_one_block_for_each_row(%x: !lithe.tensor<[b, 9, 40], f32>)
    -> !lithe.tensor<[b, 1, 40], f32> {
  %y = lithe.reduce max %x axes [1] : (!lithe.tensor<[b, 9, 40], f32>) -> !lithe.tensor<[b, 1, 40], f32>
  return %y : !lithe.tensor<[b, 1, 40], f32>
}

// CHECK-LABEL: func @a_long_one_has_blocks_within_each_row
// CHECK:         %[[PARTS:.+]] = kernel.block_reduce max %{{.+}} block <{{.+}}> span <t>
// CHECK:         kernel.block_reduce max %[[PARTS]] {{.*}} -> !lithe.tensor<[b, 40], f32>
func.func @a_long_one_has_blocks_within_each_row(%x: !x) -> !lithe.tensor<[b, 1, 40], f32> {
  %y = lithe.reduce max %x axes [1] : (!x) -> !lithe.tensor<[b, 1, 40], f32>
  return %y : !lithe.tensor<[b, 1, 40], f32>
}

!sums = !lithe.tensor<[1, 1, 40], f32>

// CHECK-LABEL: func @sums_of_one_value_share_a_pass
// CHECK:         %[[PARTS:.+]] = kernel.block_reduce sum %{{[^ ]+}}, %{{[^ ]+}} block
// CHECK:         kernel.block_reduce sum %[[PARTS]] {{.*}} -> !lithe.tensor<[1, 80], f32>
// CHECK-NOT:     reduce
func.func @sums_of_one_value_share_a_pass(%x: !x) -> (!sums, !sums) {
  %first = lithe.reduce sum %x axes [0, 1] : (!x) -> !sums
  %xx = lithe.binary mul %x, %x : !x
  %second = lithe.reduce sum %xx axes [0, 1] : (!x) -> !sums
  return %first, %second : !sums, !sums
}

// CHECK-LABEL: func @unless_one_needs_the_other
// CHECK-COUNT-4: kernel.block_reduce sum %{{[^ ,]+}} block
func.func @unless_one_needs_the_other(%x: !x) -> !sums {
  %first = lithe.reduce sum %x axes [0, 1] : (!x) -> !sums
  %all = lithe.broadcast %first : (!sums) -> !x
  %rest = lithe.binary sub %x, %all : !x
  %second = lithe.reduce sum %rest axes [0, 1] : (!x) -> !sums
  return %second : !sums
}

!runs = !lithe.tensor<[b, 100, 8, 2], f32>
!each = !lithe.tensor<[b, 1, 8, 1], f32>

// CHECK-LABEL: func @short_rows_come_last
// CHECK:         kernel.block_reduce sum {{.*}} -> !lithe.tensor<[b, 16], f32>
// CHECK:         lithe.reduce sum {{.*}} : (!lithe.tensor<[8*b, 2], f32>)
func.func @short_rows_come_last(%x: !runs) -> !each {
  %y = lithe.reduce sum %x axes [1, 3] : (!runs) -> !each
  return %y : !each
}
