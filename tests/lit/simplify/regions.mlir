// RUN: lithe-opt %s --lithe-simplify | FileCheck %s

!bool = !lithe.tensor<[], i1>
!int = !lithe.tensor<[], i64>
!vec = !lithe.tensor<[n], f32>
!mat = !lithe.tensor<[n, 4], f32>
!splits = !lithe.tensor<[r + 1], i64>
!one = !lithe.tensor<[1], f32>

// CHECK-LABEL: func @binders_in_use_stay
// CHECK-NEXT:    lithe.bind_size %arg0 {{.*}}[k, 0]
// CHECK-NEXT:    lithe.size <k>
func.func @binders_in_use_stay(%i: !int, %j: !int) -> !int {
  %used = lithe.bind_size %i : (!int) -> !lithe.tensor<[k, 0], i1>
  %unused = lithe.bind_size %j : (!int) -> !lithe.tensor<[m, 0], i1>
  %k = lithe.size <k> : !int
  return %k : !int
}

// CHECK-LABEL: func @branches_share_only_outer_work
// CHECK:         %[[EXP:.+]] = lithe.unary exp
// CHECK-NEXT:    lithe.cond
// CHECK-NEXT:      lithe.unary sin %[[EXP]]
// CHECK:         else
// CHECK-NEXT:      lithe.unary sin %[[EXP]]
func.func @branches_share_only_outer_work(%c: !bool, %x: !vec) -> !vec {
  %exp = lithe.unary exp %x : !vec
  %y = lithe.cond %c {
    %again = lithe.unary exp %x : !vec
    %sin = lithe.unary sin %again : !vec
    lithe.yield %sin : !vec
  } else {
    %sin = lithe.unary sin %exp : !vec
    lithe.yield %sin : !vec
  } : (!bool) -> !vec
  return %y : !vec
}

// CHECK-LABEL: func @idle_state_goes_and_effects_stay
// CHECK-NEXT:    lithe.while %arg0 state()
// CHECK-NEXT:      lithe.print "{v0}"(%arg1)
// CHECK-NEXT:      lithe.yield %arg0 :
// CHECK:         return %arg1
func.func @idle_state_goes_and_effects_stay(%go: !bool, %x: !vec) -> !vec {
  %y:2 = lithe.while %go state(%x, %x) {
  ^bb0(%unused: !vec, %same: !vec):
    %next = lithe.binary add %unused, %same : !vec
    lithe.print "{v0}"(%same) <[]> : (!vec) -> ()
    lithe.yield %go, %next, %same : !bool, !vec, !vec
  } : (!bool, !vec, !vec) -> (!vec, !vec)
  return %y#1 : !vec
}

// CHECK-LABEL: func @unused_outputs_take_their_sequences_along
// CHECK-NEXT:    lithe.scan trips <n> state(%arg0) sequences(%arg2)
// CHECK-NOT:     lithe.unary
// CHECK:         -> !lithe.tensor<[1], f32>
func.func @unused_outputs_take_their_sequences_along(%h: !one, %x: !vec, %y: !vec) -> !one {
  %r:2 = lithe.scan trips <n> state(%h) sequences(%x, %y) splits() <[]> {
  ^bb0(%sum: !one, %a: !one, %b: !one):
    %exp = lithe.unary exp %a : !one
    %next = lithe.binary add %sum, %b : !one
    lithe.yield %next, %exp : !one, !one
  } : (!one, !vec, !vec) -> (!one, !vec)
  return %r#0 : !one
}

