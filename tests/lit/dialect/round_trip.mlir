// RUN: lithe-opt %s | lithe-opt | FileCheck %s
// RUN: lithe-opt %s --mlir-print-op-generic | lithe-opt | FileCheck %s

!bool = !lithe.tensor<[], i1>
!int = !lithe.tensor<[], i64>
!vec = !lithe.tensor<[n], f32>
!mat = !lithe.tensor<[n, 4], f32>
!splits = !lithe.tensor<[r + 1], i64>
!list = !lithe.array<!lithe.tensor<[?], f32>>

// CHECK-LABEL: func @sizes_have_one_normal_form
// CHECK-SAME:    [2*n + 1, floordiv(n + 1, 2), max(n - 1, 0), n, 3]
func.func @sizes_have_one_normal_form(%x: !vec,
    %y: !lithe.tensor<[1 + n + n, floordiv(1 + n, 2), max(n - 1, 0), max(n, 0), n + 3 - n], i1>) {
  return
}

// CHECK-LABEL: func @tensor_ops
func.func @tensor_ops(%x: !mat, %i: !lithe.tensor<[n], i32>, %key: !int) {
  // CHECK: lithe.constant dense<[1, 2]> : tensor<2xi32> -> !lithe.tensor<[2], i32>
  %c = lithe.constant dense<[1, 2]> : tensor<2xi32> -> !lithe.tensor<[2], i32>
  // CHECK: lithe.binary max %arg0, %arg0 : !lithe.tensor<[n, 4], f32>
  %max = lithe.binary max %x, %x : !mat
  // CHECK: lithe.slice %arg0 axis 0 start <n - 1> step -1
  %back = lithe.slice %x axis 0 start <n - 1> step -1 : (!mat) -> !mat
  // CHECK: lithe.scatter sum %arg0, %arg1, %arg0
  %added = lithe.scatter sum %x, %i, %x : (!mat, !lithe.tensor<[n], i32>, !mat) -> !mat
  // CHECK: lithe.reduce prod %arg0 axes [0, 1]
  %all = lithe.reduce prod %x axes [0, 1] : (!mat) -> !lithe.tensor<[1, 1], f32>
  // CHECK: lithe.cumsum %arg0 axis 1 {exclusive, reverse}
  %sums = lithe.cumsum %x axis 1 {exclusive, reverse} : !mat
  // CHECK: lithe.bind_size %arg2 : (!lithe.tensor<[], i64>) -> !lithe.tensor<[k, 0], i1>
  %k = lithe.bind_size %key : (!int) -> !lithe.tensor<[k, 0], i1>
  // The counts are equal at run time only.
  // CHECK: lithe.reshape %arg0 : (!lithe.tensor<[n, 4], f32>) -> !lithe.tensor<[k], f32>
  %flat = lithe.reshape %x : (!mat) -> !lithe.tensor<[k], f32>
  return
}

// CHECK-LABEL: func @state_that_grows
// CHECK:         lithe.while %arg0 state(%arg1)
// CHECK-NEXT:    ^bb0(%{{.+}}: !lithe.tensor<[k], f32>)
func.func @state_that_grows(%go: !bool, %x: !vec) -> !lithe.tensor<[k], f32> {
  %y = lithe.while %go state(%x) {
  ^bb0(%s: !lithe.tensor<[k], f32>):
    %longer = lithe.concat %s, %x axis 0 : (!lithe.tensor<[k], f32>, !vec) -> !lithe.tensor<[k + n], f32>
    lithe.yield %go, %longer : !bool, !lithe.tensor<[k + n], f32>
  } : (!bool, !vec) -> !lithe.tensor<[k], f32>
  return %y : !lithe.tensor<[k], f32>
}

// CHECK-LABEL: func @map_over_rows
// CHECK:         lithe.scan trips <r> state() sequences(%arg0) splits(%arg1) <[k]>
func.func @map_over_rows(%x: !vec, %splits: !splits) -> !lithe.tensor<[r], f32> {
  %y = lithe.scan trips <r> state() sequences(%x) splits(%splits) <[k]> {
  ^bb0(%row: !lithe.tensor<[k], f32>):
    %sum = lithe.reduce sum %row axes [0] : (!lithe.tensor<[k], f32>) -> !lithe.tensor<[1], f32>
    lithe.yield %sum : !lithe.tensor<[1], f32>
  } : (!vec, !splits) -> !lithe.tensor<[r], f32>
  return %y : !lithe.tensor<[r], f32>
}

// CHECK-LABEL: func @arrays_relax_to_varying_dims
// CHECK:         lithe.array_read %{{.+}}, %arg1 {where = "Read"}
// CHECK-SAME:    (!lithe.array<!lithe.tensor<[?], f32>>, !lithe.tensor<[], i64>)
func.func @arrays_relax_to_varying_dims(%x: !vec, %i: !int) -> !lithe.tensor<[k], f32> {
  %a = lithe.array_create %i : (!int) -> !lithe.array<!lithe.tensor<[3], f32>>
  %b = lithe.array_write %a, %i, %x : (!lithe.array<!lithe.tensor<[3], f32>>, !int, !vec) -> !list
  %y = lithe.array_read %b, %i {where = "Read"} : (!list, !int) -> !lithe.tensor<[k], f32>
  return %y : !lithe.tensor<[k], f32>
}
