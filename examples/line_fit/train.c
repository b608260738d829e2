/* Fits y = 3x - 1 from plain C, on batches of changing size. */

#include <stdio.h>
#include <stdlib.h>

#include "line.h"

static void Check(lithe_status status) {
  if (status == LITHE_OK) return;
  fprintf(stderr, "error: %s\n", lithe_last_error());
  exit(1);
}

static float ReadScalar(const lithe_instance* instance, const char* name) {
  lithe_tensor value;
  Check(lithe_read_variable(instance, name, &value));
  const float number = *(const float*)value.data;
  lithe_release(value.owner);
  return number;
}

int main(void) {
  lithe_instance* instance = NULL;
  Check(lithe_create(&line_library, NULL, &instance));
  for (int step = 0; step < 200; ++step) {
    float x[8];
    float y[8];
    const int n = 1 + step % 8;
    for (int i = 0; i < n; ++i) {
      x[i] = (float)((step + 7 * i) % 21 - 10) / 10;
      y[i] = 3 * x[i] - 1;
    }
    const lithe_tensor xs = {LITHE_FLOAT32, 1, {n}, x, NULL};
    const lithe_tensor ys = {LITHE_FLOAT32, 1, {n}, y, NULL};
    float loss = 0;
    Check(line_step(instance, xs, ys, &loss));
    if (step % 50 == 0) printf("step %d: loss %.4f\n", step, loss);
  }
  printf("slope %.3f, offset %.3f\n", ReadScalar(instance, "slope"),
         ReadScalar(instance, "offset"));
  lithe_destroy(instance);
  return 0;
}
