/* Trains with a compiled library on two or more ranks, from C99. */

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "lithe/mpi_c_api.h"
#include "ranked.h"

#define EXPECT(condition) expect((condition), #condition, __LINE__)
#define OK(call) EXPECT((call) == LITHE_OK)

/* NOLINTBEGIN(readability-identifier-naming): this is C. */

static void expect(bool holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "client.c:%d: %s\nlast error: %s\n", line, text,
          lithe_last_error());
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static bool says(const char* text) {
  return strstr(lithe_last_error(), text) != NULL;
}

static lithe_tensor floats(int64_t size, const float* data) {
  const lithe_tensor tensor = {LITHE_FLOAT32, 1, {size}, data, NULL};
  return tensor;
}

static bool weight_is(lithe_instance* instance, double wanted) {
  lithe_tensor value;
  OK(lithe_read_variable(instance, "w", &value));
  const double found = *(const float*)value.data;
  lithe_release(value.owner);
  return fabs(found - wanted) < 1e-5;
}

int main(int argc, char** argv) {
  MPI_Comm world = MPI_COMM_WORLD;
  const lithe_communicator too_early = lithe_mpi_communicator(&world);
  MPI_Init(&argc, &argv);
  lithe_communicator ranks = lithe_mpi_communicator(&world);
  const int rank = ranks.rank;
  lithe_instance* instance = NULL;
  OK(lithe_create(&ranked_library, NULL, &instance));

  /* The joined batch is x = {1, 1, 2} and y = 2x. Rank 2 has none of it. */
  const float xs[] = {1, 1, 2}, ys[] = {2, 2, 4};
  const int64_t size = rank < 2 ? rank + 1 : 0;
  const lithe_tensor x = floats(size, xs + rank), y = floats(size, ys + rank);
  float loss = 0;
  EXPECT(ranked_step(instance, x, y, &loss) == LITHE_FAILED_PRECONDITION);
  ranks.rank = ranks.rank_count;
  EXPECT(lithe_set_communicator(instance, &ranks) == LITHE_INVALID_ARGUMENT);
  ranks.rank = rank;
  EXPECT(lithe_set_communicator(instance, &too_early) ==
         LITHE_FAILED_PRECONDITION);
  lithe_communicator oldest = ranks;
  oldest.size = offsetof(lithe_communicator, why_unusable);
  OK(lithe_set_communicator(instance, &oldest));
  OK(lithe_set_communicator(instance, &ranks));

  /* Only rank 0's start counts. */
  const float start = (float)rank;
  const lithe_tensor w = {LITHE_FLOAT32, 0, {0}, &start, NULL};
  OK(lithe_set_variable(instance, "w", &w));
  OK(ranked_step(instance, x, y, &loss));
  EXPECT(fabs(loss - 8) < 1e-5);
  EXPECT(weight_is(instance, 0.8));

  const lithe_tensor bad[] = {floats(3, xs), floats(2, NULL)};
  for (int i = 0; i < 2; ++i) {
    EXPECT(ranked_step(instance, rank == 1 ? bad[i] : x, y, &loss) ==
           LITHE_INVALID_ARGUMENT);
    EXPECT(says("rank 1: "));
  }
  if (rank == 1) lithe_cancel(instance);
  EXPECT(ranked_step(instance, x, y, &loss) == LITHE_CANCELLED);
  lithe_resume(instance);
  EXPECT(weight_is(instance, 0.8));
  OK(ranked_step(instance, x, y, &loss));
  EXPECT(weight_is(instance, 1.28));

  float draws[2];
  for (int i = 0; i < 2; ++i) {
    OK(lithe_seed(instance, 5));
    OK(ranked_draw(instance, &draws[i]));
  }
  EXPECT(draws[0] == draws[1]);
  MPI_Bcast(&draws[0], 1, MPI_FLOAT, 0, world);
  EXPECT((draws[0] == draws[1]) == (rank == 0));

  MPI_Finalize();
  if (ranked_step(instance, x, y, &loss) == LITHE_OK) return 1;
  if (!says("MPI has ended")) return 1;
  lithe_destroy(instance);
  return 0;
}

/* NOLINTEND */
