/* A caller in strict C99: the header must compile there without a warning, and the library link. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "skatter.h"

#define CHECK(condition)                                                      \
  do {                                                                        \
    if (!(condition)) {                                                       \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
      exit(EXIT_FAILURE);                                                     \
    }                                                                         \
  } while (0)

static DLTensor vector(void* data, uint8_t type_code, int64_t* length) {
  const DLTensor tensor = {
      .data = data, .device = {kDLCPU, 0}, .ndim = 1, .dtype = {type_code, 32, 1}, .shape = length};
  return tensor;
}

static void* align(char* memory) {
  return memory + (0 - (uintptr_t)memory) % SKATTER_WORKSPACE_ALIGNMENT;
}

int main(void) {
  float values[] = {1, 2, 4};
  int32_t id_values[] = {2, 0, 2};
  float results[] = {-1, -1, -1};
  int64_t length = 3;
  const DLTensor data = vector(values, kDLFloat, &length);
  const DLTensor ids = vector(id_values, kDLInt, &length);
  const DLTensor out = vector(results, kDLFloat, &length);

  skatter_segment_reduce_options options = {.struct_size = sizeof(options), .ids.tensor = &ids};
  CHECK(skatter_infer_num_segments(NULL, &ids, &options.num_segments).code == SKATTER_OK);
  skatter_shape shape;
  CHECK(skatter_segment_reduce_shape(&data, &options, &shape).code == SKATTER_OK);
  CHECK(shape.ndim == 1 && shape.extents[0] == 3);
  CHECK(skatter_segment_reduce(NULL, &data, &options, &out, NULL).code == SKATTER_OK);
  CHECK(results[0] == 2 && results[1] == 0 && results[2] == 5);

  size_t storage_bytes = 0;
  size_t workspace_bytes = 0;
  CHECK(skatter_plan_workspace(NULL, &ids, 3, NULL, &storage_bytes, &workspace_bytes).code ==
        SKATTER_OK);
  char* storage = malloc(storage_bytes + SKATTER_WORKSPACE_ALIGNMENT);
  CHECK(storage != NULL);
  skatter_plan plan;
  CHECK(skatter_plan_build(NULL, &ids, 3, NULL, align(storage), storage_bytes, &plan).code ==
        SKATTER_OK);
  const skatter_segment_reduce_options planned = {
      .struct_size = sizeof(planned), .ids.plan = &plan, .reduce = SKATTER_REDUCE_PROD};
  CHECK(skatter_segment_reduce(NULL, &data, &planned, &out, NULL).code == SKATTER_OK);
  CHECK(results[0] == 2 && results[1] == 1 && results[2] == 4);
  free(storage);

  id_values[1] = 3;
  const skatter_status status = skatter_segment_reduce(NULL, &data, &options, &out, NULL);
  CHECK(status.code == SKATTER_INDEX_OUT_OF_RANGE && strstr(status.message, "ids[1]") != NULL);
  return EXIT_SUCCESS;
}
