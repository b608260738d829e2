// RUN: lithe-opt %s --lithe-autodiff | FileCheck %s --check-prefix=WHOLE
// RUN: lithe-opt %s --lithe-autodiff --lithe-lower-composites --lithe-simplify --lithe-lower-products \
// RUN:   | lithe-opt | FileCheck %s

!x = !lithe.tensor<[b, t, 4], f32>
!w = !lithe.tensor<[3, 4, 8], f32>
!y = !lithe.tensor<[b, t, 8], f32>

// WHOLE-LABEL: func @only_the_gradient_that_is_used_is_computed
// WHOLE-NEXT:    lithe.conv %
// WHOLE-NEXT:    lithe.conv_grad %
// WHOLE-NEXT:    return
// CHECK-LABEL: func @only_the_gradient_that_is_used_is_computed
// CHECK-NEXT:    kernel.product {{.*}} dims <[b*t, 8, 12]> by "conv"
// CHECK-NEXT:    kernel.product {{.*}} by "conv_kernel_grad"
// CHECK-NEXT:    return
func.func @only_the_gradient_that_is_used_is_computed(%x: !x, %w: !w, %g: !y) -> (!y, !w) {
  %y = lithe.conv %x, %w {window = array<i64: 3>, strides = array<i64: 1>, dilations = array<i64: 1>,
                          padding = array<i64: 1, 1>, groups = 1} : (!x, !w) -> !y
  %dw = lithe.gradient of(%y) times(%g) for(%w) [] : (!y, !y, !w) -> !w
  return %y, %dw : !y, !w
}

!stored = !lithe.tensor<[8, 4, 3], f32>

// WHOLE-LABEL: func @transposes_of_the_kernel_are_strides
// CHECK-LABEL: func @transposes_of_the_kernel_are_strides
// CHECK-SAME:    %[[STORED:[^:]+]]: !lithe.tensor<[8, 4, 3], f32>
// CHECK:         %[[DW:.+]] = kernel.product {{.*}} to <[0, 1, 3, 12]> {{.*}} by "conv_kernel_grad"
// CHECK-NEXT:    %[[DX:.+]] = kernel.product {{.*}} %[[STORED]] <[0, 1, 3, 12]> {{.*}} by "conv_input_grad"
// CHECK-NEXT:    return %[[DX]], %[[DW]]
func.func @transposes_of_the_kernel_are_strides(%x: !x, %stored: !stored, %g: !y) -> (!x, !stored) {
  %w = lithe.transpose %stored [2, 1, 0] : (!stored) -> !w
  %y = lithe.conv %x, %w {window = array<i64: 3>, strides = array<i64: 1>, dilations = array<i64: 1>,
                          padding = array<i64: 2, 0>, groups = 1} : (!x, !w) -> !y
  %dx, %dw = lithe.gradient of(%y) times(%g) for(%x, %stored) [] : (!y, !y, !x, !stored) -> (!x, !stored)
  return %dx, %dw : !x, !stored
}

!point = !lithe.tensor<[1, 4, 8], f32>

// WHOLE-LABEL: func @a_window_of_one_is_a_plain_product
// CHECK-LABEL: func @a_window_of_one_is_a_plain_product
// CHECK:         kernel.product {{.*}} dims <[b*t, 8, 4]> :
func.func @a_window_of_one_is_a_plain_product(%x: !x, %w: !point) -> !y {
  %y = lithe.conv %x, %w {window = array<i64: 1>, strides = array<i64: 1>, dilations = array<i64: 1>,
                          padding = array<i64: 0, 0>, groups = 1} : (!x, !point) -> !y
  return %y : !y
}

!flat = !lithe.tensor<[8, 4, 1], f32>

// WHOLE-LABEL: func @its_gradient_is_not_transposed_either
// CHECK-LABEL: func @its_gradient_is_not_transposed_either
// CHECK:         %[[DW:.+]] = kernel.product {{.*}} dims <[8, 4, b*t]> :
// CHECK-NEXT:    %[[STORED:.+]] = lithe.reshape %[[DW]]
// CHECK-NEXT:    return %[[STORED]]
func.func @its_gradient_is_not_transposed_either(%x: !x, %stored: !flat, %g: !y) -> !flat {
  %w = lithe.transpose %stored [2, 1, 0] : (!flat) -> !point
  %y = lithe.conv %x, %w {window = array<i64: 1>, strides = array<i64: 1>, dilations = array<i64: 1>,
                          padding = array<i64: 0, 0>, groups = 1} : (!x, !point) -> !y
  %dw = lithe.gradient of(%y) times(%g) for(%stored) [] : (!y, !y, !flat) -> !flat
  return %dw : !flat
}
