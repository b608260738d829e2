// RUN: lithe-opt %s --lithe-sort-scatters | FileCheck %s

!table = !lithe.tensor<[v, 64], f32>
!rows = !lithe.tensor<[n, 64], f32>
!ids = !lithe.tensor<[n], i32>
!few_rows = !lithe.tensor<[32, 64], f32>
!few_ids = !lithe.tensor<[32], i32>
!sums = !lithe.tensor<[v], f32>
!terms = !lithe.tensor<[n], f32>

// CHECK-LABEL: func @wide_rows_are_sorted
// CHECK:         %[[SORTED:.+]], %[[ORDER:.+]] = kernel.sort_indices %arg1
// CHECK:         %[[UPDATES:.+]] = lithe.gather %arg2, %[[ORDER]]
// CHECK:         lithe.scatter sum %arg0, %[[SORTED]], %[[UPDATES]] {sorted}
func.func @wide_rows_are_sorted(%table: !table, %ids: !ids, %rows: !rows) -> !table {
  %y = lithe.scatter sum %table, %ids, %rows : (!table, !ids, !rows) -> !table
  return %y : !table
}

// CHECK-LABEL: func @few_updates_stay
// CHECK-NOT:     sort_indices
func.func @few_updates_stay(%table: !table, %ids: !few_ids, %rows: !few_rows) -> !table {
  %y = lithe.scatter sum %table, %ids, %rows : (!table, !few_ids, !few_rows) -> !table
  return %y : !table
}

// CHECK-LABEL: func @narrow_sums_choose_by_the_size_of_the_table
// CHECK:         lithe.cond
// CHECK:           lithe.scatter sum {{.*}} -> !lithe.tensor<[v], f64>
// CHECK:         else
// CHECK:           lithe.scatter sum {{.*}} {sorted}
func.func @narrow_sums_choose_by_the_size_of_the_table(%like: !sums, %ids: !ids, %terms: !terms) -> !sums {
  %zeros = lithe.fill 0.0 : f32 -> !sums
  %y = lithe.scatter sum %zeros, %ids, %terms : (!sums, !ids, !terms) -> !sums
  return %y : !sums
}

// CHECK-LABEL: func @each_scatter_gathers_for_itself_in_its_order
// CHECK:         %[[SORTED:.+]], %[[ORDER:.+]] = kernel.sort_indices %arg2
// CHECK:         %[[SOURCES:.+]] = lithe.gather %arg1, %[[ORDER]]
// CHECK:         %[[FIRST:.+]] = lithe.gather %arg0, %[[SOURCES]]
// CHECK:         lithe.scatter sum %arg0, %[[SORTED]], %[[FIRST]] {sorted}
// CHECK-NEXT:    %[[SECOND:.+]] = lithe.gather %arg0, %[[SOURCES]]
// CHECK-NEXT:    %[[NEGATED:.+]] = lithe.unary neg %[[SECOND]]
// CHECK-NEXT:    lithe.scatter max %arg0, %[[SORTED]], %[[NEGATED]] {sorted}
func.func @each_scatter_gathers_for_itself_in_its_order(%table: !table, %from: !ids, %to: !ids) -> (!table, !table) {
  %rows = lithe.gather %table, %from : (!table, !ids) -> !rows
  %negated = lithe.unary neg %rows : !rows
  %sums = lithe.scatter sum %table, %to, %rows : (!table, !ids, !rows) -> !table
  %most = lithe.scatter max %table, %to, %negated : (!table, !ids, !rows) -> !table
  return %sums, %most : !table, !table
}

// CHECK-LABEL: func @a_gather_that_is_stored_anyway_is_not_repeated
// CHECK:         %[[ROWS:.+]] = lithe.gather %arg0, %arg1
// CHECK:         lithe.gather %[[ROWS]]
func.func @a_gather_that_is_stored_anyway_is_not_repeated(%table: !table, %ids: !ids) -> (!table, !rows) {
  %rows = lithe.gather %table, %ids : (!table, !ids) -> !rows
  %sums = lithe.scatter sum %table, %ids, %rows : (!table, !ids, !rows) -> !table
  return %sums, %rows : !table, !rows
}
