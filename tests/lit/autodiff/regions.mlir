// RUN: lithe-opt %s --lithe-autodiff | FileCheck %s

!v = !lithe.tensor<[n], f32>
!flag = !lithe.tensor<[], i1>
!index = !lithe.tensor<[], i64>

// CHECK-LABEL: func @branch_is_recomputed_without_its_effects
// CHECK:         lithe.cond %[[FLAG:[^ ]+]]
// CHECK:         lithe.cond %[[FLAG]]
// CHECK-NEXT:      lithe.unary exp
// CHECK-NEXT:      lithe.binary mul
// CHECK-NEXT:      lithe.yield
// CHECK-NEXT:    else
// CHECK-NEXT:      lithe.fill 0.0
func.func @branch_is_recomputed_without_its_effects(%flag: !flag, %x: !v,
                                                    %g: !v) -> !v {
  %y = lithe.cond %flag {
    lithe.print "once" () <[]> : () -> ()
    %safe = lithe.check %flag guards %x "no" () <[]> : (!flag, !v) -> !v
    %e = lithe.unary exp %safe : !v
    lithe.yield %e : !v
  } else {
    lithe.yield %g : !v
  } : (!flag) -> !v
  %d = lithe.gradient of(%y) times(%g) for(%x) [] : (!v, !v, !v) -> !v
  return %d : !v
}

// The gradient needs the index, but not the sum. The array's cotangent is
// updated one slot at a time.
// CHECK-LABEL: func @loop_tapes_only_what_is_needed
// CHECK:         lithe.while
// CHECK:           lithe.array_write {{.*}}!lithe.array<!lithe.tensor<[], i64>>
// CHECK-NEXT:      lithe.yield
// CHECK:         lithe.while
// CHECK:           %[[I:.+]] = lithe.array_read {{.*}}where
// CHECK-NEXT:      %[[OLD:.+]] = lithe.array_read %[[SUM:.+]], %[[I]]
// CHECK-NEXT:      %[[NEW:.+]] = lithe.binary add %[[OLD]]
// CHECK-NEXT:      lithe.array_write %[[SUM]], %[[I]], %[[NEW]]
// CHECK-NOT:     lithe.array_add
!list = !lithe.array<!v>
func.func @loop_tapes_only_what_is_needed(%g: !v, %list: !list, %go: !flag,
                                          %one: !index) -> !list {
  %out:2 = lithe.while %go state(%one, %g) {
  ^bb0(%i: !index, %sum: !v):
    %x = lithe.array_read %list, %i {where = "read"} : (!list, !index) -> !v
    %next = lithe.binary add %sum, %x : !v
    %j = lithe.binary add %i, %one : !index
    %size = lithe.array_size %list : (!list) -> !index
    %more = lithe.compare lt %j, %size : (!index, !index) -> !flag
    lithe.yield %more, %j, %next : !flag, !index, !v
  } : (!flag, !index, !v) -> (!index, !v)
  %d = lithe.gradient of(%out#1) times(%g) for(%list) []
      : (!v, !v, !list) -> !list
  return %d : !list
}

// CHECK-LABEL: func @map_saves_no_square_and_stays_parallel
// CHECK:         %{{[0-9]+}} = lithe.scan trips <b> state()
// CHECK:         lithe.scan trips <b> state()
// CHECK:           lithe.unary tanh
!splits = !lithe.tensor<[b + 1], i64>
!flat = !lithe.tensor<[n, 3], f32>
!row = !lithe.tensor<[s, 3], f32>
!turned = !lithe.tensor<[3, s], f32>
!square = !lithe.tensor<[s, s], f32>
func.func @map_saves_no_square_and_stays_parallel(%splits: !splits, %xs: !flat,
                                                  %g: !flat) -> !flat {
  %ys = lithe.scan trips <b> state() sequences(%xs) splits(%splits) <[s]> {
  ^bb0(%x: !row):
    %t = lithe.transpose %x [1, 0] : (!row) -> !turned
    %scores = lithe.matmul %x, %t : (!row, !turned) -> !square
    %weights = lithe.unary tanh %scores : !square
    %y = lithe.matmul %weights, %x : (!square, !row) -> !row
    lithe.yield %y : !row
  } : (!flat, !splits) -> !flat
  %d = lithe.gradient of(%ys) times(%g) for(%xs) []
      : (!flat, !flat, !flat) -> !flat
  return %d : !flat
}

// CHECK-LABEL: func @recomputed_work_waits_for_the_cotangent
// CHECK-SAME:    (%[[X:[^:]+]]: {{.*}}, %[[G:[^:]+]]:
// CHECK-NEXT:    lithe.unary exp %[[X]]
// CHECK-NEXT:    %[[HELD:.+]]:2 = lithe.barrier %[[X]], %[[G]]
// CHECK-NEXT:    lithe.unary exp %[[HELD]]#0
func.func @recomputed_work_waits_for_the_cotangent(%x: !v, %g: !v) -> !v {
  %y = lithe.recompute {
    %e = lithe.unary exp %x : !v
    lithe.yield %e : !v
  } : () -> !v
  %d = lithe.gradient of(%y) times(%g) for(%x) [] : (!v, !v, !v) -> !v
  return %d : !v
}

// CHECK-LABEL: func @custom_rule_replaces_the_derivative
// CHECK-SAME:    (%[[X:[^:]+]]: {{.*}}, %[[G:[^:]+]]:
// CHECK-NEXT:    %[[Y:.+]] = lithe.unary round %[[X]]
// CHECK-NEXT:    %[[DX:.+]] = lithe.unary neg %[[G]]
// CHECK-NEXT:    return %[[Y]], %[[DX]]
func.func @custom_rule_replaces_the_derivative(%x: !v, %g: !v) -> (!v, !v) {
  %rounded = lithe.unary round %x : !v
  %y = lithe.custom_gradient(%x) to(%rounded) {
  ^bb0(%dy: !v):
    %dx = lithe.unary neg %dy : !v
    lithe.yield %dx : !v
  } : (!v, !v) -> !v
  %d = lithe.gradient of(%y) times(%g) for(%x) [] : (!v, !v, !v) -> !v
  return %y, %d : !v, !v
}
