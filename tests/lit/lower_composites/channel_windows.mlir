// RUN: lithe-opt %s --lithe-autodiff --lithe-lower-composites --lithe-simplify | FileCheck %s

!x = !lithe.tensor<[b, t, 4], f32>
!w = !lithe.tensor<[3, 1, 4], f32>

// CHECK-LABEL: func @a_depthwise_convolution_is_three_calls
// CHECK-NEXT:    kernel.product {{.*}} by "depthwise_conv"
// CHECK-NEXT:    kernel.product {{.*}} by "depthwise_input_grad"
// CHECK-NEXT:    kernel.channel_windows "depthwise_kernel_grad"
// CHECK-NEXT:    return
func.func @a_depthwise_convolution_is_three_calls(%x: !x, %w: !w, %g: !x) -> (!x, !x, !w) {
  %y = lithe.conv %x, %w {window = array<i64: 3>, strides = array<i64: 1>, dilations = array<i64: 1>,
                          padding = array<i64: 1, 1>, groups = 4} : (!x, !w) -> !x
  %d:2 = lithe.gradient of(%y) times(%g) for(%x, %w) [] : (!x, !x, !x, !w) -> (!x, !w)
  return %y, %d#0, %d#1 : !x, !x, !w
}

!pooled = !lithe.tensor<[b, floordiv(t, 2), 4], f32>

// CHECK-LABEL: func @the_gradient_shares_the_choices
// CHECK-NEXT:    %[[BOTH:.+]]:2 = kernel.channel_windows "max_pool_choices"
// CHECK-NEXT:    kernel.product %arg1 {{.*}}, %[[BOTH]]#1 {{.*}} by "max_pool_grad"
// CHECK-NEXT:    return
func.func @the_gradient_shares_the_choices(%x: !x, %g: !pooled) -> (!pooled, !x) {
  %y = lithe.pool max %x {window = array<i64: 2>, strides = array<i64: 2>, dilations = array<i64: 1>,
                          padding = array<i64: 0, 0>} : (!x) -> !pooled
  %dx = lithe.gradient of(%y) times(%g) for(%x) [] : (!pooled, !pooled, !x) -> !x
  return %y, %dx : !pooled, !x
}

!flat = !lithe.tensor<[total, 4], f32>
!splits = !lithe.tensor<[rows + 1], i64>

// CHECK-LABEL: func @with_no_gradient_there_are_no_choices
// CHECK-NEXT:    kernel.channel_windows "max_pool"(%arg0, %arg1, %arg1)
// CHECK-NEXT:    return
func.func @with_no_gradient_there_are_no_choices(%x: !flat, %s: !splits) -> !flat {
  %y = lithe.pool max %x, %s, %s {window = array<i64: 2>, strides = array<i64: 1>, dilations = array<i64: 1>,
                                  padding = array<i64: 1, 0>} : (!flat, !splits, !splits) -> !flat
  return %y : !flat
}
