// RUN: lithe-opt %s --lithe-update-in-place --lithe-prepare-fusion --lithe-fuse \
// RUN:   --lithe-plan-buffers --lithe-release-buffers | FileCheck %s

!table = !lithe.tensor<[1000, 8], f32>
!ids = !lithe.tensor<[n], i32>
!rows = !lithe.tensor<[n, 8], f32>
!flag = !lithe.tensor<[], i1>

// CHECK-LABEL: func @a_branch_takes_over_the_loan
// CHECK-NEXT:    %[[OLD:.+]] = kernel.lend 0
// CHECK-NEXT:    %[[NEW:.+]] = lithe.cond
// CHECK-NEXT:      %[[BUFFER:.+]] = kernel.writable %[[OLD]] rows %arg0
// CHECK:           kernel.fused({{.*}}) into(%[[BUFFER]])
// CHECK:         } else {
// CHECK-NEXT:      lithe.yield %[[OLD]]
// CHECK:         kernel.settle 0, %[[NEW]]
func.func @a_branch_takes_over_the_loan(%ids: !ids, %rows: !rows, %flag: !flag) {
  %old = lithe.read_variable 0 : !table
  %new = lithe.cond %flag {
    %sum = lithe.scatter sum %old, %ids, %rows : (!table, !ids, !rows) -> !table
    lithe.yield %sum : !table
  } else {
    lithe.yield %old : !table
  } : (!flag) -> !table
  lithe.assign_variable 0, %new : !table
  return
}

// CHECK-LABEL: func @old_rows_are_read_first_and_written_after_the_commit
// CHECK-NOT:     kernel.lend
// CHECK:         lithe.gather
// CHECK:         kernel.commit
// CHECK-NEXT:    %[[PLACE:.+]] = kernel.variable 0
// CHECK-NEXT:    kernel.fused({{.*}}) into(%[[PLACE]])
func.func @old_rows_are_read_first_and_written_after_the_commit(%ids: !ids) {
  %old = lithe.read_variable 0 : !table
  %rows = lithe.gather %old, %ids : (!table, !ids) -> !rows
  %new = lithe.scatter sum %old, %ids, %rows : (!table, !ids, !rows) -> !table
  lithe.assign_variable 0, %new : !table
  return
}

// CHECK-LABEL: func @an_old_value_that_is_returned_is_not_overwritten
// CHECK-NOT:     kernel.writable
// CHECK:         return
func.func @an_old_value_that_is_returned_is_not_overwritten(%ids: !ids, %rows: !rows) -> !table {
  %old = lithe.read_variable 0 : !table
  %new = lithe.scatter sum %old, %ids, %rows : (!table, !ids, !rows) -> !table
  lithe.assign_variable 0, %new : !table
  return %old : !table
}
