// RUN: lithe-opt %s --lithe-simplify | FileCheck %s

!bool = !lithe.tensor<[], i1>
!int = !lithe.tensor<[], i64>
!vec = !lithe.tensor<[n], f32>
!mat = !lithe.tensor<[n, 4], f32>
!splits = !lithe.tensor<[r + 1], i64>
!one = !lithe.tensor<[1], f32>
!all = !lithe.tensor<[n + 2], f32>

// CHECK-LABEL: func @exact_identities_go
// CHECK-NEXT:    return %arg0
func.func @exact_identities_go(%x: !vec) -> !vec {
  %zero = lithe.fill 0.0 : f32 -> !vec
  %one = lithe.fill 1.0 : f32 -> !vec
  %yes = lithe.compare lt %zero, %one : (!vec, !vec) -> !lithe.tensor<[n], i1>
  %a = lithe.binary mul %one, %x : !vec
  %b = lithe.binary add %a, %zero : !vec
  %c = lithe.binary div %b, %one : !vec
  %d = lithe.select %yes, %c, %zero : (!lithe.tensor<[n], i1>, !vec, !vec) -> !vec
  return %d : !vec
}

// CHECK-LABEL: func @a_product_with_zero_may_be_nan
// CHECK:         lithe.binary mul
func.func @a_product_with_zero_may_be_nan(%x: !vec) -> !vec {
  %zero = lithe.fill 0.0 : f32 -> !vec
  %y = lithe.binary mul %x, %zero : !vec
  return %y : !vec
}

// CHECK-LABEL: func @repeated_rows_are_multiplied_once
// CHECK:         lithe.matmul {{.*}} -> !lithe.tensor<[n, 5], f32>
// CHECK-NOT:     lithe.matmul
// CHECK:         lithe.broadcast {{.*}} -> !lithe.tensor<[n, 3, 5], f32>
// CHECK-NOT:     lithe.matmul
func.func @repeated_rows_are_multiplied_once(
    %x: !lithe.tensor<[n, 1, 4], f32>, %w: !lithe.tensor<[4, 5], f32>)
    -> !lithe.tensor<[3*n, 5], f32> {
  %all = lithe.broadcast %x
      : (!lithe.tensor<[n, 1, 4], f32>) -> !lithe.tensor<[n, 3, 4], f32>
  %rows = lithe.reshape %all
      : (!lithe.tensor<[n, 3, 4], f32>) -> !lithe.tensor<[3*n, 4], f32>
  %y = lithe.matmul %rows, %w
      : (!lithe.tensor<[3*n, 4], f32>, !lithe.tensor<[4, 5], f32>)
      -> !lithe.tensor<[3*n, 5], f32>
  return %y : !lithe.tensor<[3*n, 5], f32>
}

// CHECK-LABEL: func @one_row_of_zeros_finds_the_nans_of_a_matrix
// CHECK:         %[[ROW:.+]] = lithe.matmul {{.*}} -> !lithe.tensor<[1, 4], f32>
// CHECK-NEXT:    lithe.broadcast %[[ROW]]
func.func @one_row_of_zeros_finds_the_nans_of_a_matrix(
    %x: !mat, %w: !lithe.tensor<[4, 4], f32>) -> !mat {
  %zero = lithe.fill 0.0 : f32 -> !mat
  %y = lithe.matmul %zero, %w : (!mat, !lithe.tensor<[4, 4], f32>) -> !mat
  return %y : !mat
}

// CHECK-LABEL: func @constants_fold_and_casts_saturate
// CHECK-NEXT:    lithe.fill 2147483647 : i32 -> !lithe.tensor<[n], i32>
// CHECK-NEXT:    return
func.func @constants_fold_and_casts_saturate(%x: !vec) -> !lithe.tensor<[n], i32> {
  %c = lithe.constant dense<1.0e6> : tensor<1xf32> -> !lithe.tensor<[1], f32>
  %wide = lithe.broadcast %c : (!lithe.tensor<[1], f32>) -> !vec
  %square = lithe.binary mul %wide, %wide : !vec
  %y = lithe.cast %square : (!vec) -> !lithe.tensor<[n], i32>
  return %y : !lithe.tensor<[n], i32>
}

// CHECK-LABEL: func @provable_checks_go
// CHECK-NEXT:    lithe.check_sizes <n> gt <0> guards %arg0 "empty"
// CHECK-NEXT:    return %arg0
func.func @provable_checks_go(%x: !vec) -> !vec {
  %n = lithe.size <n> : !int
  %one = lithe.fill 1 : i64 -> !int
  %more = lithe.binary add %n, %one : !int
  %ok = lithe.compare lt %n, %more : (!int, !int) -> !bool
  %a = lithe.check %ok guards %x "never"() <[]> : (!bool, !vec) -> !vec
  %b = lithe.check_sizes <n> ge <0> guards %a "never" <[]> : (!vec) -> !vec
  %c = lithe.check_sizes <n> gt <0> guards %b "empty" <[]> : (!vec) -> !vec
  %d = lithe.check_sizes <n> gt <0> guards %b "again" <[]> : (!vec) -> !vec
  return %b : !vec
}

