// RUN: lithe-opt %s --lithe-simplify | FileCheck %s

!ints = !lithe.tensor<[8], i64>
!bools = !lithe.tensor<[8], i1>

// CHECK-LABEL: func @bounds_decide_a_comparison_or_leave_it
// CHECK-DAG:     %[[YES:.+]] = lithe.fill true
// CHECK-DAG:     %[[NO:.+]] = lithe.fill false
// CHECK-DAG:     %[[LT:.+]] = lithe.compare lt
// CHECK-DAG:     %[[GE:.+]] = lithe.compare ge
// CHECK:         return %[[YES]], %[[NO]], %[[LT]], %[[GE]], %[[YES]], %[[NO]]
func.func @bounds_decide_a_comparison_or_leave_it() -> (!bools, !bools, !bools, !bools, !bools, !bools) {
  %i = lithe.iota axis 0 : !ints
  %last = lithe.fill 7 : i64 -> !ints
  %zero = lithe.fill 0 : i64 -> !ints
  %a = lithe.compare le %i, %last : (!ints, !ints) -> !bools
  %b = lithe.compare gt %i, %last : (!ints, !ints) -> !bools
  %c = lithe.compare lt %i, %last : (!ints, !ints) -> !bools
  %d = lithe.compare ge %i, %last : (!ints, !ints) -> !bools
  %e = lithe.compare ge %i, %zero : (!ints, !ints) -> !bools
  %f = lithe.compare lt %i, %zero : (!ints, !ints) -> !bools
  return %a, %b, %c, %d, %e, %f : !bools, !bools, !bools, !bools, !bools, !bools
}

!wide = !lithe.tensor<[n], i64>
!narrow = !lithe.tensor<[n], i32>

// CHECK-LABEL: func @a_cast_may_wrap
// CHECK:         lithe.compare ge
func.func @a_cast_may_wrap(%like: !wide) -> !lithe.tensor<[n], i1> {
  %i = lithe.iota axis 0 : !wide
  %j = lithe.cast %i : (!wide) -> !narrow
  %zero = lithe.fill 0 : i32 -> !narrow
  %ok = lithe.compare ge %j, %zero : (!narrow, !narrow) -> !lithe.tensor<[n], i1>
  return %ok : !lithe.tensor<[n], i1>
}

!q = !lithe.tensor<[n, 2, 8], f32>
!places = !lithe.tensor<[1, n, 1], i64>

// CHECK-LABEL: func @a_mask_that_hides_nothing_is_dropped
// CHECK-NEXT:    lithe.attention %arg0, %arg0, %arg0 causal none
func.func @a_mask_that_hides_nothing_is_dropped(%q: !q) -> !q {
  %i = lithe.iota axis 1 : !places
  %zero = lithe.fill 0 : i64 -> !places
  %all = lithe.compare ge %i, %zero : (!places, !places) -> !lithe.tensor<[1, n, 1], i1>
  %y = lithe.attention %q, %q, %q allowed %all causal none {scale = 0.5, dropout = 0.0} : (!q, !q, !q, !lithe.tensor<[1, n, 1], i1>) -> !q
  return %y : !q
}
