// RUN: lithe-opt %s --lithe-lower-to-llvm | FileCheck %s --implicit-check-not=scf.

// CHECK-LABEL: llvm.func @a_loop_tests_before_and_after_each_trip
// CHECK:         llvm.cond_br %{{.+}}, ^[[BODY:bb[0-9]+]]({{.*}}), ^[[DONE:bb[0-9]+]](%arg0 : i64)
// CHECK:       ^[[BODY]](
// CHECK:         %[[NEXT:.+]] = llvm.mul
// CHECK:         llvm.cond_br %{{.+}}, ^[[BODY]]({{.*}}), ^[[DONE]](%[[NEXT]] : i64)
// CHECK:       ^[[DONE]](%[[RESULT:.+]]: i64)
// CHECK-NEXT:    llvm.return %[[RESULT]]
llvm.func @a_loop_tests_before_and_after_each_trip(%one: i64, %end: i64) -> i64 {
  %product = scf.for %i = %one to %end step %one iter_args(%p = %one) -> i64 : i64 {
    %next = llvm.mul %p, %i : i64
    scf.yield %next : i64
  }
  llvm.return %product : i64
}

// CHECK-LABEL: llvm.func @branches_meet_in_one_block
// CHECK:         llvm.br ^[[JOIN:bb[0-9]+]](%arg1 : i64)
// CHECK:         llvm.br ^[[JOIN]](%arg2 : i64)
llvm.func @branches_meet_in_one_block(%which: i1, %a: i64, %b: i64) -> i64 {
  %picked = scf.if %which -> i64 {
    scf.yield %a : i64
  } else {
    scf.yield %b : i64
  }
  llvm.return %picked : i64
}
