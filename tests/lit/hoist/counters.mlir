// RUN: lithe-opt %s --lithe-hoist | FileCheck %s

!key = !lithe.tensor<[], i64>
!row = !lithe.tensor<[1, 4], i32>
!all = !lithe.tensor<[n, 4], i32>

// CHECK-LABEL: func @generator_leaves_the_state
// CHECK:         %[[LAST:.+]] = lithe.binary add
// CHECK:         lithe.iota
// CHECK:         %[[KEYS:.+]] = lithe.binary add {{.*}}<[n], i64>
// CHECK-NEXT:    lithe.scan trips <n> state() sequences(%[[KEYS]])
// CHECK:         return %[[LAST]]
func.func @generator_leaves_the_state(%n: !lithe.tensor<[n, 0], i1>, %seed: !key)
    -> (!key, !all) {
  %out:2 = lithe.scan trips <n> state(%seed) sequences() splits() <[]> {
  ^bb0(%key: !key):
    %bits = lithe.random_bits %key : (!key) -> !row
    %step = lithe.fill 7 : i64 -> !key
    %next = lithe.binary add %key, %step : !key
    lithe.yield %next, %bits : !key, !row
  } : (!key) -> (!key, !all)
  return %out#0, %out#1 : !key, !all
}

// CHECK-LABEL: func @doubling_is_not_counting
// CHECK-NEXT:    lithe.scan trips <n> state(%
func.func @doubling_is_not_counting(%n: !lithe.tensor<[n, 0], i1>, %seed: !key)
    -> !key {
  %out = lithe.scan trips <n> state(%seed) sequences() splits() <[]> {
  ^bb0(%key: !key):
    %next = lithe.binary add %key, %key : !key
    lithe.yield %next : !key
  } : (!key) -> !key
  return %out : !key
}