// CHECK-LABEL: func @an_inlined_branch_keeps_its_symbols_apart
// CHECK-NOT:     lithe.cond
// CHECK:         lithe.bind_size %arg0 {{.*}}[k_1, 0]
// CHECK:         lithe.bind_size %arg1 {{.*}}[k, 0]
func.func @an_inlined_branch_keeps_its_symbols_apart(%i: !int, %j: !int)
    -> (!lithe.tensor<[m], i64>, !lithe.tensor<[k], i64>) {
  %yes = lithe.fill true -> !bool
  %first = lithe.cond %yes {
    %k = lithe.bind_size %i : (!int) -> !lithe.tensor<[k, 0], i1>
    %range = lithe.iota axis 0 : !lithe.tensor<[k], i64>
    lithe.yield %range : !lithe.tensor<[k], i64>
  } else {
    %range = lithe.iota axis 0 : !lithe.tensor<[3], i64>
    lithe.yield %range : !lithe.tensor<[3], i64>
  } : (!bool) -> !lithe.tensor<[m], i64>
  %k = lithe.bind_size %j : (!int) -> !lithe.tensor<[k, 0], i1>
  %second = lithe.iota axis 0 : !lithe.tensor<[k], i64>
  return %first, %second : !lithe.tensor<[m], i64>, !lithe.tensor<[k], i64>
}

// CHECK-LABEL: func @one_trip_sees_the_leading_rows
// CHECK-NOT:     lithe.scan
// CHECK:         lithe.bind_size
// CHECK:         %[[EXP:.+]] = lithe.unary exp
// CHECK:         %[[REST:.+]] = lithe.slice %arg0 axis 0 start <k_1>
// CHECK:         lithe.concat %[[EXP]], %[[REST]]
func.func @one_trip_sees_the_leading_rows(%x: !vec, %s: !lithe.tensor<[2], i64>) -> !vec {
  %y = lithe.scan trips <1> state(%x) sequences() splits(%s) <[k]> {
  ^bb0(%rows: !lithe.tensor<[k], f32>):
    %exp = lithe.unary exp %rows : !lithe.tensor<[k], f32>
    lithe.yield %exp : !lithe.tensor<[k], f32>
  } : (!vec, !lithe.tensor<[2], i64>) -> !vec
  return %y : !vec
}

!small = !lithe.tensor<[4, 4], f32>

// CHECK-LABEL: func @one_trip_merges_its_small_products
// CHECK-NEXT:    %[[BOTH:.+]] = lithe.concat %arg1, %arg2
// CHECK-NEXT:    lithe.matmul %arg0, %[[BOTH]]
// CHECK-NOT:     lithe.matmul
// CHECK:         return
func.func @one_trip_merges_its_small_products(%x: !mat, %u: !small, %v: !small) -> !mat {
  %y = lithe.scan trips <1> state(%x) sequences() splits() <[]> {
  ^bb0(%h: !mat):
    %hu = lithe.matmul %h, %u : (!mat, !small) -> !mat
    %hv = lithe.matmul %h, %v : (!mat, !small) -> !mat
    %next = lithe.binary sub %hu, %hv : !mat
    lithe.yield %next : !mat
  } : (!mat) -> !mat
  return %y : !mat
}

// CHECK-LABEL: func @no_trip_runs_no_effect
// CHECK-NEXT:    return %arg0
func.func @no_trip_runs_no_effect(%x: !vec) -> !vec {
  %y = lithe.scan trips <0> state(%x) sequences() splits() <[]> {
  ^bb0(%state: !vec):
    lithe.print "never"() <[]> : () -> ()
    %exp = lithe.unary exp %state : !vec
    lithe.yield %exp : !vec
  } : (!vec) -> !vec
  return %y : !vec
}

// To a gradient inside the loop, the state is a constant and %x is not.
// CHECK-LABEL: func @state_around_a_gradient_stays
// CHECK:         ^bb0(%[[STATE:.+]]: !lithe
// CHECK-NEXT:    lithe.gradient of(%[[STATE]])
func.func @state_around_a_gradient_stays(%go: !bool, %x: !vec) {
  %y = lithe.while %go state(%x) {
  ^bb0(%state: !vec):
    %g = lithe.gradient of(%state) times(%x) for(%x) []
        : (!vec, !vec, !vec) -> !vec
    lithe.print "{v0}"(%g) <[]> : (!vec) -> ()
    lithe.yield %go, %state : !bool, !vec
  } : (!bool, !vec) -> !vec
  return
}
