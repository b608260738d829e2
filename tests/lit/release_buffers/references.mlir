// RUN: lithe-opt %s --lithe-release-buffers | FileCheck %s

!v = !lithe.tensor<[n], f32>

// CHECK-LABEL: func @a_buffer_is_released_after_its_last_use
// CHECK-NEXT:    %[[A:.+]] = lithe.cumsum %arg0
// CHECK-NEXT:    %[[B:.+]] = lithe.cumsum %[[A]]
// CHECK-NEXT:    kernel.release %[[B]]
// CHECK-NEXT:    kernel.release %[[A]]
// CHECK-NEXT:    return
func.func @a_buffer_is_released_after_its_last_use(%x: !v) {
  %a = lithe.cumsum %x axis 0 : !v
  %b = lithe.cumsum %a axis 0 : !v
  return
}

// CHECK-LABEL: func @a_loop_takes_over_its_state_unless_it_also_reads_it
// CHECK-NEXT:    %[[A:.+]] = lithe.cumsum
// CHECK-NEXT:    %[[B:.+]] = lithe.cumsum
// CHECK-NEXT:    %[[HELD:.+]] = kernel.retain %[[B]]
// CHECK-NEXT:    lithe.scan {{.*}} state(%[[A]], %[[HELD]])
// CHECK-NEXT:    ^bb0(%[[FIRST:[^:]+]]: {{.*}}, %[[SECOND:[^:]+]]:
// CHECK-NEXT:      kernel.release %[[SECOND]]
// CHECK-NEXT:      %[[AGAIN:.+]] = kernel.retain %[[B]]
// CHECK-NEXT:      lithe.yield %[[FIRST]], %[[AGAIN]]
func.func @a_loop_takes_over_its_state_unless_it_also_reads_it(%x: !v) {
  %a = lithe.cumsum %x axis 0 : !v
  %b = lithe.cumsum %x axis 0 {reverse} : !v
  %y:2 = lithe.scan trips <n> state(%a, %b) sequences() splits() <[]> {
  ^bb0(%first: !v, %second: !v):
    lithe.yield %first, %b : !v, !v
  } : (!v, !v) -> (!v, !v)
  return
}
