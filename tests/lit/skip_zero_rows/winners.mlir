// RUN: lithe-opt %s --lithe-skip-zero-rows --lithe-simplify | FileCheck %s

!x = !lithe.tensor<[n, 8], f32>
!xt = !lithe.tensor<[8, n], f32>
!w = !lithe.tensor<[8, 8], f32>
!pooled = !lithe.tensor<[b, 8], f32>
!splits = !lithe.tensor<[b + 1], i64>
!ids = !lithe.tensor<[n], i64>
!mask = !lithe.tensor<[n, 8], i1>

// CHECK-LABEL: func @products_see_only_the_rows_that_won
// CHECK:         lithe.bind_size {{.*}} -> !lithe.tensor<[live_rows, 0], i1>
// CHECK:         lithe.matmul {{.*}} : (!lithe.tensor<[8, live_rows], f32>, !lithe.tensor<[live_rows, 8], f32>)
// CHECK:         %[[ROWS:.+]] = lithe.matmul {{.*}} -> !lithe.tensor<[live_rows, 8], f32>
// CHECK:         lithe.scatter sum {{.*}}, %[[ROWS]]
func.func @products_see_only_the_rows_that_won(%x: !x, %y: !x, %w: !w, %splits: !splits, %g: !x) -> (!w, !x) {
  %max = lithe.segment_reduce max %y, %splits : (!x, !splits) -> !pooled
  %ids = lithe.row_ids %splits : (!splits) -> !ids
  %each = lithe.gather %max, %ids : (!pooled, !ids) -> !x
  %won = lithe.compare eq %y, %each : (!x, !x) -> !mask
  %zeros = lithe.fill 0.0 : f32 -> !x
  %dy = lithe.select %won, %g, %zeros : (!mask, !x, !x) -> !x
  %xt = lithe.transpose %x [1, 0] : (!x) -> !xt
  %dw = lithe.matmul %xt, %dy : (!xt, !x) -> !w
  %dx = lithe.matmul %dy, %w : (!x, !w) -> !x
  return %dw, %dx : !w, !x
}

// CHECK-LABEL: func @other_masks_are_left_alone
// CHECK-NOT:     live_rows
func.func @other_masks_are_left_alone(%mask: !mask, %w: !w, %g: !x) -> !x {
  %zeros = lithe.fill 0.0 : f32 -> !x
  %dy = lithe.select %mask, %g, %zeros : (!mask, !x, !x) -> !x
  %dx = lithe.matmul %dy, %w : (!x, !w) -> !x
  return %dx : !x
}
