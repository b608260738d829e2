// RUN: lithe-opt %s --lithe-simplify | FileCheck %s

!bool = !lithe.tensor<[], i1>
!int = !lithe.tensor<[], i64>
!vec = !lithe.tensor<[n], f32>
!mat = !lithe.tensor<[n, 4], f32>
!splits = !lithe.tensor<[r + 1], i64>
!wide = !lithe.tensor<[4, n], f32>
!tokens = !lithe.tensor<[n], i64>
!rows = !lithe.tensor<[r], i64>

// CHECK-LABEL: func @chains_cancel
// CHECK-NEXT:    return %arg0
func.func @chains_cancel(%x: !mat) -> !mat {
  %a = lithe.transpose %x [1, 0] : (!mat) -> !wide
  %b = lithe.reshape %a : (!wide) -> !lithe.tensor<[4*n], f32>
  %c = lithe.reshape %b : (!lithe.tensor<[4*n], f32>) -> !wide
  %d = lithe.transpose %c [1, 0] : (!wide) -> !mat
  %e = lithe.slice %d axis 0 start <n - 1> step -1 : (!mat) -> !mat
  %f = lithe.slice %e axis 0 start <n - 1> step -1 : (!mat) -> !mat
  return %f : !mat
}

// CHECK-LABEL: func @moving_a_unit_axis_is_a_reshape
// CHECK-NEXT:    lithe.reshape %arg0
func.func @moving_a_unit_axis_is_a_reshape(%x: !lithe.tensor<[n, 1], f32>) -> !lithe.tensor<[1, n], f32> {
  %y = lithe.transpose %x [1, 0] : (!lithe.tensor<[n, 1], f32>) -> !lithe.tensor<[1, n], f32>
  return %y : !lithe.tensor<[1, n], f32>
}

// CHECK-LABEL: func @a_slice_finds_its_part_of_a_concat
// CHECK-NEXT:    lithe.slice %arg1 axis 0 start <1> step 2
func.func @a_slice_finds_its_part_of_a_concat(%x: !vec, %y: !lithe.tensor<[4], f32>) -> !lithe.tensor<[2], f32> {
  %both = lithe.concat %x, %y axis 0 : (!vec, !lithe.tensor<[4], f32>) -> !lithe.tensor<[n + 4], f32>
  %z = lithe.slice %both axis 0 start <n + 1> step 2 : (!lithe.tensor<[n + 4], f32>) -> !lithe.tensor<[2], f32>
  return %z : !lithe.tensor<[2], f32>
}

// CHECK-LABEL: func @a_transposed_product_swaps_its_operands
// CHECK-NEXT:    %[[W:.+]] = lithe.transpose %arg1
// CHECK-NEXT:    %[[X:.+]] = lithe.transpose %arg0
// CHECK-NEXT:    %[[Y:.+]] = lithe.matmul %[[W]], %[[X]]
// CHECK-NEXT:    return %[[Y]]
func.func @a_transposed_product_swaps_its_operands(%x: !mat, %w: !lithe.tensor<[4, 4], f32>) -> !wide {
  %y = lithe.matmul %x, %w : (!mat, !lithe.tensor<[4, 4], f32>) -> !mat
  %z = lithe.transpose %y [1, 0] : (!mat) -> !wide
  return %z : !wide
}

// CHECK-LABEL: func @one_packing_is_shared_and_cancels
// CHECK-NEXT:    %[[STEPS:.+]], %{{.+}}, %{{.+}}, %{{.+}}, %[[PLACE:.+]] = lithe.pack_rows
// CHECK-NEXT:    %[[BACK:.+]] = lithe.gather %arg0, %[[PLACE]]
// CHECK-NEXT:    lithe.size <a>
// CHECK-NEXT:    return %arg0, %[[BACK]]
func.func @one_packing_is_shared_and_cancels(%x: !mat, %s: !splits) -> (!mat, !mat, !int) {
  %p:5 = lithe.pack_rows %s
      : (!splits) -> (!lithe.tensor<[a + 1], i64>, !rows, !rows, !tokens, !tokens)
  %flat = lithe.gather %x, %p#4 : (!mat, !tokens) -> !mat
  %q:5 = lithe.pack_rows %s
      : (!splits) -> (!lithe.tensor<[b + 1], i64>, !rows, !rows, !tokens, !tokens)
  %packed = lithe.gather %flat, %q#3 : (!mat, !tokens) -> !mat
  %zero = lithe.fill 0.0 : f32 -> !mat
  %back = lithe.scatter sum %zero, %q#3, %x : (!mat, !tokens, !mat) -> !mat
  %longest = lithe.size <b> : !int
  return %packed, %back, %longest : !mat, !mat, !int
}
