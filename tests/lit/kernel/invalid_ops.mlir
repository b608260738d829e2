// RUN: lithe-opt %s --split-input-file --verify-diagnostics

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @a_tensor_is_not_written(%x: !v) {
  // expected-error @below {{must be memory that may be written}}
  kernel.copy %x to %x : (!v, !v) -> ()
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @a_buffer_is_not_read() {
  %a = kernel.allocate : !b
  // expected-error @below {{must be dense tensor}}
  kernel.copy %a to %a : (!b, !b) -> ()
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>
!part = !lithe.tensor<[2], f32>

func.func @a_copy_fills_its_buffer(%x: !part) {
  %a = kernel.allocate : !b
  // expected-error @below {{size of the buffer must be 2, but is 4}}
  kernel.copy %x to %a : (!part, !b) -> ()
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @a_buffer_uses_bound_symbols() {
  // expected-error @below {{uses the unbound symbol n}}
  %a = kernel.allocate : !kernel.buffer<[n], f32>
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>
!part = !lithe.tensor<[2], f32>

func.func @contents_keep_their_type() {
  %a = kernel.allocate : !b
  // expected-error @below {{result must be}}
  %t = kernel.contents %a : (!b) -> !part
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>
!part = !lithe.tensor<[2], f32>

func.func @a_slice_has_a_start_for_each_axis(%x: !part) {
  %a = kernel.allocate : !b
  // expected-error @below {{needs 1 starts, but has 2}}
  kernel.copy_to_slice %x to %a at <[0, 0]> : (!part, !b) -> ()
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @writable_rows_are_integers(%x: !v) {
  // expected-error @below {{indices must have i32 or i64 elements}}
  %a = kernel.writable %x rows %x : (!v, !v) -> !b
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @a_view_keeps_its_elements(%x: !v) {
  // expected-error @below {{must keep the element type}}
  %y = kernel.view %x at <0> : (!v) -> !lithe.tensor<[4], i32>
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @a_kernel_holds_fusable_ops(%x: !v) {
  %a = kernel.allocate : !b
  // expected-error @below {{cannot hold lithe.cumsum}}
  %y = kernel.fused(%x) into(%a) rows <1> widths <[4]> [true] {
  ^bb0(%e: !v):
    %r = lithe.cumsum %e axis 0 : !v
    lithe.yield %r : !v
  } : (!v, !b) -> !v
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @a_kernel_covers_its_results(%x: !v) {
  %a = kernel.allocate : !b
  // expected-error @below {{size of a result must be 8, but is 4}}
  %y = kernel.fused(%x) into(%a) rows <2> widths <[4]> [true] {
  ^bb0(%e: !v):
    %r = lithe.unary neg %e : !v
    lithe.yield %r : !v
  } : (!v, !b) -> !v
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @a_product_has_whole_layouts(%m: !lithe.tensor<[4, 4], f32>) {
  // expected-error @below {{needs 3 sizes in the layout of rhs, but has 2}}
  %y = kernel.product %m <[0, 4, 1]>, %m <[4, 1]> to <[0, 4, 1]> dims <[4, 4, 4]>
      : (!lithe.tensor<[4, 4], f32>, !lithe.tensor<[4, 4], f32>) -> !lithe.tensor<[4, 4], f32>
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @a_packed_operand_is_a_matrix(%x: !v) {
  // expected-error @below {{result must have rank 2}}
  %y = kernel.pack %x <[0, 4, 1]> : (!v) -> !v
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>
!part = !lithe.tensor<[2], f32>

func.func @blocks_are_of_a_matrix(%x: !v) {
  // expected-error @below {{input must have rank 2}}
  %y = kernel.block_reduce sum %x block <2> : (!v) -> !part
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @an_output_block_is_in_a_scan() {
  // expected-error @below {{expects parent op 'lithe.scan'}}
  %a = kernel.output_block 0 : !b
  return
}
