// RUN: lithe-opt %s --lithe-prepare-fusion | FileCheck %s

!a = !lithe.tensor<[a], f32>
!b = !lithe.tensor<[b], f32>

// CHECK-LABEL: func @a_size_check_guards_by_position
// CHECK-NEXT:    kernel.require <a> eq <b> "sizes differ"
// CHECK-NEXT:    %[[Y:.+]] = lithe.reshape %arg1
// CHECK-NEXT:    lithe.binary add %arg0, %[[Y]]
func.func @a_size_check_guards_by_position(%x: !a, %y: !b) -> !a {
  %same = lithe.check_sizes <a> eq <b> guards %y "sizes differ" <[]> : (!b) -> !a
  %z = lithe.binary add %x, %same : !a
  return %z : !a
}

// CHECK-LABEL: func @a_contiguous_slice_is_a_view
// CHECK-NEXT:    %[[VIEW:.+]] = kernel.view %arg0 at <3>
// CHECK-NEXT:    return %[[VIEW]]
func.func @a_contiguous_slice_is_a_view(%x: !lithe.tensor<[n + 1, 3], f32>) -> !lithe.tensor<[n, 3], f32> {
  %y = lithe.slice %x axis 0 start <1> step 1 : (!lithe.tensor<[n + 1, 3], f32>) -> !lithe.tensor<[n, 3], f32>
  return %y : !lithe.tensor<[n, 3], f32>
}

// CHECK-LABEL: func @fusable_ops_move_up_together
// CHECK-NEXT:    lithe.unary exp
// CHECK-NEXT:    lithe.unary log
// CHECK-NEXT:    lithe.cumsum
func.func @fusable_ops_move_up_together(%x: !a) -> (!a, !a) {
  %e = lithe.unary exp %x : !a
  %c = lithe.cumsum %e axis 0 : !a
  %l = lithe.unary log %e : !a
  return %c, %l : !a, !a
}

// CHECK-LABEL: func @a_fill_follows_its_user_into_a_loop
// CHECK-NEXT:    lithe.scan
// CHECK:           lithe.fill
// CHECK-NEXT:      lithe.binary add
func.func @a_fill_follows_its_user_into_a_loop(%x: !a) -> !a {
  %one = lithe.fill 1.0 : f32 -> !a
  %y = lithe.scan trips <a> state(%x) sequences() splits() <[]> {
  ^bb0(%h: !a):
    %next = lithe.binary add %h, %one : !a
    lithe.yield %next : !a
  } : (!a) -> !a
  return %y : !a
}