// CHECK-LABEL: func @work_moves_before_a_broadcast
// CHECK-NEXT:    %[[EXP:.+]] = lithe.unary exp %arg0 : !lithe.tensor<[n, 1], f32>
// CHECK-NEXT:    lithe.broadcast %[[EXP]]
func.func @work_moves_before_a_broadcast(%x: !lithe.tensor<[n, 1], f32>) -> !mat {
  %wide = lithe.broadcast %x : (!lithe.tensor<[n, 1], f32>) -> !mat
  %y = lithe.unary exp %wide : !mat
  return %y : !mat
}

// CHECK-LABEL: func @tiles_become_a_concat
// CHECK-NEXT:    %[[Y:.+]] = lithe.concat %arg0, %arg1, %arg2 axis 0
// CHECK-NEXT:    return %[[Y]]
func.func @tiles_become_a_concat(%a: !one, %b: !vec, %c: !one) -> !all {
  %first = lithe.unslice %a axis 0 start <0> step 1 : (!one) -> !all
  %middle = lithe.unslice %b axis 0 start <1> step 1 : (!vec) -> !all
  %last = lithe.unslice %c axis 0 start <n + 1> step 1 : (!one) -> !all
  %ends = lithe.binary add %last, %first : !all
  %y = lithe.binary add %ends, %middle : !all
  return %y : !all
}

// CHECK-LABEL: func @tiles_with_a_gap_stay
// CHECK-NOT:     lithe.concat
// CHECK:         lithe.binary add
func.func @tiles_with_a_gap_stay(%a: !one, %b: !vec) -> !all {
  %first = lithe.unslice %a axis 0 start <0> step 1 : (!one) -> !all
  %rest = lithe.unslice %b axis 0 start <2> step 1 : (!vec) -> !all
  %y = lithe.binary add %first, %rest : !all
  return %y : !all
}

// CHECK-LABEL: func @rows_are_added_in_place
// CHECK-NEXT:    %[[Y:.+]] = lithe.scatter sum %arg0, %arg1, %arg2
// CHECK-NEXT:    return %[[Y]]
func.func @rows_are_added_in_place(%x: !vec, %i: !lithe.tensor<[1], i64>, %u: !one) -> !vec {
  %zero = lithe.fill 0.0 : f32 -> !vec
  %few = lithe.scatter sum %zero, %i, %u : (!vec, !lithe.tensor<[1], i64>, !one) -> !vec
  %y = lithe.binary add %few, %x : !vec
  return %y : !vec
}

// CHECK-LABEL: func @a_loop_adds_to_one_row
// CHECK-NOT:     lithe.unslice
// CHECK:         lithe.scatter sum
func.func @a_loop_adds_to_one_row(%go: !bool, %x: !all, %u: !one) -> !all {
  %y = lithe.while %go state(%x) {
  ^bb0(%sum: !all):
    %row = lithe.unslice %u axis 0 start <n> step 1 : (!one) -> !all
    %next = lithe.binary add %sum, %row : !all
    lithe.yield %go, %next : !bool, !all
  } : (!bool, !all) -> !all
  return %y : !all
}

// CHECK-LABEL: func @sources_of_a_gradient_keep_their_identity
// CHECK-NEXT:    %[[ONE:.+]] = lithe.fill 1.0
// CHECK-NEXT:    %[[A:.+]] = lithe.unary exp %arg0
// CHECK-NEXT:    %[[B:.+]] = lithe.unary exp %arg0
// CHECK-NEXT:    %[[C:.+]] = lithe.binary mul %[[A]], %[[ONE]]
// CHECK-NEXT:    lithe.gradient of(%[[C]]) times(%arg0) for(%[[B]], %[[ONE]])
func.func @sources_of_a_gradient_keep_their_identity(%x: !vec) -> !vec {
  %one = lithe.fill 1.0 : f32 -> !vec
  %a = lithe.unary exp %x : !vec
  %b = lithe.unary exp %x : !vec
  %c = lithe.binary mul %a, %one : !vec
  %g:2 = lithe.gradient of(%c) times(%x) for(%b, %one) []
      : (!vec, !vec, !vec, !vec) -> (!vec, !vec)
  return %g#1 : !vec
}

// CHECK-LABEL: func @an_empty_result_does_not_fold_its_siblings
// CHECK:         %[[SUMS:.+]]:2 = lithe.all_reduce
// CHECK-NEXT:    return %[[SUMS]]#1
func.func @an_empty_result_does_not_fold_its_siblings(
    %none: !lithe.tensor<[0], f32>, %x: !one) -> !one {
  %sums:2 = lithe.all_reduce %none, %x
      : (!lithe.tensor<[0], f32>, !one) -> (!lithe.tensor<[0], f32>, !one)
  return %sums#1 : !one
}
