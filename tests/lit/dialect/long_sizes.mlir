// RUN: lithe-opt %s | lithe-opt | FileCheck %s

#a = #lithe.size<floordiv(3*floordiv(3*floordiv(3*floordiv(3*floordiv(3*height, 4), 4), 4), 4), 4)>
#b = #lithe.size<floordiv(3*floordiv(3*floordiv(3*floordiv(3*#a, 4), 4), 4), 4)>

// A long size is defined once, in terms of the one before.
// CHECK:      #[[A:size[0-9]*]] = #lithe.size<floordiv({{.*}}3*height, 4)
// CHECK-NEXT: #[[B:size[0-9]*]] = #lithe.size<floordiv({{.*}}3*#[[A]], 4)
// CHECK:      lithe.size <2*#[[B]] + 1>
func.func @long_sizes_have_aliases(%x: !lithe.tensor<[height], f32>)
    -> !lithe.tensor<[], i64> {
  %size = lithe.size <2*#b + 1> : !lithe.tensor<[], i64>
  return %size : !lithe.tensor<[], i64>
}
