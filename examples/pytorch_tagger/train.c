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

static lithe_tensor ReadTokens(FILE* file, const int64_t* dims) {
  const size_t count = (size_t)dims[0] * (size_t)dims[1];
  int64_t* data = calloc(count, sizeof(int64_t));
  if (data == NULL || fread(data, sizeof(int64_t), count, file) != count) {
    Fail("the file of batches is cut short");
  }
  return (lithe_tensor){LITHE_INT64, 2, {dims[0], dims[1]}, data, NULL};
}

int main(int argc, char** argv) {
  if (argc != 4) Fail("give the weights, the batches and the file to write");
  FILE* batches = fopen(argv[2], "rb");
  if (batches == NULL) Fail("cannot open the file of batches");
  lithe_instance* instance = NULL;
  lithe_instance_options options = LITHE_INSTANCE_OPTIONS_INIT;
  options.weights_path = argv[1];
  Check(lithe_create(&tagger_library, &options, &instance));

  int64_t dims[2];
  for (int step = 0; fread(dims, sizeof(dims), 1, batches) == 1; ++step) {
    const lithe_tensor ids = ReadTokens(batches, dims);
    const lithe_tensor mask = ReadTokens(batches, dims);
    const lithe_tensor labels = ReadTokens(batches, dims);
    float loss = 0;
    Check(tagger_step(instance, ids, mask, labels, &loss));
    printf("step %d: loss %.4f\n", step, loss);
    free((void*)ids.data);
    free((void*)mask.data);
    free((void*)labels.data);
  }
  Check(lithe_save(instance, argv[3]));
  lithe_destroy(instance);
  fclose(batches);
  return 0;
}
