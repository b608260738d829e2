// RUN: lithe-opt %s --lithe-raise-attention --lithe-autodiff --lithe-lower-attention --lithe-simplify | FileCheck %s

!q = !lithe.tensor<[q, 2, 8], f32>
!k = !lithe.tensor<[k, 2, 8], f32>

// CHECK-LABEL: func @the_gradient_shares_the_forward_pass
// CHECK-NEXT:    %[[Y:.+]]:2 = kernel.attend
// CHECK-NEXT:    kernel.attend {{.*}}%[[Y]]#0, %[[Y]]#1, {{.*}}backward
// CHECK-NEXT:    return
func.func @the_gradient_shares_the_forward_pass(%q: !q, %k: !k, %v: !k, %g: !q) -> (!q, !q, !k, !k) {
  %y = lithe.attention %q, %k, %v causal end {scale = 0.5, dropout = 0.0} : (!q, !k, !k) -> !q
  %d:3 = lithe.gradient of(%y) times(%g) for(%q, %k, %v) [] : (!q, !q, !q, !k, !k) -> (!q, !k, !k)
  return %y, %d#0, %d#1, %d#2 : !q, !q, !k, !k
}

!cache = !lithe.tensor<[2, k, 8], f32>
!groups = !lithe.tensor<[2, 3, k, 8], f32>
!heads = !lithe.tensor<[q, 6, 8], f32>
!repeated = !lithe.tensor<[k, 6, 8], f32>

// CHECK-LABEL: func @repeated_and_transposed_heads_are_read_in_place
// CHECK-SAME:    (%[[Q:[^:]+]]: {{[^%]*}}%[[K:[^:]+]]:
// CHECK-NEXT:    kernel.attend %[[Q]], %[[K]], %[[K]]
// CHECK-NEXT:    return
func.func @repeated_and_transposed_heads_are_read_in_place(%q: !heads, %k: !cache) -> !heads {
  %one = lithe.reshape %k : (!cache) -> !lithe.tensor<[2, 1, k, 8], f32>
  %three = lithe.broadcast %one : (!lithe.tensor<[2, 1, k, 8], f32>) -> !groups
  %six = lithe.reshape %three : (!groups) -> !lithe.tensor<[6, k, 8], f32>
  %keys = lithe.transpose %six [1, 0, 2] : (!lithe.tensor<[6, k, 8], f32>) -> !repeated
  %y = lithe.attention %q, %keys, %keys causal none {scale = 0.5, dropout = 0.0} : (!heads, !repeated, !repeated) -> !heads
  return %y : !heads
}
