// RUN: lithe-opt %s --lithe-fuse --lithe-plan-buffers | FileCheck %s

!v = !lithe.tensor<[n], f32>
!w = !lithe.tensor<[64], f32>

// CHECK-LABEL: func @a_result_is_written_where_the_caller_gets_it
// CHECK-NEXT:    %[[RESULT:.+]] = kernel.result 0
// CHECK-NEXT:    kernel.fused(%arg0) into(%[[RESULT]])
// CHECK-NOT:     kernel.copy
func.func @a_result_is_written_where_the_caller_gets_it(%x: !v) -> !v {
  %y = lithe.unary exp %x : !v
  return %y : !v
}

// CHECK-LABEL: func @a_last_use_overwrites_its_input
// CHECK:         %[[E:.+]] = kernel.fused(%arg0)
// CHECK:         %[[SUMS:.+]] = lithe.cumsum %[[E]]
// CHECK-NEXT:    %[[AGAIN:.+]] = kernel.reuse %[[E]]
// CHECK-NEXT:    kernel.fused(%[[E]], %[[SUMS]]) into(%[[AGAIN]])
func.func @a_last_use_overwrites_its_input(%x: !v) -> !v {
  %e = lithe.unary exp %x : !v
  %sums = lithe.cumsum %e axis 0 : !v
  %ratio = lithe.binary div %e, %sums : !v
  %y = lithe.cumsum %ratio axis 0 : !v
  return %y : !v
}

// CHECK-LABEL: func @an_update_runs_in_place_after_the_commit
// CHECK:         kernel.commit
// CHECK-NEXT:    %[[W:.+]] = kernel.variable 0
// CHECK-NEXT:    kernel.fused({{.*}}) into(%[[W]])
func.func @an_update_runs_in_place_after_the_commit(%g: !w) {
  %w = lithe.read_variable 0 : !w
  %next = lithe.binary sub %w, %g : !w
  lithe.assign_variable 0, %next : !w
  return
}

// CHECK-LABEL: func @an_update_that_moves_elements_is_staged
// CHECK:         %[[STAGED:.+]] = kernel.staged 0
// CHECK-NEXT:    kernel.fused({{.*}}) into(%[[STAGED]])
// CHECK:         kernel.commit
func.func @an_update_that_moves_elements_is_staged() {
  %w = lithe.read_variable 0 : !w
  %next = lithe.slice %w axis 0 start <63> step -1 : (!w) -> !w
  lithe.assign_variable 0, %next : !w
  return
}

!ids = !lithe.tensor<[n], i32>

// CHECK-LABEL: func @a_scatter_overwrites_its_base_at_the_last_use
// CHECK:         %[[BASE:.+]] = lithe.cumsum
// CHECK-NEXT:    %[[BUFFER:.+]] = kernel.writable %[[BASE]]
// CHECK:         kernel.fused({{.*}}) into(%[[BUFFER]])
func.func @a_scatter_overwrites_its_base_at_the_last_use(%x: !w, %ids: !ids, %u: !v) -> !w {
  %base = lithe.cumsum %x axis 0 : !w
  %next = lithe.scatter sum %base, %ids, %u : (!w, !ids, !v) -> !w
  %y = lithe.cumsum %next axis 0 : !w
  return %y : !w
}
