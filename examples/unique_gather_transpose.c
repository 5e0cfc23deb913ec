/* Looks up each distinct id of a batch in an embedding table, and lays the rows out head by head.
 *
 * How many ids are distinct depends on the data, and so do the shapes of the gather and of the
 * transpose. Yet one workspace, sized for the largest batch before any is seen, serves every call,
 * and the library allocates nothing. */
#define _POSIX_C_SOURCE 200112L /* NOLINT(bugprone-reserved-identifier): for posix_memalign. */

#include <inttypes.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "skatter.h"

enum { kMaxIds = 8, kVocabulary = 5, kHeads = 2, kFeatures = 4 };

static const DLDataType kInt32 = {kDLInt, 32, 1};
static const DLDataType kInt64 = {kDLInt, 64, 1};
static const DLDataType kFloat32 = {kDLFloat, 32, 1};

static const int32_t kHeadsFirst[] = {1, 0, 2};
static const skatter_unique_options kUnique = {.order = SKATTER_UNIQUE_ORDER_FIRST,
                                               .return_inverse = 1};
static const skatter_transpose_options kTranspose = {.perm = kHeadsFirst, .perm_length = 3};

static float table[kVocabulary][kHeads][kFeatures];

/* Every result, with room for the largest batch. */
typedef struct Results {
  int64_t count;
  int32_t distinct[kMaxIds];
  int64_t inverse[kMaxIds];
  float rows[kMaxIds * kHeads * kFeatures];
  float by_head[kHeads * kMaxIds * kFeatures];
} Results;

static void Check(skatter_status status) {
  if (status.code == SKATTER_OK) return;
  fprintf(stderr, "%s\n", status.message);
  exit(EXIT_FAILURE);
}

/* Null strides mean row-major. */
static DLTensor View(void* data, DLDataType dtype, int32_t ndim, int64_t* shape) {
  const DLTensor tensor = {data, {kDLCPU, 0}, ndim, dtype, shape, NULL, 0};
  return tensor;
}

/* Stands in for the program's own thread pool. Without one, the library would start threads. */
static void ParallelFor(void* pool, int32_t count, skatter_task task, void* closure) {
  (void)pool;
  for (int32_t i = 0; i < count; ++i) task(closure, i);
}

/* Queries read no data, and what serves the largest extents also serves smaller ones. */
static size_t WorkspaceBytes(const skatter_context* context) {
  const DLTensor ids = View(NULL, kInt32, 1, (int64_t[]){kMaxIds});
  const DLTensor embeddings = View(NULL, kFloat32, 3, (int64_t[]){kVocabulary, kHeads, kFeatures});
  const DLTensor rows = View(NULL, kFloat32, 3, (int64_t[]){kMaxIds, kHeads, kFeatures});
  size_t bytes[3];
  Check(skatter_unique_workspace(context, &ids, &kUnique, &bytes[0]));
  Check(
      skatter_gather_workspace(context, &embeddings, (skatter_index){&ids, NULL}, NULL, &bytes[1]));
  Check(skatter_transpose_workspace(context, &rows, &kTranspose, &bytes[2]));
  const size_t most = bytes[0] > bytes[1] ? bytes[0] : bytes[1];
  return most > bytes[2] ? most : bytes[2];
}

static void LookUp(const skatter_context* context, int32_t* batch, int64_t length, Results* out) {
  const DLTensor ids = View(batch, kInt32, 1, &length);
  const DLTensor padded = View(out->distinct, kInt32, 1, &length);
  const DLTensor inverse = View(out->inverse, kInt64, 1, &length);
  const DLTensor count = View(&out->count, kInt64, 0, NULL);
  Check(skatter_unique(context, &ids, &kUnique, &padded, NULL, &inverse, NULL, &count));

  /* From here on the shapes follow the count. */
  const DLTensor distinct = View(out->distinct, kInt32, 1, &out->count);
  const DLTensor embeddings = View(table, kFloat32, 3, (int64_t[]){kVocabulary, kHeads, kFeatures});
  const DLTensor rows = View(out->rows, kFloat32, 3, (int64_t[]){out->count, kHeads, kFeatures});
  Check(skatter_gather(context, &embeddings, (skatter_index){&distinct, NULL}, NULL, &rows));

  skatter_shape shape;
  Check(skatter_transpose_shape(&rows, &kTranspose, &shape));
  const DLTensor by_head = View(out->by_head, kFloat32, shape.ndim, shape.extents);
  Check(skatter_transpose(context, &rows, &kTranspose, &by_head));
}

static void Print(const Results* results, int64_t length) {
  printf("distinct:");
  for (int64_t i = 0; i < results->count; ++i) printf(" %" PRId32, results->distinct[i]);
  printf("\ninverse:");
  for (int64_t i = 0; i < length; ++i) printf(" %" PRId64, results->inverse[i]);
  const float* next = results->by_head;
  for (int head = 0; head < kHeads; ++head) {
    printf("\nhead %d:", head);
    for (int64_t i = 0; i < results->count * kFeatures; ++i) printf(" %g", *next++);
  }
  printf("\n");
}

int main(void) {
  for (int i = 0; i < kVocabulary * kHeads * kFeatures; ++i) {
    table[i / (kHeads * kFeatures)][i / kFeatures % kHeads][i % kFeatures] = (float)i;
  }

  skatter_context context = {.struct_size = sizeof(context), .parallel_for = ParallelFor};
  context.workspace_bytes = WorkspaceBytes(&context);
  if (posix_memalign(&context.workspace, SKATTER_WORKSPACE_ALIGNMENT, context.workspace_bytes)) {
    fprintf(stderr, "cannot allocate the workspace\n");
    return EXIT_FAILURE;
  }

  int32_t batches[][kMaxIds] = {{0, 1, 0}, {4, 4, 2, 4, 0, 2, 2, 4}};
  const int64_t lengths[] = {3, 8};
  for (int i = 0; i < 2; ++i) {
    Results results;
    LookUp(&context, batches[i], lengths[i], &results);
    Print(&results, lengths[i]);
  }
  free(context.workspace);
  return EXIT_SUCCESS;
}
