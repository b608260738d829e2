/* Calls the function of export.cc. The build names the library. */

#include <stdio.h>
#include <string.h>

#include HEADER

static int Fail(const char* what) {
  fprintf(stderr, "%s: %s\n", what, lithe_last_error());
  return 1;
}

int main(void) {
  lithe_instance* instance = NULL;
  double slope = 0;
  if (lithe_create(&LIBRARY, NULL, &instance)) return Fail("create");
  if (RUN(instance, 200, &slope) != LITHE_INVALID_ARGUMENT ||
      !strstr(lithe_last_error(), "ExpInC: {200} is too large")) {
    return Fail("a bad call");
  }
  if (RUN(instance, 0, &slope) || slope != 0.5) return Fail("a good call");
  lithe_destroy(instance);
  return 0;
}
