// RUN: lithe-opt %s --split-input-file --verify-diagnostics \
// RUN:   --lithe-thread-variables | FileCheck %s

!v = !lithe.tensor<[2], f32>
!flag = !lithe.tensor<[], i1>

// CHECK-LABEL: func @read_sees_the_latest_assign
// CHECK-SAME:    (%[[X:[^:]+]]:
// CHECK-NEXT:    %[[ENTRY:.+]] = lithe.read_variable 0
// CHECK-NEXT:    %[[SUM:.+]] = lithe.binary add %[[ENTRY]], %[[X]]
// CHECK-NEXT:    %[[STATE:.+]] = lithe.stop_gradient %[[SUM]]
// CHECK-NEXT:    %[[READ:.+]] = lithe.tap %[[STATE]], %[[ENTRY]]
// CHECK-NEXT:    lithe.gradient of(%[[READ]]) times(%[[X]]) for(%[[ENTRY]]) []
// CHECK-NEXT:    lithe.assign_variable 0, %[[STATE]]
// CHECK-NEXT:    return
func.func @read_sees_the_latest_assign(%x: !v) -> !v {
  %first = lithe.read_variable 0 : !v
  %sum = lithe.binary add %first, %x : !v
  lithe.assign_variable 0, %sum : !v
  %second = lithe.read_variable 0 : !v
  %g = lithe.gradient of(%second) times(%x) for() [0] : (!v, !v) -> !v
  return %g : !v
}

// CHECK-LABEL: func @other_branch_keeps_the_value
// CHECK-NEXT:    %[[ENTRY:.+]] = lithe.read_variable 3
// CHECK-NEXT:    %[[JOINED:.+]] = lithe.cond
// CHECK-NEXT:      %[[STATE:.+]] = lithe.stop_gradient
// CHECK-NEXT:      lithe.yield %[[STATE]]
// CHECK-NEXT:    else
// CHECK-NEXT:      lithe.yield %[[ENTRY]]
// CHECK:         lithe.assign_variable 3, %[[JOINED]]
func.func @other_branch_keeps_the_value(%flag: !flag, %x: !v) {
  lithe.cond %flag {
    lithe.assign_variable 3, %x : !v
    lithe.yield
  } else {
    lithe.yield
  } : (!flag) -> ()
  return
}

// Only the assigned variable becomes state, and it comes before the outputs.
// CHECK-LABEL: func @scan_carries_what_it_assigns
// CHECK-NEXT:    %[[ASSIGNED:.+]] = lithe.read_variable 0
// CHECK-NEXT:    %[[READ:.+]] = lithe.read_variable 1
// CHECK-NEXT:    %[[LOOP:.+]]:2 = lithe.scan trips <n> state(%[[ASSIGNED]])
// CHECK-NEXT:    ^bb0(%{{[^:]+}}: {{.*}}, %[[X:[^:]+]]:
// CHECK-NEXT:      %[[SUM:.+]] = lithe.binary add %[[READ]], %[[X]]
// CHECK-NEXT:      %[[STATE:.+]] = lithe.stop_gradient %[[SUM]]
// CHECK-NEXT:      lithe.yield %[[STATE]], %[[SUM]]
// CHECK:         lithe.assign_variable 0, %[[LOOP]]#0
// CHECK-NEXT:    return %[[LOOP]]#1
!all = !lithe.tensor<[2*n], f32>
func.func @scan_carries_what_it_assigns(%n: !lithe.tensor<[n, 0], i1>,
                                        %xs: !all) -> !all {
  %ys = lithe.scan trips <n> state() sequences(%xs) splits() <[]> {
  ^bb0(%x: !v):
    %w = lithe.read_variable 1 : !v
    %sum = lithe.binary add %w, %x : !v
    lithe.assign_variable 0, %sum : !v
    lithe.yield %sum : !v
  } : (!all) -> !all
  return %ys : !all
}

// CHECK-LABEL: func @equal_sources_stay_apart
// CHECK:         %[[A:.+]] = lithe.barrier %{{.+}} {lithe.pin = 0
// CHECK:         %[[B:.+]] = lithe.barrier %{{.+}} {lithe.pin = 1
// CHECK-NEXT:    lithe.gradient of(%[[A]]) times(%{{.+}}) for(%[[A]], %[[B]])
func.func @equal_sources_stay_apart(%x: !v) -> (!v, !v) {
  %a = lithe.unary exp %x : !v
  %b = lithe.unary exp %x : !v
  %g:2 = lithe.gradient of(%a) times(%x) for(%a, %b) []
      : (!v, !v, !v, !v) -> (!v, !v)
  return %g#0, %g#1 : !v, !v
}

// -----

!v = !lithe.tensor<[2], f32>

func.func @rule_assigns(%x: !v) -> !v {
  // expected-error @+1 {{a custom gradient cannot assign a variable}}
  %y = lithe.custom_gradient(%x) to(%x) {
  ^bb0(%g: !v):
    lithe.assign_variable 0, %g : !v
    lithe.yield %g : !v
  } : (!v, !v) -> !v
  return %y : !v
}
