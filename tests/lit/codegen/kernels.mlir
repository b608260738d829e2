// DEFINE: %{plan} = lithe-opt %s --split-input-file --lithe-fuse --lithe-schedule --lithe-plan-buffers --lithe-release-buffers
// RUN: %{plan} --lithe-codegen=level=x86-64-v3 | FileCheck %s -DLANES=8 -DSTATIC_LANES=16 --check-prefixes=CHECK,PIECES
// RUN: %{plan} --lithe-codegen=level=x86-64-v4 | FileCheck %s -DLANES=16 -DSTATIC_LANES=16 --check-prefixes=CHECK,V4
// RUN: %{plan} --lithe-codegen=level=neon | FileCheck %s -DLANES=4 -DSTATIC_LANES=4 --check-prefixes=CHECK,PIECES
// RUN: not lithe-opt %s --split-input-file --lithe-codegen 2>&1 | FileCheck %s --check-prefix=EARLY

// EARLY: is not ready for code generation

// Two shapes share one kernel, of full vectors and then a masked tail.
// CHECK-LABEL: llvm.func @equal_kernels_are_emitted_once
// CHECK-COUNT-2: llvm.mlir.addressof @lithe.neg.1
// CHECK:       llvm.func @lithe.neg.1
// CHECK:         scf.for
// CHECK:           llvm.fneg %{{.+}} : vector<[[LANES]]xf32>
// CHECK:         scf.if
// CHECK:           llvm.intr.masked.load
// V4:              llvm.intr.masked.store
// PIECES-NOT:      llvm.intr.masked.store
// PIECES:          llvm.store {{.+}} : vector<2xf32>
// PIECES:          llvm.store {{.+}} : f32
// CHECK-NOT:   llvm.func @lithe.neg
func.func @equal_kernels_are_emitted_once(%x: !lithe.tensor<[n], f32>, %y: !lithe.tensor<[m, 3], f32>)
    -> (!lithe.tensor<[n], f32>, !lithe.tensor<[m, 3], f32>) {
  %a = lithe.unary neg %x : !lithe.tensor<[n], f32>
  %b = lithe.unary neg %y : !lithe.tensor<[m, 3], f32>
  return %a, %b : !lithe.tensor<[n], f32>, !lithe.tensor<[m, 3], f32>
}

// -----

!x = !lithe.tensor<[n, 50], f32>

// CHECK-LABEL: llvm.func @a_static_tail_needs_no_mask
// CHECK-NOT:     masked
// CHECK:         llvm.fadd %{{.+}} : vector<[[STATIC_LANES]]xf32>
// CHECK-NOT:     masked
// CHECK:         llvm.fadd %{{.+}} : vector<2xf32>
// CHECK-NOT:     masked
func.func @a_static_tail_needs_no_mask(%x: !x, %b: !lithe.tensor<[1, 50], f32>) -> !x {
  %bias = lithe.broadcast %b : (!lithe.tensor<[1, 50], f32>) -> !x
  %y = lithe.binary add %x, %bias : !x
  return %y : !x
}

// -----

!h = !lithe.tensor<[b, 8], f32>

// Rows that never meet go through all trips in a function of their own.
// CHECK-LABEL: llvm.func @independent_rows_loop_in_blocks
// CHECK-NOT:     scf.for
// CHECK:       llvm.func @lithe.trip
// CHECK:         scf.for
func.func @independent_rows_loop_in_blocks(%x: !h, %steps: !lithe.tensor<[t], f32>) -> !h {
  %y = lithe.scan trips <t> state(%x) sequences() splits() <[]> {
  ^bb0(%h: !h):
    %next = lithe.unary tanh %h : !h
    lithe.yield %next : !h
  } : (!h) -> !h
  return %y : !h
}

// -----

!h = !lithe.tensor<[b, 8], f32>

// CHECK-LABEL: llvm.func @rows_that_meet_loop_together
// CHECK-NOT:   @lithe.trip
func.func @rows_that_meet_loop_together(%x: !h, %steps: !lithe.tensor<[t], f32>) -> !h {
  %y = lithe.scan trips <t> state(%x) sequences() splits() <[]> {
  ^bb0(%h: !h):
    %next = lithe.slice %h axis 0 start <b - 1> step -1 : (!h) -> !h
    lithe.yield %next : !h
  } : (!h) -> !h
  return %y : !h
}

// -----

!rows = !lithe.tensor<[4*m, 3], f32>
!sums = !lithe.tensor<[m, 3], f32>

// CHECK-LABEL: llvm.func @lithe.block_reduce
// CHECK:         scf.for
// CHECK:           scf.for {{.*}} iter_args({{.*}}) -> (vector<3xf32>)
// CHECK-NOT:         llvm.store
// CHECK:             scf.yield
func.func @narrow_rows_combine_in_registers(%x: !rows, %sizes: !lithe.tensor<[m], f32>) -> !sums {
  %y = kernel.block_reduce sum %x block <4> : (!rows) -> !sums
  return %y : !sums
}

// -----

!x = !lithe.tensor<[n, 5, m, 3], f32>
!y = !lithe.tensor<[n, 3, 5, m], f32>

// CHECK-LABEL: llvm.func @a_plain_transpose_needs_no_kernel
// CHECK-NOT:   @lithe.transpose
func.func @a_plain_transpose_needs_no_kernel(%x: !x) -> !y {
  %y = lithe.transpose %x [0, 3, 1, 2] : (!x) -> !y
  return %y : !y
}
