// RUN: lithe-opt %s --lithe-lower-ragged | FileCheck %s

!splits = !lithe.tensor<[b + 1], i64>
!flat = !lithe.tensor<[n], f32>
!rows = !lithe.tensor<[b], f32>
!step = !lithe.tensor<[a], f32>
!shared = !lithe.tensor<[], f32>

// CHECK-LABEL: func @only_row_state_is_reordered
// CHECK-SAME:    %[[XS:[^:]+]]: !lithe.tensor<[n], f32>, %[[H0:[^:]+]]: {{.*}}, %[[S0:[^:]+]]:
// CHECK-NEXT:    %[[STEPS:.+]], %[[ROW_ORDER:.+]], %[[ROW_PLACE:.+]], %[[ORDER:.+]], %[[PLACE:.+]] = lithe.pack_rows
// CHECK-NEXT:    %[[H:.+]] = lithe.gather %[[H0]], %[[ROW_ORDER]]
// CHECK-NEXT:    %[[PACKED:.+]] = lithe.gather %[[XS]], %[[ORDER]]
// CHECK-NEXT:    %[[LOOP:.+]]:3 = lithe.scan trips <steps> state(%[[H]], %[[S0]]) sequences(%[[PACKED]]) splits(%[[STEPS]]) <[a]>
// CHECK:         } {reverse}
// CHECK-NEXT:    %[[LAST:.+]] = lithe.gather %[[LOOP]]#0, %[[ROW_PLACE]]
// CHECK-NEXT:    %[[ALL:.+]] = lithe.gather %[[LOOP]]#2, %[[PLACE]]
// CHECK-NEXT:    return %[[LAST]], %[[LOOP]]#1, %[[ALL]]
func.func @only_row_state_is_reordered(%splits: !splits, %xs: !flat, %h0: !rows,
                                       %s0: !shared) -> (!rows, !shared, !flat) {
  %out:3 = lithe.ragged_scan state(%h0, %s0) sequences(%xs) splits(%splits) <a> {
  ^bb0(%h: !step, %s: !shared, %x: !step):
    %next = lithe.binary add %h, %x : !step
    lithe.yield %next, %s, %next : !step, !shared, !step
  } {reverse} : (!rows, !shared, !flat, !splits) -> (!rows, !shared, !flat)
  return %out#0, %out#1, %out#2 : !rows, !shared, !flat
}

// CHECK-LABEL: func @stacked_scans_share_an_order
// CHECK:         lithe.pack_rows
// CHECK-NOT:     lithe.pack_rows
func.func @stacked_scans_share_an_order(%splits: !splits, %xs: !flat) -> !flat {
  %ys = lithe.ragged_scan state() sequences(%xs) splits(%splits) <a> {
  ^bb0(%x: !step):
    lithe.yield %x : !step
  } : (!flat, !splits) -> !flat
  %zs = lithe.ragged_scan state() sequences(%ys) splits(%splits) <a> {
  ^bb0(%y: !step):
    lithe.yield %y : !step
  } : (!flat, !splits) -> !flat
  return %zs : !flat
}
