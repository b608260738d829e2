// RUN: lithe-opt %s --split-input-file --verify-diagnostics

!x = !lithe.tensor<[b, 6, 4], f32>
func.func @too_many_windows(%x: !x) {
  // expected-error @below {{the number of windows must be 5, but is 6}}
  %y = lithe.pool max %x {window = array<i64: 2>, strides = array<i64: 1>, dilations = array<i64: 1>,
                          padding = array<i64: 0, 0>} : (!x) -> !x
  return
}

// -----

!x = !lithe.tensor<[b, 6, 4], f32>
!w = !lithe.tensor<[1, 4, 4], f32>
func.func @too_few_channels(%x: !x, %w: !w) {
  // expected-error @below {{the number of channels must be 8, but is 4}}
  %y = lithe.conv %x, %w {window = array<i64: 1>, strides = array<i64: 1>, dilations = array<i64: 1>,
                          padding = array<i64: 0, 0>, groups = 2} : (!x, !w) -> !x
  return
}

// -----

!q = !lithe.tensor<[n, 3, 8], f32>
!k = !lithe.tensor<[n, 2, 8], f32>
func.func @uneven_heads(%q: !q, %k: !k) {
  // expected-error @below {{the number of heads must be 2, but is 3}}
  %y = lithe.attention %q, %k, %k causal none {scale = 1.0, dropout = 0.0} : (!q, !k, !k) -> !q
  return
}

// -----

!q = !lithe.tensor<[n, 3, 8], f32>
func.func @dropout_with_no_seed(%q: !q) {
  // expected-error @below {{and a seed, or neither}}
  %y = lithe.attention %q, %q, %q causal none {scale = 1.0, dropout = 0.5} : (!q, !q, !q) -> !q
  return
}

// -----

!x = !lithe.tensor<[n, 8], f32>
func.func @a_missing_cotangent(%x: !x) {
  // expected-error @below {{needs 2 results, but has 1}}
  %y = lithe.norm_grad %x, %x scale %x axes [1] {epsilon = 0.1} : (!x, !x, !x) -> !x
  return
}
