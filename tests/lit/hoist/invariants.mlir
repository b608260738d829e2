// RUN: lithe-opt %s --lithe-hoist | FileCheck %s

!flag = !lithe.tensor<[], i1>
!m = !lithe.tensor<[2, 2], f32>

// CHECK-LABEL: func @indexing_is_copied_with_its_user
// CHECK-NEXT:    %[[COPY:.+]] = lithe.transpose
// CHECK-NEXT:    %[[E:.+]] = lithe.unary exp %[[COPY]]
// CHECK-NEXT:    lithe.while
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:      %[[T:.+]] = lithe.transpose
// CHECK-NEXT:      %[[SUM:.+]] = lithe.binary add %{{.+}}, %[[E]]
// CHECK-NEXT:      lithe.matmul %[[SUM]], %[[T]]
func.func @indexing_is_copied_with_its_user(%go: !flag, %w: !m) -> !m {
  %out = lithe.while %go state(%w) {
  ^bb0(%h: !m):
    %t = lithe.transpose %w [1, 0] : (!m) -> !m
    %e = lithe.unary exp %t : !m
    %sum = lithe.binary add %h, %e : !m
    %next = lithe.matmul %sum, %t : (!m, !m) -> !m
    lithe.yield %go, %next : !flag, !m
  } : (!flag, !m) -> !m
  return %out : !m
}

// Each of these is valid only if the loop runs.
// CHECK-LABEL: func @unproved_accesses_stay
// CHECK-NEXT:    lithe.while
// CHECK-COUNT-3:   lithe.unary exp
!any = !lithe.tensor<[n, 2], f32>
!ids = !lithe.tensor<[2], i64>
func.func @unproved_accesses_stay(%go: !flag, %w: !m, %x: !any, %ids: !ids)
    -> (!m, !m, !m) {
  %out:3 = lithe.while %go state(%w, %w, %w) {
  ^bb0(%a: !m, %b: !m, %c: !m):
    %rows = lithe.gather %x, %ids : (!any, !ids) -> !m
    %first = lithe.slice %x axis 0 start <0> step 1 : (!any) -> !m
    %same = lithe.reshape %x : (!any) -> !m
    %d = lithe.unary exp %rows : !m
    %e = lithe.unary exp %first : !m
    %f = lithe.unary exp %same : !m
    lithe.yield %go, %d, %e, %f : !flag, !m, !m, !m
  } : (!flag, !m, !m, !m) -> (!m, !m, !m)
  return %out#0, %out#1, %out#2 : !m, !m, !m
}

// CHECK-LABEL: func @changing_size_is_not_invariant
// CHECK-NEXT:    lithe.while
// CHECK:           lithe.unary exp
func.func @changing_size_is_not_invariant(%go: !flag, %x: !any) -> !flag {
  %out = lithe.while %go state(%x) {
  ^bb0(%grown: !lithe.tensor<[k, 2], f32>):
    %ones = lithe.fill 1.0 : f32 -> !lithe.tensor<[k + 1, 2], f32>
    %e = lithe.unary exp %ones : !lithe.tensor<[k + 1, 2], f32>
    lithe.yield %go, %e : !flag, !lithe.tensor<[k + 1, 2], f32>
  } : (!flag, !any) -> !lithe.tensor<[last, 2], f32>
  return %go : !flag
}

// CHECK-LABEL: func @no_gradient_unless_the_loop_runs
// CHECK-SAME:    (%[[GO:[^:]+]]: {{.*}}, %[[W:[^:]+]]:
// CHECK-NEXT:    %[[CONSTANT:.+]] = lithe.stop_gradient %[[W]]
// CHECK:         %[[GUARDED:.+]] = lithe.select %{{.+}}, %[[W]], %[[CONSTANT]]
// CHECK-NEXT:    %[[ROOT:.+]] = lithe.unary sqrt %[[GUARDED]]
// CHECK-NEXT:    lithe.unary log %[[ROOT]]
// CHECK-NEXT:    lithe.while %[[GO]]
func.func @no_gradient_unless_the_loop_runs(%go: !flag, %w: !m) -> !m {
  %out = lithe.while %go state(%w) {
  ^bb0(%h: !m):
    %root = lithe.unary sqrt %w : !m
    %log = lithe.unary log %root : !m
    %next = lithe.binary add %h, %log : !m
    lithe.yield %go, %next : !flag, !m
  } : (!flag, !m) -> !m
  %d = lithe.gradient of(%out) times(%w) for(%w) [] : (!m, !m, !m) -> !m
  return %d : !m
}
