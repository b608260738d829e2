// RUN: lithe-opt %s --lithe-sort-scatters --lithe-fuse --lithe-schedule | FileCheck %s

!x = !lithe.tensor<[n, 64], f32>
!row = !lithe.tensor<[1, 64], f32>
!table = !lithe.tensor<[v, 64], f32>
!ids = !lithe.tensor<[n], i32>
!column = !lithe.tensor<[n], f32>
!maxima = !lithe.tensor<[v], f32>

// CHECK-LABEL: func @shapes_that_do_not_matter_split_by_elements
// CHECK:         split = "elements", work = #lithe.sizes<[floordiv({{.*}}), 164]>
func.func @shapes_that_do_not_matter_split_by_elements(%x: !x) -> !x {
  %y = lithe.unary neg %x : !x
  return %y : !x
}

// CHECK-LABEL: func @a_map_splits_by_rows
// CHECK:         blocks_per_thread = 4 : i64, split = "rows", work = #lithe.sizes<[n, 68]>
func.func @a_map_splits_by_rows(%x: !x, %b: !row) -> !x {
  %bias = lithe.broadcast %b : (!row) -> !x
  %y = lithe.binary add %x, %bias : !x
  return %y : !x
}

// CHECK-LABEL: func @one_row_splits_by_columns
// CHECK:         split = "columns"
func.func @one_row_splits_by_columns(%x: !column) -> !column {
  %y = lithe.slice %x axis 0 start <n - 1> step -1 : (!column) -> !column
  return %y : !column
}

// CHECK-LABEL: func @a_scatter_in_place_splits_by_updates
// CHECK:         kernel.fused
// CHECK-NOT:     kernel.fused
// CHECK:           lithe.unary exp
// CHECK:         split = "rows", work = #lithe.sizes<[n + v, {{.*}}]>, work_in_place = #lithe.sizes<[n, {{[0-9]+}}]>
func.func @a_scatter_in_place_splits_by_updates(%table: !table, %ids: !ids, %x: !x) -> !table {
  %updates = lithe.unary exp %x : !x
  %y = lithe.scatter sum %table, %ids, %updates : (!table, !ids, !x) -> !table
  return %y : !table
}

// CHECK-LABEL: func @many_unsorted_updates_are_read_by_one_thread
// CHECK:         split = "none"
func.func @many_unsorted_updates_are_read_by_one_thread(%base: !maxima, %ids: !ids, %x: !column) -> !maxima {
  %y = lithe.scatter max %base, %ids, %x : (!maxima, !ids, !column) -> !maxima
  return %y : !maxima
}
