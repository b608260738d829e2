// RUN: lithe-opt %s --split-input-file --verify-diagnostics

func.func @unbound_dim() {
  // expected-error @+1 {{uses the unbound symbol n}}
  %0 = lithe.iota axis 0 : !lithe.tensor<[n], i64>
  return
}

// -----

func.func @unbound_attribute() {
  // expected-error @+1 {{uses the unbound symbol n}}
  %0 = lithe.size <n> : !lithe.tensor<[], i64>
  return
}

// -----

// expected-error @+1 {{uses the unbound symbol n}}
func.func @dim_that_cannot_bind(%x: !lithe.tensor<[2*n], f32>) {

  return
}

// -----

// expected-error @+1 {{has elements other than}}
func.func @unsupported_element(%x: !lithe.tensor<[n], f16>) {

  return
}

// -----

// expected-error @+1 {{has a negative dim}}
func.func @negative_dim(%x: !lithe.tensor<[-1], f32>) {

  return
}

// -----

// expected-error @+1 {{has a ? that is not}}
func.func @varying_dim_outside_an_array(%x: !lithe.tensor<[?], f32>) {

  return
}

// -----

// expected-error @+1 {{is not made of lithe tensors}}
func.func @foreign_type(%x: f32) {

  return
}

// -----

func.func @symbol_after_its_block(%c: !lithe.tensor<[], i1>, %i: !lithe.tensor<[], i64>) {
  lithe.cond %c {
    %k = lithe.bind_size %i : (!lithe.tensor<[], i64>) -> !lithe.tensor<[k, 0], i1>
    lithe.yield
  } else {
    lithe.yield
  } : (!lithe.tensor<[], i1>) -> ()
  // expected-error @+1 {{uses the unbound symbol k}}
  %0 = lithe.iota axis 0 : !lithe.tensor<[k], i64>
  return
}

// -----

func.func @branches_of_different_lengths(%c: !lithe.tensor<[], i1>, %x: !lithe.tensor<[n], f32>, %y: !lithe.tensor<[m], f32>) {
  // expected-error @+1 {{passes}}
  %0 = lithe.cond %c {
    lithe.yield %x : !lithe.tensor<[n], f32>
  } else {
    lithe.yield %y : !lithe.tensor<[m], f32>
  } : (!lithe.tensor<[], i1>) -> !lithe.tensor<[n], f32>
  return
}

// -----

func.func @segment_that_shadows(%x: !lithe.tensor<[n], f32>, %s: !lithe.tensor<[r + 1], i64>) {
  // expected-error @+1 {{binds n again}}
  lithe.scan trips <r> state() sequences() splits(%s) <[n]> {
    lithe.yield
  } : (!lithe.tensor<[r + 1], i64>) -> ()
  return
}
