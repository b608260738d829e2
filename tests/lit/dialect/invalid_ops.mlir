// RUN: lithe-opt %s --split-input-file --verify-diagnostics

func.func @constant_of_another_shape() {
  // expected-error @+1 {{result must be}}
  %0 = lithe.constant dense<[1, 2]> : tensor<2xi32> -> !lithe.tensor<[3], i32>
  return
}

// -----

func.func @fill_of_another_type() {
  // expected-error @+1 {{result must be}}
  %0 = lithe.fill 1 : i32 -> !lithe.tensor<[3], f32>
  return
}

// -----

func.func @iota_past_the_last_axis() {
  // expected-error @+1 {{axis 1 is out of range for rank 1}}
  %0 = lithe.iota axis 1 : !lithe.tensor<[3], i64>
  return
}

// -----

func.func @exp_of_integers(%x: !lithe.tensor<[n], i32>) {
  // expected-error @+1 {{exp does not take}}
  %0 = lithe.unary exp %x : !lithe.tensor<[n], i32>
  return
}

// -----

func.func @sum_of_bools(%x: !lithe.tensor<[n], i1>) {
  // expected-error @+1 {{add does not take}}
  %0 = lithe.binary add %x, %x : !lithe.tensor<[n], i1>
  return
}

// -----

func.func @select_that_broadcasts(%c: !lithe.tensor<[], i1>, %x: !lithe.tensor<[n], f32>) {
  // expected-error @+1 {{condition must be}}
  %0 = lithe.select %c, %x, %x
      : (!lithe.tensor<[], i1>, !lithe.tensor<[n], f32>, !lithe.tensor<[n], f32>) -> !lithe.tensor<[n], f32>
  return
}

// -----

func.func @broadcast_of_an_unknown_dim(%x: !lithe.tensor<[n], f32>) {
  // expected-error @+1 {{can only stretch axes of static size 1}}
  %0 = lithe.broadcast %x : (!lithe.tensor<[n], f32>) -> !lithe.tensor<[3], f32>
  return
}

// -----

func.func @reshape_to_another_count(%x: !lithe.tensor<[n], f32>) {
  // expected-error @+1 {{element count must be n, but is n + 1}}
  %0 = lithe.reshape %x : (!lithe.tensor<[n], f32>) -> !lithe.tensor<[n + 1], f32>
  return
}

// -----

func.func @transpose_that_repeats(%x: !lithe.tensor<[n, 4], f32>) {
  // expected-error @+1 {{repeats an axis}}
  %0 = lithe.transpose %x [1, 1] : (!lithe.tensor<[n, 4], f32>) -> !lithe.tensor<[4, 4], f32>
  return
}

// -----

func.func @slice_past_the_end(%x: !lithe.tensor<[n, 4], f32>) {
  // expected-error @+1 {{reaches outside its axis}}
  %0 = lithe.slice %x axis 1 start <3> step 1 : (!lithe.tensor<[n, 4], f32>) -> !lithe.tensor<[n, 2], f32>
  return
}

// -----

func.func @unslice_that_stands_still(%x: !lithe.tensor<[n], f32>) {
  // expected-error @+1 {{step must not be 0}}
  %0 = lithe.unslice %x axis 0 start <0> step 0 : (!lithe.tensor<[n], f32>) -> !lithe.tensor<[n], f32>
  return
}

// -----

func.func @gather_by_floats(%x: !lithe.tensor<[n], f32>) {
  // expected-error @+1 {{indices must have i32 or i64 elements}}
  %0 = lithe.gather %x, %x : (!lithe.tensor<[n], f32>, !lithe.tensor<[n], f32>) -> !lithe.tensor<[n], f32>
  return
}

// -----

func.func @concat_of_another_length(%x: !lithe.tensor<[n], f32>) {
  // expected-error @+1 {{result must be}}
  %0 = lithe.concat %x, %x axis 0 : (!lithe.tensor<[n], f32>, !lithe.tensor<[n], f32>) -> !lithe.tensor<[n], f32>
  return
}

// -----

func.func @reduce_out_of_order(%x: !lithe.tensor<[n, 4], f32>) {
  // expected-error @+1 {{axes must ascend}}
  %0 = lithe.reduce sum %x axes [1, 0] : (!lithe.tensor<[n, 4], f32>) -> !lithe.tensor<[1, 1], f32>
  return
}

// -----

func.func @matmul_of_unequal_depths(%x: !lithe.tensor<[n, 4], f32>) {
  // expected-error @+1 {{rhs must be}}
  %0 = lithe.matmul %x, %x : (!lithe.tensor<[n, 4], f32>, !lithe.tensor<[n, 4], f32>) -> !lithe.tensor<[n, 4], f32>
  return
}

// -----

func.func @empty_splits(%s: !lithe.tensor<[0], i64>) {
  // expected-error @+1 {{splits must not be empty}}
  %0 = lithe.row_ids %s : (!lithe.tensor<[0], i64>) -> !lithe.tensor<[0], i64>
  return
}

// -----

func.func @message_without_its_value(%x: !lithe.tensor<[n], f32>) {
  // expected-error @+1 {{placeholder with no value}}
  lithe.print "{v1}"(%x) <[]> : (!lithe.tensor<[n], f32>) -> ()
  return
}

// -----

func.func @variable_of_unknown_size(%x: !lithe.tensor<[n], f32>) {
  // expected-error @+1 {{must have a static shape}}
  lithe.assign_variable 0, %x : !lithe.tensor<[n], f32>
  return
}

// -----

func.func @write_of_another_shape(%a: !lithe.array<!lithe.tensor<[3], f32>>, %i: !lithe.tensor<[], i64>, %x: !lithe.tensor<[n], f32>) {
  // expected-error @+1 {{is not an element of}}
  %0 = lithe.array_write %a, %i, %x
      : (!lithe.array<!lithe.tensor<[3], f32>>, !lithe.tensor<[], i64>, !lithe.tensor<[n], f32>)
      -> !lithe.array<!lithe.tensor<[3], f32>>
  return
}

// -----

func.func @branch_that_yields_too_little(%c: !lithe.tensor<[], i1>) {
  // expected-error @+1 {{needs 1 yielded values, but has 0}}
  %0 = lithe.cond %c { lithe.yield } else { lithe.yield }
      : (!lithe.tensor<[], i1>) -> !lithe.tensor<[], i1>
  return
}

// -----

func.func @loop_without_a_condition(%c: !lithe.tensor<[], i1>, %x: !lithe.tensor<[n], f32>) {
  // expected-error @+1 {{next condition must be}}
  lithe.while %c state() {
    lithe.yield %x : !lithe.tensor<[n], f32>
  } : (!lithe.tensor<[], i1>) -> ()
  return
}

// -----

func.func @blocks_that_miss_a_row(%x: !lithe.tensor<[n], f32>) {
  // expected-error @+1 {{number of rows must be n + 1, but is n}}
  lithe.scan trips <n + 1> state() sequences(%x) splits() <[]> {
  ^bb0(%row: !lithe.tensor<[1], f32>):
    lithe.yield
  } : (!lithe.tensor<[n], f32>) -> ()
  return
}

// -----

func.func @gradient_without_a_cotangent(%x: !lithe.tensor<[n], f32>) {
  // expected-error @+1 {{needs 1 cotangents, but has 0}}
  %0 = lithe.gradient of(%x) times() for(%x) []
      : (!lithe.tensor<[n], f32>, !lithe.tensor<[n], f32>) -> !lithe.tensor<[n], f32>
  return
}
