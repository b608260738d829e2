/* Goes on training the step that finetune.py exported, with no Python:
     train WEIGHTS.safetensors BATCHES.bin TRAINED.safetensors */

#include <stdio.h>
#include <stdlib.h>

#include "tagger.h"

static void Fail(const char* reason) {
  fprintf(stderr, "error: %s\n", reason);
  exit(1);
}

static void Check(lithe_status status) {
  if (status != LITHE_OK) Fail(lithe_last_error());
}

static lithe_tensor ReadVector(FILE* file, int64_t length) {
  const size_t count = (size_t)length;
  int64_t* data = length > 0 ? calloc(count, sizeof(int64_t)) : NULL;
  if (data == NULL || fread(data, sizeof(int64_t), count, file) != count) {
    Fail("the file of batches is cut short");
  }
  return (lithe_tensor){LITHE_INT64, 1, {length}, data, NULL};
}

static lithe_ragged ReadTokens(FILE* file, const lithe_tensor* splits) {
  const int64_t rows = splits->dims[0] - 1;
  const int64_t total = ((const int64_t*)splits->data)[rows];
  return (lithe_ragged){
      2, {rows, LITHE_RAGGED}, ReadVector(file, total), splits, NULL};
}

int main(int argc, char** argv) {
  if (argc != 4) Fail("give the weights, the batches and the file to write");
  FILE* batches = fopen(argv[2], "rb");
  if (batches == NULL) Fail("cannot open the file of batches");
  lithe_instance* instance = NULL;
  lithe_instance_options options = LITHE_INSTANCE_OPTIONS_INIT;
  options.weights_path = argv[1];
  Check(lithe_create(&tagger_library, &options, &instance));

  int64_t rows = 0;
  for (int step = 0; fread(&rows, sizeof(rows), 1, batches) == 1; ++step) {
    const lithe_tensor splits = ReadVector(batches, rows + 1);
    const lithe_ragged ids = ReadTokens(batches, &splits);
    const lithe_ragged labels = ReadTokens(batches, &splits);
    float loss = 0;
    Check(tagger_step(instance, ids, labels, &loss));
    printf("step %d: loss %.4f\n", step, loss);
    free((void*)splits.data);
    free((void*)ids.values.data);
    free((void*)labels.values.data);
  }
  Check(lithe_save(instance, argv[3]));
  lithe_destroy(instance);
  fclose(batches);
  return 0;
}
