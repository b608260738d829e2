// RUN: lithe-opt %s --lithe-autodiff --mlir-print-debuginfo \
// RUN:   --mlir-print-local-scope | FileCheck %s

!v = !lithe.tensor<[n], f32>

// CHECK-LABEL: func @inactive_values_cost_nothing
// CHECK-SAME:    (%[[X:[^:]+]]: {{.*}}, %[[Y:[^:]+]]: {{.*}}, %[[G:[^:]+]]:
// CHECK-NEXT:    %[[E:.+]] = lithe.unary exp %[[Y]]
// CHECK-NEXT:    lithe.binary mul %[[X]], %[[E]]
// CHECK-NEXT:    %[[DX:.+]] = lithe.binary mul %[[G]], %[[E]]
// CHECK-SAME:      loc("gradient"("model.cc":7:0))
// CHECK-NEXT:    %[[ZERO:.+]] = lithe.fill 0.0
// CHECK-NEXT:    return %[[DX]], %[[ZERO]]
func.func @inactive_values_cost_nothing(%x: !v, %y: !v, %g: !v) -> (!v, !v) {
  %e = lithe.unary exp %y : !v
  %z = lithe.binary mul %x, %e : !v loc("model.cc":7:0)
  %d:2 = lithe.gradient of(%z) times(%g) for(%x, %g) []
      : (!v, !v, !v, !v) -> (!v, !v)
  return %d#0, %d#1 : !v, !v
}

// CHECK-LABEL: func @slices_join_around_a_gap
// CHECK-SAME:    %[[GA:[^:]+]]: !lithe.tensor<[2], f32> {{.*}}, %[[GB:[^:]+]]:
// CHECK:         %[[GAP:.+]] = lithe.fill 0.0{{.*}}<[3], f32>
// CHECK-NEXT:    %[[DX:.+]] = lithe.concat %[[GA]], %[[GAP]], %[[GB]] axis 0
// CHECK-NEXT:    return %[[DX]]
!whole = !lithe.tensor<[7], f32>
!part = !lithe.tensor<[2], f32>
func.func @slices_join_around_a_gap(%x: !whole, %ga: !part, %gb: !part)
    -> !whole {
  %a = lithe.slice %x axis 0 start <0> step 1 : (!whole) -> !part
  %b = lithe.slice %x axis 0 start <5> step 1 : (!whole) -> !part
  %d = lithe.gradient of(%a, %b) times(%ga, %gb) for(%x) []
      : (!part, !part, !part, !part, !whole) -> !whole
  return %d : !whole
}

// CHECK-LABEL: func @gather_by_row_ids_needs_no_scatter
// CHECK:         %[[DX:.+]] = lithe.segment_reduce sum
// CHECK-NEXT:    return %[[DX]]
!splits = !lithe.tensor<[b + 1], i64>
!rows = !lithe.tensor<[b], f32>
!ids = !lithe.tensor<[n], i64>
func.func @gather_by_row_ids_needs_no_scatter(%splits: !splits, %x: !rows,
                                              %g: !v) -> !rows {
  %ids = lithe.row_ids %splits : (!splits) -> !ids
  %y = lithe.gather %x, %ids : (!rows, !ids) -> !v
  %d = lithe.gradient of(%y) times(%g) for(%x) [] : (!v, !v, !rows) -> !rows
  return %d : !rows
}

// CHECK-LABEL: func @lookups_share_one_table_of_zeros
// CHECK:         %[[ZERO:.+]] = lithe.fill 0.0
// CHECK-NEXT:    %[[FIRST:.+]] = lithe.scatter sum %[[ZERO]]
// CHECK-NEXT:    %[[BOTH:.+]] = lithe.scatter sum %[[FIRST]]
// CHECK-NEXT:    return %[[BOTH]]
func.func @lookups_share_one_table_of_zeros(%x: !rows, %i: !ids, %j: !ids,
                                            %g: !v) -> !rows {
  %a = lithe.gather %x, %i : (!rows, !ids) -> !v
  %b = lithe.gather %x, %j : (!rows, !ids) -> !v
  %d = lithe.gradient of(%a, %b) times(%g, %g) for(%x) []
      : (!v, !v, !v, !v, !rows) -> !rows
  return %d : !rows
}
