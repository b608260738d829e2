// RUN: lithe-opt %s --split-input-file --verify-diagnostics

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @use_after_release(%x: !v) attributes {kernel.released} {
  %a = kernel.allocate : !b
  kernel.release %a : !b
  // expected-error @below {{uses a buffer after its release}}
  kernel.copy %x to %a : (!v, !b) -> ()
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @double_release() attributes {kernel.released} {
  %a = kernel.allocate : !b
  kernel.release %a : !b
  // expected-error @below {{gives up a reference twice}}
  kernel.release %a : !b
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @leak() attributes {kernel.released} {
  // expected-error @below {{makes a reference that leaks}}
  %a = kernel.allocate : !b
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @release_of_an_argument(%x: !v) attributes {kernel.released} {
  // expected-error @below {{gives up memory that it does not own}}
  kernel.release %x : !v
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>
!flag = !lithe.tensor<[], i1>

func.func @release_in_one_branch(%c: !flag) attributes {kernel.released} {
  %a = kernel.allocate : !b
  // expected-error @below {{gives up a reference in only one branch}}
  lithe.cond %c {
    kernel.release %a : !b
    lithe.yield
  } else {
    lithe.yield
  } : (!flag) -> ()
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>
!flag = !lithe.tensor<[], i1>

func.func @release_on_each_trip(%c: !flag) attributes {kernel.released} {
  %a = kernel.allocate : !b
  // expected-error @below {{gives up an outer reference on each trip}}
  lithe.while %c state() {
    kernel.release %a : !b
    lithe.yield %c : !flag
  } : (!flag) -> ()
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>
!flag = !lithe.tensor<[], i1>

func.func @state_that_leaks(%c: !flag, %x: !v) attributes {kernel.released} {
  %first = kernel.retain %x : !v
  // expected-error @below {{has state whose reference leaks}}
  %last = lithe.while %c state(%first) {
  ^bb0(%state: !v):
    %next = kernel.retain %x : !v
    lithe.yield %c, %next : !flag, !v
  } : (!flag, !v) -> !v
  kernel.release %last : !v
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @use_after_handing_on(%x: !v) attributes {kernel.released} {
  %a = kernel.allocate : !b
  %t = kernel.contents %a : (!b) -> !v
  %w = kernel.writable %t : (!v) -> !b
  // expected-error @below {{uses a buffer after its release}}
  %sums = lithe.cumsum %t axis 0 : !v
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @read_after_overwrite(%x: !v) {
  %a = kernel.allocate : !b
  %t = kernel.contents %a : (!b) -> !v
  kernel.copy %x to %a : (!v, !b) -> ()
  // expected-error @below {{reads a value that has been overwritten}}
  %sums = lithe.cumsum %t axis 0 : !v
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @read_of_an_updated_variable(%x: !v) {
  %old = lithe.read_variable 0 : !v
  kernel.commit
  %first = kernel.variable 0 : !b
  %second = kernel.variable 1 : !b
  %y = kernel.fused(%x) into(%first) rows <1> widths <[4]> [true] {
  ^bb0(%e: !v):
    %r = lithe.unary neg %e : !v
    lithe.yield %r : !v
  } : (!v, !b) -> !v
  // expected-error @below {{reads a value that has been overwritten}}
  %z = kernel.fused(%old) into(%second) rows <1> widths <[4]> [true] {
  ^bb0(%e: !v):
    %r = lithe.unary neg %e : !v
    lithe.yield %r : !v
  } : (!v, !b) -> !v
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @reuse_of_an_argument(%x: !v) {
  // expected-error @below {{takes memory that may have another holder}}
  %a = kernel.reuse %x : (!v) -> !b
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @write_to_shared_memory(%x: !v) {
  %a = kernel.allocate : !b
  %t = kernel.contents %a : (!b) -> !v
  %other = kernel.retain %t : !v
  // expected-error @below {{writes memory that has another holder}}
  kernel.copy %x to %a : (!v, !b) -> ()
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>
!flag = !lithe.tensor<[], i1>

func.func @write_from_a_loop(%c: !flag, %x: !v) {
  %a = kernel.allocate : !b
  lithe.while %c state() {
    // expected-error @below {{writes memory of an enclosing block}}
    kernel.copy %x to %a : (!v, !b) -> ()
    lithe.yield %c : !flag
  } : (!flag) -> ()
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @write_before_the_commit(%x: !v) {
  %a = kernel.variable 0 : !b
  // expected-error @below {{writes a variable before the commit}}
  %y = kernel.fused(%x) into(%a) rows <1> widths <[4]> [true] {
  ^bb0(%e: !v):
    %r = lithe.unary neg %e : !v
    lithe.yield %r : !v
  } : (!v, !b) -> !v
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>
!ids = !lithe.tensor<[n], i32>

func.func @write_beyond_the_recorded_rows(%x: !v, %ids: !ids) {
  %old = kernel.lend 0 : !v
  %a = kernel.writable %old rows %ids : (!v, !ids) -> !b
  // expected-error @below {{writes more than was made writable}}
  kernel.copy %x to %a : (!v, !b) -> ()
  %t = kernel.contents %a : (!b) -> !v
  kernel.settle 0, %t : !v
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>
!part = !lithe.tensor<[2], f32>

func.func @write_beside_the_recorded_slice(%x: !part) {
  %old = kernel.lend 0 : !v
  %a = kernel.writable %old slice <[2]> at <[0]> : (!v) -> !b
  // expected-error @below {{writes more than was made writable}}
  kernel.copy_to_slice %x to %a at <[1]> : (!part, !b) -> ()
  %t = kernel.contents %a : (!b) -> !v
  kernel.settle 0, %t : !v
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @loan_with_no_end() {
  // expected-error @below {{lends a variable that is never settled}}
  %old = kernel.lend 0 : !v
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @loan_beside_a_read() {
  %read = lithe.read_variable 0 : !v
  // expected-error @below {{lends a variable that has another name}}
  %old = kernel.lend 0 : !v
  kernel.settle 0, %old : !v
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @allocation_after_the_commit() {
  kernel.commit
  // expected-error @below {{can fail, but is after the commit}}
  %a = kernel.allocate : !b
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>
!flag = !lithe.tensor<[], i1>

func.func @check_after_the_commit(%c: !flag) {
  kernel.commit
  // expected-error @below {{can fail, but is after the commit}}
  %same = lithe.check %c guards %c "no" () <[]> : (!flag, !flag) -> !flag
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @scratch_after_the_commit(%x: !lithe.tensor<[4, 9], f32>) {
  kernel.commit
  %a = kernel.variable 0 : !b
  // expected-error @below {{can fail, but is after the commit}}
  %y = kernel.fused(%x) into(%a) rows <4> widths <[1]> [false] {
  ^bb0(%e: !lithe.tensor<[4, 9], f32>):
    %r = lithe.reduce sum %e axes [1] : (!lithe.tensor<[4, 9], f32>) -> !lithe.tensor<[4, 1], f32>
    lithe.yield %r : !lithe.tensor<[4, 1], f32>
  } : (!lithe.tensor<[4, 9], f32>, !b) -> !lithe.tensor<[4, 1], f32>
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @input_that_overlaps_a_result() {
  %a = kernel.allocate : !b
  %t = kernel.contents %a : (!b) -> !v
  // expected-error @below {{reads memory that overlaps what it writes}}
  %y = kernel.fused(%t) into(%a) rows <1> widths <[4]> [false] {
  ^bb0(%e: !v):
    %r = lithe.slice %e axis 0 start <3> step -1 : (!v) -> !v
    lithe.yield %r : !v
  } : (!v, !b) -> !v
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>

func.func @results_that_overlap(%x: !v) {
  %a = kernel.allocate : !b
  // expected-error @below {{writes two results that overlap}}
  %y:2 = kernel.fused(%x) into(%a, %a) rows <1> widths <[4, 4]> [true] {
  ^bb0(%e: !v):
    %r = lithe.unary neg %e : !v
    lithe.yield %r, %e : !v, !v
  } : (!v, !b, !b) -> (!v, !v)
  kernel.commit
  return
}

// -----

!v = !lithe.tensor<[4], f32>
!b = !kernel.buffer<[4], f32>
!part = !lithe.tensor<[2], f32>

func.func @slice_that_overlaps_its_source() {
  %a = kernel.allocate : !b
  %t = kernel.contents %a : (!b) -> !v
  %part = kernel.view %t at <0> : (!v) -> !part
  // expected-error @below {{reads memory that overlaps what it writes}}
  kernel.copy_to_slice %part to %a at <[1]> : (!part, !b) -> ()
  kernel.commit
  return
}
