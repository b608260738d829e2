// RUN: lithe-opt %s --lithe-autodiff | FileCheck %s --check-prefix=WHOLE
// RUN: lithe-opt %s --lithe-autodiff --lithe-lower-composites --lithe-simplify | FileCheck %s

!x = !lithe.tensor<[b, t, 4], f32>
!w = !lithe.tensor<[3, 4, 8], f32>
!y = !lithe.tensor<[b, t, 8], f32>

// WHOLE-LABEL: func @the_gradient_shares_the_patches
// WHOLE-NEXT:    lithe.conv %
// WHOLE-NEXT:    lithe.conv_grad %
// WHOLE-NEXT:    return
// CHECK-LABEL: func @the_gradient_shares_the_patches
// CHECK:         lithe.concat
// CHECK:         %[[PATCHES:.+]] = lithe.reshape {{.*}} -> !lithe.tensor<[b*t, 12], f32>
// CHECK:         lithe.matmul %[[PATCHES]],
// CHECK-NOT:     lithe.{{concat|matmul}}
// CHECK:         %[[TURNED:.+]] = lithe.transpose %[[PATCHES]]
// CHECK-NEXT:    lithe.matmul %[[TURNED]],
// CHECK-NOT:     lithe.matmul
func.func @the_gradient_shares_the_patches(%x: !x, %w: !w, %g: !y) -> (!y, !w) {
  %y = lithe.conv %x, %w {window = array<i64: 3>, strides = array<i64: 1>, dilations = array<i64: 1>,
                          padding = array<i64: 1, 1>, groups = 1} : (!x, !w) -> !y
  %dw = lithe.gradient of(%y) times(%g) for(%w) [] : (!y, !y, !w) -> !w
  return %y, %dw : !y, !w
}

!half = !lithe.tensor<[3, 2, 8], f32>

// WHOLE-LABEL: func @groups_are_the_batch_of_one_product
// CHECK-LABEL: func @groups_are_the_batch_of_one_product
// CHECK:         lithe.matmul {{.*}} -> !lithe.tensor<[2, b*t, 4], f32>
// CHECK-NOT:     lithe.matmul
func.func @groups_are_the_batch_of_one_product(%x: !x, %w: !half) -> !y {
  %y = lithe.conv %x, %w {window = array<i64: 3>, strides = array<i64: 1>, dilations = array<i64: 1>,
                          padding = array<i64: 2, 0>, groups = 2} : (!x, !half) -> !y
  return %y : !y
}
