/* A user's shared library with skatter inside, for host_test.py. */
#include <pthread.h>
#include <skatter.h>
#include <stdlib.h>
#include <unistd.h>

enum { kSide = 512 };

/* Makes a call that is large enough for `num_threads`, and returns whether it was right. */
int Transpose(int num_threads) {
  float* data = calloc(2 * sizeof(float), (size_t)kSide * kSide);
  if (data == NULL) return 0;
  float* result = data + kSide * kSide;
  int64_t shape[] = {kSide, kSide};
  const DLTensor in = {data, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
  const DLTensor out = {result, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
  const skatter_context context = {.struct_size = sizeof(context), .num_threads = num_threads};
  data[1] = 7;
  const int is_right =
      skatter_transpose(&context, &in, NULL, &out).code == SKATTER_OK && result[kSide] == 7;
  free(data);
  return is_right;
}

static void* TransposeForever(void* unused) {
  while (Transpose(4)) {
  }
  _exit(1);
  return unused;
}

int StartCalling(void) {
  pthread_t thread;
  return pthread_create(&thread, NULL, TransposeForever, NULL) == 0;
}

/* A library may make calls while it is being unloaded, and these may want more threads. */
__attribute__((destructor)) static void TransposeAtTheEnd(void) {
  if (!Transpose(6)) _exit(1);
}
