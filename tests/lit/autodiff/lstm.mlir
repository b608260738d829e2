// RUN: lithe-opt %s --lithe-lower-ragged --lithe-hoist --lithe-autodiff \
// RUN:   --lithe-simplify --lithe-hoist --lithe-sink --lithe-simplify \
// RUN:   | FileCheck %s

!splits = !lithe.tensor<[b + 1], i64>
!xs = !lithe.tensor<[n, 3], f32>
!hs = !lithe.tensor<[n, 2], f32>
!state = !lithe.tensor<[b, 2], f32>
!w = !lithe.tensor<[3, 8], f32>
!r = !lithe.tensor<[2, 8], f32>
!bias = !lithe.tensor<[1, 8], f32>
!x = !lithe.tensor<[a, 3], f32>
!h = !lithe.tensor<[a, 2], f32>
!z = !lithe.tensor<[a, 8], f32>

// One product is left in each loop. The forward one saves h, c and z.
// CHECK-LABEL: func @ragged_lstm
// CHECK:         lithe.matmul
// CHECK:         %[[FORWARD:.+]]:6 = lithe.scan
// CHECK:           lithe.matmul
// CHECK-NOT:       lithe.matmul
// CHECK:           lithe.yield
// CHECK:         %[[BACKWARD:.+]]:3 = lithe.scan
// CHECK-SAME:        sequences(%[[FORWARD]]#4, %{{[0-9]+}}, %[[FORWARD]]#5)
// CHECK-NOT:       lithe.{{matmul|reduce|unslice}}
// CHECK:           lithe.concat
// CHECK-NOT:       lithe.{{concat|reduce|unslice}}
// CHECK:           lithe.matmul
// CHECK-NOT:       lithe.{{matmul|reduce|unslice}}
// CHECK:           lithe.yield
// CHECK-COUNT-3: lithe.matmul {{.*}}%[[BACKWARD]]#2
func.func @ragged_lstm(%splits: !splits, %xs: !xs, %w: !w, %r: !r, %bias: !bias,
                       %g: !hs) -> (!hs, !xs, !w, !r, !bias) {
  %zero = lithe.fill 0.0 : f32 -> !state
  %out:3 = lithe.ragged_scan state(%zero, %zero) sequences(%xs)
      splits(%splits) <a> {
  ^bb0(%h: !h, %c: !h, %x: !x):
    %xw = lithe.matmul %x, %w : (!x, !w) -> !z
    %wide = lithe.broadcast %bias : (!bias) -> !z
    %xwb = lithe.binary add %xw, %wide : !z
    %hr = lithe.matmul %h, %r : (!h, !r) -> !z
    %z = lithe.binary add %xwb, %hr : !z
    %zi = lithe.slice %z axis 1 start <0> step 1 : (!z) -> !h
    %zf = lithe.slice %z axis 1 start <2> step 1 : (!z) -> !h
    %zg = lithe.slice %z axis 1 start <4> step 1 : (!z) -> !h
    %zo = lithe.slice %z axis 1 start <6> step 1 : (!z) -> !h
    %i = lithe.unary sigmoid %zi : !h
    %f = lithe.unary sigmoid %zf : !h
    %new = lithe.unary tanh %zg : !h
    %o = lithe.unary sigmoid %zo : !h
    %kept = lithe.binary mul %f, %c : !h
    %added = lithe.binary mul %i, %new : !h
    %next_c = lithe.binary add %kept, %added : !h
    %squashed = lithe.unary tanh %next_c : !h
    %next_h = lithe.binary mul %o, %squashed : !h
    lithe.yield %next_h, %next_c, %next_h : !h, !h, !h
  } : (!state, !state, !xs, !splits) -> (!state, !state, !hs)
  %d:4 = lithe.gradient of(%out#2) times(%g) for(%xs, %w, %r, %bias) []
      : (!hs, !hs, !xs, !w, !r, !bias) -> (!xs, !w, !r, !bias)
  return %out#2, %d#0, %d#1, %d#2, %d#3 : !hs, !xs, !w, !r, !bias
}
