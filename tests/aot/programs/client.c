/* A C99 client of the ABI, which links no compiler. It is also built with the
 * header of ABI version 1, so what is here must never need to change.
 *
 * client [TARGET] fails unless the library picks TARGET; "none" expects it to
 * refuse the CPU. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "sample.h"

#define EXPECT(condition) expect((condition), #condition, __LINE__)
#define OK(call) EXPECT((call) == LITHE_OK)

/* NOLINTBEGIN(readability-identifier-naming): this is C. */

static void expect(bool holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "client.c:%d: %s\nlast error: %s\n", line, text,
          lithe_last_error());
  exit(1);
}

static bool close_to(double found, double wanted) {
  return fabs(found - wanted) < 1e-5;
}

static bool says(const char* text) {
  return strstr(lithe_last_error(), text) != NULL;
}

static lithe_tensor vector(lithe_dtype dtype, int64_t size, const void* data) {
  const lithe_tensor tensor = {dtype, 1, {size}, data, NULL};
  return tensor;
}

static lithe_tensor floats(int64_t size, const float* data) {
  return vector(LITHE_FLOAT32, size, data);
}

static double scalar(lithe_instance* instance, const char* name) {
  lithe_tensor value;
  OK(lithe_read_variable(instance, name, &value));
  const double number = value.dtype == LITHE_INT64
                            ? (double)*(const int64_t*)value.data
                            : *(const float*)value.data;
  lithe_release(value.owner);
  return number;
}

/* One step of y = w * x, on batches of three sizes. */
static void trains(lithe_instance* instance) {
  const float x[3][3] = {{1, 2}, {3}, {1, 1, 2}};
  const float y[3][3] = {{2, 4}, {6}, {2, 2, 4}};
  const int64_t sizes[] = {2, 1, 3};
  const double losses[] = {10, 9, 1.28};
  const double weights[] = {1, 2.8, 2.48};
  for (int i = 0; i < 3; ++i) {
    float loss = 0;
    OK(sample_step(instance, floats(sizes[i], x[i]), floats(sizes[i], y[i]),
                   &loss));
    EXPECT(close_to(loss, losses[i]));
    EXPECT(close_to(scalar(instance, "w"), weights[i]));
  }
}

static void failed_calls_change_nothing(lithe_instance* instance) {
  const float data[6] = {1, 2, 3, 4, 5, 6};
  const int64_t sizes[][2] = {{4, 6}, {4, 1}, {0, 1}};
  const double w = scalar(instance, "w");
  float loss = -1;
  for (int i = 0; i < 3; ++i) {
    EXPECT(sample_step(instance, floats(sizes[i][0], data),
                       floats(sizes[i][1], data),
                       &loss) == LITHE_INVALID_ARGUMENT);
    EXPECT(says("\"x\"") && says("\"y\""));
  }
  EXPECT(sample_step(instance, floats(2, NULL), floats(2, data), &loss) ==
         LITHE_INVALID_ARGUMENT);
  EXPECT(says("argument \"x\": the data is null"));
  EXPECT(sample_subtract(instance, floats(3, data), floats(1, data), NULL) ==
         LITHE_INVALID_ARGUMENT);
  EXPECT(says("export_sample.cc") && says("Subtract"));

  OK(lithe_set_memory_limit(1 << 20));
  EXPECT(sample_draw(instance, 1 << 20, NULL) == LITHE_RESOURCE_EXHAUSTED);
  OK(lithe_set_memory_limit(0));
  lithe_cancel(instance);
  EXPECT(sample_spin(instance, true) == LITHE_CANCELLED);
  lithe_resume(instance);
  OK(sample_spin(instance, false));
  EXPECT(loss == -1 && scalar(instance, "w") == w);
  EXPECT(scalar(instance, "trips") == 7 && scalar(instance, "noise") == 1);
}

