// RUN: lithe-opt %s --lithe-compact-scatters | FileCheck %s

!table = !lithe.tensor<[30000, 50], f32>
!ids = !lithe.tensor<[n], i32>
!rows = !lithe.tensor<[n, 50], f32>

// CHECK-LABEL: func @a_table_that_elementwise_ops_read_is_a_gather
// CHECK:         %[[SUMS:.+]] = lithe.scatter sum {{.*}} -> !lithe.tensor<[distinct + 1, 50], f32>
// CHECK:         %[[FIRST:.+]] = lithe.scatter min {{.*}} -> !lithe.tensor<[30000], i64>
// CHECK:         %[[TABLE:.+]] = lithe.gather %[[SUMS]], %[[FIRST]]
// CHECK:         lithe.binary mul %arg0, %[[TABLE]]
func.func @a_table_that_elementwise_ops_read_is_a_gather(%w: !table, %ids: !ids, %rows: !rows) -> !table {
  %zeros = lithe.fill 0.0 : f32 -> !table
  %g = lithe.scatter sum %zeros, %ids, %rows : (!table, !ids, !rows) -> !table
  %next = lithe.binary mul %w, %g : !table
  return %next : !table
}

// CHECK-LABEL: func @a_table_that_is_needed_whole_stays
// CHECK-NOT:     lithe.gather
func.func @a_table_that_is_needed_whole_stays(%ids: !ids, %rows: !rows) -> !table {
  %zeros = lithe.fill 0.0 : f32 -> !table
  %g = lithe.scatter sum %zeros, %ids, %rows : (!table, !ids, !rows) -> !table
  return %g : !table
}

// CHECK-LABEL: func @a_scaled_table_updates_its_rows_if_the_rest_is_zero
// CHECK:         kernel.distinct_rows %arg1
// CHECK-NOT:     30000
// CHECK:         %[[CHANGED:.+]]:2 = lithe.cond
// CHECK-NOT:       30000
// CHECK:         } else {
// CHECK:           lithe.iota
// CHECK:         lithe.binary mul {{.*}}, %[[CHANGED]]#1
// CHECK:         lithe.scatter sum %arg0, %[[CHANGED]]#0, {{.*}} {distinct}
func.func @a_scaled_table_updates_its_rows_if_the_rest_is_zero(%w: !table, %ids: !ids, %rows: !rows) -> !table {
  %zeros = lithe.fill 0.0 : f32 -> !table
  %rate = lithe.fill 0.1 : f32 -> !table
  %g = lithe.scatter sum %zeros, %ids, %rows : (!table, !ids, !rows) -> !table
  %step = lithe.binary mul %rate, %g : !table
  %next = lithe.binary sub %w, %step : !table
  return %next : !table
}
