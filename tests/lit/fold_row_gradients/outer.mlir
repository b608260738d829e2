// RUN: lithe-opt %s --split-input-file --lithe-fold-row-gradients | FileCheck %s

// CHECK-LABEL: func @a_sum_of_outer_products_is_one_product
// CHECK-NOT:     [n, 32, 32]
// CHECK:         lithe.matmul {{.*}}[32, n]{{.*}}[n, 32]
// CHECK-NOT:     [n, 32, 32]
func.func @a_sum_of_outer_products_is_one_product(
    %x: !lithe.tensor<[n, 32], f32>) -> !lithe.tensor<[1, 32, 32], f32> {
  %all = lithe.scan trips <n> state() sequences(%x) splits() <[]> {
  ^bb0(%row: !lithe.tensor<[1, 32], f32>):
    %column = lithe.reshape %row
        : (!lithe.tensor<[1, 32], f32>) -> !lithe.tensor<[32, 1], f32>
    %outer = lithe.matmul %column, %row
        : (!lithe.tensor<[32, 1], f32>, !lithe.tensor<[1, 32], f32>)
        -> !lithe.tensor<[32, 32], f32>
    %block = lithe.reshape %outer
        : (!lithe.tensor<[32, 32], f32>) -> !lithe.tensor<[1, 32, 32], f32>
    lithe.yield %block : !lithe.tensor<[1, 32, 32], f32>
  } {map} : (!lithe.tensor<[n, 32], f32>) -> !lithe.tensor<[n, 32, 32], f32>
  %sum = lithe.reduce sum %all axes [0]
      : (!lithe.tensor<[n, 32, 32], f32>) -> !lithe.tensor<[1, 32, 32], f32>
  return %sum : !lithe.tensor<[1, 32, 32], f32>
}