static void takes_ragged_values(lithe_instance* instance) {
  const float data[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  const float wanted[] = {5, 7, 9, 0, 0, 0, 7, 8, 9};
  int32_t starts[] = {0, 2, 2, 3};
  const lithe_tensor splits = vector(LITHE_INT32, 4, starts);
  const lithe_ragged rows = {3,
                             {3, LITHE_RAGGED, 3},
                             {LITHE_FLOAT32, 2, {3, 3}, data, NULL},
                             &splits,
                             NULL};
  lithe_tensor sums;
  lithe_ragged twice;
  OK(sample_groups(instance, rows, &sums, &twice));
  EXPECT(sums.rank == 2 && sums.dims[0] == 3 && sums.dims[1] == 3);
  for (int i = 0; i < 9; ++i) EXPECT(((const float*)sums.data)[i] == wanted[i]);
  EXPECT(twice.dims[1] == LITHE_RAGGED && twice.splits[0].dims[0] == 4);
  EXPECT(((const int64_t*)twice.splits[0].data)[2] == 2);
  EXPECT(((const float*)twice.values.data)[8] == 18);
  lithe_release(sums.owner);
  lithe_release(twice.owner);
  starts[2] = 1;
  EXPECT(sample_groups(instance, rows, NULL, NULL) == LITHE_INVALID_ARGUMENT);
}

static void takes_arrays(lithe_instance* instance) {
  const int32_t data[] = {1, 2, 3, 4};
  const lithe_tensor elements[] = {vector(LITHE_INT32, 3, data),
                                   vector(LITHE_INT32, 0, NULL)};
  const lithe_array list = {2, elements, NULL};
  lithe_array longer;
  OK(sample_append(instance, list, vector(LITHE_INT32, 2, data + 2), &longer));
  EXPECT(longer.length == 3 && longer.elements[0].dims[0] == 3);
  EXPECT(((const int32_t*)longer.elements[2].data)[1] == 4);
  lithe_release(longer.owner);
}

/* Large enough for vector tails and threads. */
static void multiplies(lithe_instance* instance) {
  enum { M = 67, K = 45, N = 37 };
  static float a[M * K], b[K * N];
  for (int i = 0; i < M * K; ++i) a[i] = sinf((float)i) / 2;
  for (int i = 0; i < K * N; ++i) b[i] = cosf((float)(3 * i));
  const lithe_tensor lhs = {LITHE_FLOAT32, 2, {M, K}, a, NULL};
  const lithe_tensor rhs = {LITHE_FLOAT32, 2, {K, N}, b, NULL};
  lithe_tensor result;
  OK(lithe_set_thread_count(2));
  OK(sample_layer(instance, lhs, rhs, &result));
  for (int m = 0; m < M; ++m) {
    double row[N], total = 0;
    for (int n = 0; n < N; ++n) {
      double sum = 0;
      for (int k = 0; k < K; ++k) sum += (double)a[m * K + k] * b[k * N + n];
      total += row[n] = exp(tanh(sum));
    }
    for (int n = 0; n < N; ++n) {
      EXPECT(close_to(((const float*)result.data)[m * N + n], row[n] / total));
    }
  }
  lithe_release(result.owner);
}

static float draw(lithe_instance* instance) {
  lithe_tensor drawn;
  OK(sample_draw(instance, 1, &drawn));
  const float number = *(const float*)drawn.data;
  lithe_release(drawn.owner);
  return number;
}

static void keeps_state(lithe_instance* first) {
  lithe_instance* second = NULL;
  OK(lithe_create(&sample_library, NULL, &second));
  EXPECT(scalar(second, "w") == 0);
  OK(lithe_seed(first, 5));
  OK(lithe_seed(second, 5));
  const float drawn = draw(first);
  EXPECT(draw(second) == drawn && draw(first) != drawn);

  const void* bytes = NULL;
  size_t size = 0;
  void* owner = NULL;
  OK(lithe_save_to_buffer(first, &bytes, &size, &owner));
  EXPECT(lithe_restore_from_buffer(second, bytes, size - 1, 0) ==
         LITHE_DATA_LOSS);
  OK(lithe_restore_from_buffer(second, bytes, size, 0));
  lithe_release(owner);
  EXPECT(scalar(second, "w") == scalar(first, "w"));
  EXPECT(draw(second) == draw(first));

  const float three = 3;
  lithe_tensor value = {LITHE_FLOAT32, 0, {0}, &three, NULL};
  OK(lithe_set_variable(second, lithe_variable_name(second, 0), &value));
  EXPECT(lithe_set_variable(second, "v", &value) == LITHE_NOT_FOUND);
  EXPECT(lithe_variable_count(second) == 3 && lithe_extra_count(second) == 2);
  EXPECT(scalar(second, "w") == 3 && scalar(first, "w") != 3);
  OK(lithe_read_extra(second, lithe_extra_name(second, 0), &value));
  lithe_destroy(second);
  EXPECT(value.dtype == LITHE_BYTE && value.dims[0] > 8);
  lithe_release(value.owner);
}

static void calls_odd_names(lithe_instance* instance) {
  const double terms[] = {3, 4};
  double sum = 0;
  OK(sample_script_error(instance, 1, 2, vector(LITHE_FLOAT64, 2, terms),
                         &sum));
  EXPECT(sum == 10);
  OK(sample_library_2(instance));
  OK(lithe_call(instance, lithe_find_function(&sample_library, "library"), NULL,
                0, NULL, 0));
}

int main(int argc, char** argv) {
  lithe_instance_options options = LITHE_INSTANCE_OPTIONS_INIT;
  lithe_instance* instance = NULL;
  const lithe_status status =
      lithe_create(&sample_library, &options, &instance);
  if (argc > 1 && strcmp(argv[1], "none") == 0) {
    EXPECT(status == LITHE_FAILED_PRECONDITION && says("this CPU runs only"));
    return 0;
  }
  OK(status);
  EXPECT(argc < 2 || strcmp(argv[1], lithe_target(instance)) == 0);
  trains(instance);
  failed_calls_change_nothing(instance);
  takes_ragged_values(instance);
  takes_arrays(instance);
  multiplies(instance);
  keeps_state(instance);
  calls_odd_names(instance);
  printf("passed on %s\n", lithe_target(instance));
  lithe_destroy(instance);
  return 0;
}

/* NOLINTEND(readability-identifier-naming) */
