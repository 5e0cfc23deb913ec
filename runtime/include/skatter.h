/* skatter's C ABI (C99): scatter, gather, segment, softmax, unique and transpose on DLPack tensors.
 *
 * Rules for every function:
 *  - It returns a status. A call that fails has written nothing.
 *  - Inputs may have any strides and byte offset; null strides mean row-major. Outputs may be
 *    strided, but must not overlap themselves, each other, an input or the workspace.
 *  - A zero-filled options or context struct means the defaults, and so does a null pointer to one.
 *    Set `struct_size` to the struct's sizeof: fields past it take their defaults, which lets the
 *    structs grow. A size of 0 stands for the fields that the struct had in its first release.
 *  - Calls are reentrant.
 *  - `_shape` and `_workspace` queries read no tensor data, so data pointers may be null in them.
 *  - It runs where its tensors and plans are, which must be one device. On CUDA it only enqueues
 *    work, and a fault in the data goes to the context's status record. That needs skatter_cuda.
 */
#ifndef SKATTER_H_
#define SKATTER_H_

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SKATTER_API __attribute__((visibility("default")))

/* The release that this header belongs to. skatter_version() gives that of the library. */
#define SKATTER_VERSION_MAJOR 0
#define SKATTER_VERSION_MINOR 2
#define SKATTER_VERSION_PATCH 0

#define SKATTER_MAX_RANK 32
#define SKATTER_WORKSPACE_ALIGNMENT 256

/* ---- Status ---------------------------------------------------------------------------------- */

typedef enum skatter_code {
  SKATTER_OK = 0,
  SKATTER_INVALID_ARGUMENT = 1,
  SKATTER_INVALID_DTYPE = 2,
  SKATTER_INDEX_OUT_OF_RANGE = 3,
  SKATTER_OUT_OF_MEMORY = 4,
  SKATTER_DIVISION_BY_ZERO = 5,
  SKATTER_DEVICE_ERROR = 6, /* CUDA refused a request, as it does without a driver or a GPU. */
  SKATTER_NOT_BUILT = 7 /* The library was built for a slice of the matrix that lacks the call. */
} skatter_code;

typedef struct skatter_status {
  int32_t code;      /* A skatter_code. */
  char message[252]; /* Names the argument at fault. Null-terminated, and empty on success. */
} skatter_status;

/* Where CUDA calls report a fault in their data: a bad index or offset, a zero divisor, or a false
 * `ids_sorted`. It lives in memory that the device can write, and is clear when it is zero-filled.
 * It keeps the first fault until the caller clears it, and does not stop later calls. */
typedef struct skatter_status_record {
  int32_t code;      /* A skatter_code. */
  char argument[20]; /* The name of the argument at fault, null-terminated. */
  int64_t position;  /* Row-major, leaving out axes that the argument is only broadcast along. */
  int64_t value;
  uint64_t opaque[27];
} skatter_status_record;

/* The status that the CPU would have returned, from a host copy of a record. */
SKATTER_API skatter_status skatter_format_status_record(const skatter_status_record* record);

/* ---- Threads and memory ---------------------------------------------------------------------- */

typedef void (*skatter_task)(void* closure, int32_t index);

/* Calls task(closure, i) once for each i in [0, count), and returns when all have returned. Tasks
 * never wait for each other, so any order and any number of threads will do. */
typedef void (*skatter_parallel_for)(void* pool, int32_t count, skatter_task task, void* closure);

/* Given a hook and a workspace, a call allocates nothing and starts no thread. */
typedef struct skatter_context {
  size_t struct_size;
  skatter_parallel_for parallel_for; /* Null: the built-in pool. */
  void* pool;                        /* Passed to `parallel_for`. */
  /* Null: the call allocates its own. Otherwise at least what the operation's workspace query
   * gave, aligned to SKATTER_WORKSPACE_ALIGNMENT. It needs no initialisation, and also serves
   * smaller extents with the same options and thread count. A CUDA call never allocates: its
   * workspace is device memory, in use until the stream has done the call's work. */
  void* workspace;
  size_t workspace_bytes;
  int64_t num_threads; /* The most tasks at once, up to 1024. 0: skatter_get_num_threads(). */

  /* For CUDA calls, which ignore the threads. */
  void* stream; /* A cudaStream_t of the tensors' device. Null: the legacy default stream. */
  skatter_status_record* status_record; /* Needed by any call that has data to check. */
  /* If not 0, a fault in the data fills the outputs with zeros, so that new ones never show what
   * their memory held. They must then have no gaps between their elements. */
  int64_t zero_on_fault;
  /* Null, or where in host memory a workspace query writes whether the call has data to check. */
  int32_t* can_fault;
} skatter_context;

/* The default thread count, from 1 to 1024. It starts as the environment's SKATTER_NUM_THREADS, or
 * else the least of the process's CPUs, its cgroup's CPU quota and OMP_NUM_THREADS. Results never
 * depend on it. */
SKATTER_API skatter_status skatter_set_num_threads(int64_t num_threads);
SKATTER_API skatter_status skatter_get_num_threads(int64_t* num_threads);

/* ---- What is built in ------------------------------------------------------------------------ */

/* "MAJOR.MINOR.PATCH" */
SKATTER_API const char* skatter_version(void);

/* The instruction set in use: "baseline", "avx2", "avx512" or "neon". It is the best that both the
 * CPU and the build have, unless the environment's SKATTER_ISA names a lower one. */
SKATTER_API skatter_status skatter_isa(const char** name);

/* A row of the dispatch table, for diagnostics: the rows change between releases. */
typedef struct skatter_kernel_info {
  const char* family;
  const char* op;
  const char* dtype;
  const char* device;
  const char* isa;
  const char* name;
} skatter_kernel_info;

SKATTER_API size_t skatter_num_kernels(void);
SKATTER_API skatter_status skatter_kernel(size_t row, skatter_kernel_info* info);

/* ---- Vocabulary of the operations ------------------------------------------------------------ */

typedef struct skatter_shape {
  int32_t ndim;
  int64_t extents[SKATTER_MAX_RANK];
} skatter_shape;

typedef enum skatter_reduce {
  SKATTER_REDUCE_DEFAULT = 0, /* For segments the sum, and for scatter assign. */
  SKATTER_REDUCE_SUM = 1,
  SKATTER_REDUCE_PROD = 2,
  SKATTER_REDUCE_MIN = 3,
  SKATTER_REDUCE_MAX = 4,
  SKATTER_REDUCE_MEAN = 5,
  SKATTER_REDUCE_LOGSUMEXP = 6, /* Only for segments. */
  SKATTER_REDUCE_ASSIGN = 7,    /* This and the next two are only for scatter. */
  SKATTER_REDUCE_SUB = 8,
  SKATTER_REDUCE_DIV = 9,
  SKATTER_REDUCE_VAR = 10, /* These two are only for segments. */
  SKATTER_REDUCE_STD = 11
} skatter_reduce;

/* What becomes of an index that is outside [0, n) after `wrap_negative` has added n to -n..-1. */
typedef enum skatter_out_of_range {
  SKATTER_OUT_OF_RANGE_ERROR = 0,
  SKATTER_OUT_OF_RANGE_DROP = 1, /* Its entry is skipped, and not counted. */
  SKATTER_OUT_OF_RANGE_CLAMP = 2 /* It becomes 0 or n - 1; an error where n is 0. */
} skatter_out_of_range;

/* Which gradient a backward call computes. */
typedef enum skatter_rule {
  SKATTER_RULE_EXACT = 0, /* The derivative, for real floats. Ties in min and max share evenly. */
  SKATTER_RULE_FIRST = 1, /* As exact, but the first tie takes all. */
  /* For scatter, of any dtype: the target gets `grad`, and so does every update. */
  SKATTER_RULE_PASSTHROUGH = 2
} skatter_rule;

/* ---- Plans ----------------------------------------------------------------------------------- */

/* The grouping of one 1-D index, computed once. The struct may be copied. It points into the
 * storage that it was built in, keeps no reference to the index, and may serve many calls at once.
 */
typedef struct skatter_plan {
  DLDevice device;
  int64_t num_entries;
  int64_t num_segments;
  const int32_t* offsets; /* [num_segments + 1]: segment s is order[offsets[s]:offsets[s + 1]]. */
  const int32_t* order;   /* [num_entries]: the entries, stably sorted, the dropped ones last. */
  uint64_t opaque[8];
} skatter_plan;

typedef struct skatter_plan_options {
  size_t struct_size;
  int32_t wrap_negative;
  int32_t out_of_range; /* A skatter_out_of_range. */
  int32_t ids_sorted;   /* A promise, which is checked, that `ids` never decrease. */
  int32_t reserved;     /* Must be 0. */
} skatter_plan_options;

/* The bytes of storage that the plan will live in, and of workspace that building it needs. */
SKATTER_API skatter_status skatter_plan_workspace(const skatter_context* context,
                                                  const DLTensor* ids, int64_t num_segments,
                                                  const skatter_plan_options* options,
                                                  size_t* storage_bytes, size_t* workspace_bytes);

/* `storage` is on the device of `ids`, is aligned to SKATTER_WORKSPACE_ALIGNMENT, and must outlive
 * every use of `plan`. If a build on CUDA meets a fault, every call with the plan fails too. */
SKATTER_API skatter_status skatter_plan_build(const skatter_context* context, const DLTensor* ids,
                                              int64_t num_segments,
                                              const skatter_plan_options* options, void* storage,
                                              size_t storage_bytes, skatter_plan* plan);

/* Waits for a plan's build on CUDA, and fails if that met a fault. Otherwise `plan` learns that it
 * is sound, and how long its segments are, so calls with it need no status record and launch fewer
 * kernels. Any workspace will do. It is refused while the stream is being captured, and on the CPU
 * it does nothing. */
SKATTER_API skatter_status skatter_plan_finish(const skatter_context* context, skatter_plan* plan);

/* An int32 or int64 tensor, or a plan in its place. A plan brings its own index options. Both null:
 * not given. */
typedef struct skatter_index {
  const DLTensor* tensor;
  const skatter_plan* plan;
} skatter_index;

/* ---- segment_reduce -------------------------------------------------------------------------- */

typedef struct skatter_segment_reduce_options {
  size_t struct_size;

  /* Exactly one of these says which of the n entries form each segment. */
  skatter_index ids;       /* [n], in any order. */
  const DLTensor* offsets; /* [segments + 1], int32 or int64, non-decreasing, in [0, n]. */
  int64_t num_segments;    /* Needed with a tensor of ids. Otherwise 0, or the implied number. */

  /* Entry k is weights[k] times the slice rows[k] of `data` along `axis`; both are optional.
   * `weights` is [n], or with axis 0 [n, h] for slices of shape [h, ...]. It has `data`'s dtype,
   * which must be a real float type, or float32 beside 16-bit data. */
  skatter_index rows;
  const DLTensor* weights;

  /* One element of the result's dtype, in host memory. Null: 0, but 1 for prod and -inf for
   * logsumexp. */
  const void* empty_value;

  int32_t reduce;        /* A skatter_reduce. */
  int32_t axis;          /* Negative counts from the end. */
  int32_t return_arg;    /* For min and max: also write `arg`. */
  int32_t wrap_negative; /* For `ids` and `rows`. */
  int32_t out_of_range;  /* A skatter_out_of_range, for `ids` and `rows`. */
  int32_t ids_sorted;    /* A promise, which is checked, that `ids` never decrease. */

  /* The fields from here on are read only if `struct_size` is set. */

  /* For var and std, which divide by the count less this. */
  double correction;

  /* For int8 and uint8 data with a float32 result: slice r of `data` stands for
   * data[r] * scale[r] + bias[r]. Each is optional, and float32 with one value for each slice. */
  const DLTensor* scale;
  const DLTensor* bias;

  /* The result's type, or all zeros for `data`'s. A sum or mean of float16, bfloat16, int8 or uint8
   * may give float32, which is then the type of `empty_value`, and of an integer's `weights`. */
  DLDataType dtype;
  int32_t reserved; /* Must be 0. */
} skatter_segment_reduce_options;

/* The shape of `out` and `arg`: `data`'s, with the number of segments along `axis`. */
SKATTER_API skatter_status skatter_segment_reduce_shape(
    const DLTensor* data, const skatter_segment_reduce_options* options, skatter_shape* shape);

SKATTER_API skatter_status
skatter_segment_reduce_workspace(const skatter_context* context, const DLTensor* data,
                                 const skatter_segment_reduce_options* options, size_t* bytes);

/* Reduces the entries of each segment into `out`, which has the result's dtype. With `return_arg`,
 * `arg` (int64) gets the first entry that holds each result, or -1; otherwise it must be null. */
SKATTER_API skatter_status skatter_segment_reduce(const skatter_context* context,
                                                  const DLTensor* data,
                                                  const skatter_segment_reduce_options* options,
                                                  const DLTensor* out, const DLTensor* arg);

/* The largest of `ids` plus one, and at least 0: what C++ and Python take for a missing
 * `num_segments`. It reads `ids`, and on the CPU needs no workspace. On CUDA any workspace will do;
 * the call waits for the stream, and so is refused while that is being captured. */
SKATTER_API skatter_status skatter_infer_num_segments(const skatter_context* context,
                                                      const DLTensor* ids, int64_t* num_segments);

/* ---- transpose ------------------------------------------------------------------------------- */

typedef struct skatter_transpose_options {
  size_t struct_size;
  /* Axis i of the result is axis perm[i] of `data`; negative counts from the end. It is in host
   * memory. Null: the axes are reversed. */
  const int32_t* perm;
  int32_t perm_length; /* The rank of `data`, or 0 if `perm` is null. */
  int32_t conjugate;   /* Negates the imaginary parts of complex64 and complex128. */
} skatter_transpose_options;

SKATTER_API skatter_status skatter_transpose_shape(const DLTensor* data,
                                                   const skatter_transpose_options* options,
                                                   skatter_shape* shape);

SKATTER_API skatter_status skatter_transpose_workspace(const skatter_context* context,
                                                       const DLTensor* data,
                                                       const skatter_transpose_options* options,
                                                       size_t* bytes);

/* Copies `data` into `out` with its axes permuted. They share a dtype, which may be any whose bits
 * times lanes make 1, 2, 4, 8 or 16 bytes. */
SKATTER_API skatter_status skatter_transpose(const skatter_context* context, const DLTensor* data,
                                             const skatter_transpose_options* options,
                                             const DLTensor* out);

/* ---- gather ---------------------------------------------------------------------------------- */

/* For all three forms. `data` has any dtype of 1, 2, 4, 8 or 16 bytes, and `out` has the same.
 * `index` is int32 or int64. A dropped entry reads 0. */
typedef struct skatter_gather_options {
  size_t struct_size;
  int32_t axis; /* Negative counts from the end. Must be 0 for _nd. */
  /* The first axes of `index` pair with those of `data`; one of extent 1 serves the whole batch.
   * Must be 0 for _elements. */
  int32_t batch_dims;
  int32_t wrap_negative;
  int32_t out_of_range; /* A skatter_out_of_range. */
} skatter_gather_options;

/* Whole slices along `axis`, as ONNX Gather. `index` has any rank, or is a plan. `out` has the
 * shape data[:axis] + index[batch_dims:] + data[axis + 1:]. */
SKATTER_API skatter_status skatter_gather(const skatter_context* context, const DLTensor* data,
                                          skatter_index index,
                                          const skatter_gather_options* options,
                                          const DLTensor* out);
SKATTER_API skatter_status skatter_gather_shape(const DLTensor* data, skatter_index index,
                                                const skatter_gather_options* options,
                                                skatter_shape* shape);
SKATTER_API skatter_status skatter_gather_workspace(const skatter_context* context,
                                                    const DLTensor* data, skatter_index index,
                                                    const skatter_gather_options* options,
                                                    size_t* bytes);

/* One element for each value of `index`, as ONNX GatherElements. `index` has `data`'s rank, and
 * off `axis` at most its extents. `out` has the shape of `index`. */
SKATTER_API skatter_status skatter_gather_elements(const skatter_context* context,
                                                   const DLTensor* data, const DLTensor* index,
                                                   const skatter_gather_options* options,
                                                   const DLTensor* out);
SKATTER_API skatter_status skatter_gather_elements_shape(const DLTensor* data,
                                                         const DLTensor* index,
                                                         const skatter_gather_options* options,
                                                         skatter_shape* shape);
SKATTER_API skatter_status skatter_gather_elements_workspace(const skatter_context* context,
                                                             const DLTensor* data,
                                                             const DLTensor* index,
                                                             const skatter_gather_options* options,
                                                             size_t* bytes);

/* The last axis of `index` holds k coordinates, as in ONNX GatherND. `out` has the shape
 * data[:batch_dims] + index[batch_dims:-1] + data[batch_dims + k:]. */
SKATTER_API skatter_status skatter_gather_nd(const skatter_context* context, const DLTensor* data,
                                             const DLTensor* index,
                                             const skatter_gather_options* options,
                                             const DLTensor* out);
SKATTER_API skatter_status skatter_gather_nd_shape(const DLTensor* data, const DLTensor* index,
                                                   const skatter_gather_options* options,
                                                   skatter_shape* shape);
SKATTER_API skatter_status skatter_gather_nd_workspace(const skatter_context* context,
                                                       const DLTensor* data, const DLTensor* index,
                                                       const skatter_gather_options* options,
                                                       size_t* bytes);

/* ---- gather_dot ------------------------------------------------------------------------------ */

typedef struct skatter_gather_dot_options {
  size_t struct_size;
  int32_t wrap_negative; /* This and the next are for both indices. */
  int32_t out_of_range;  /* A skatter_out_of_range. An entry that either index drops gives 0. */
} skatter_gather_dot_options;

/* out[k] is the dot product of a[a_index[k]] and b[b_index[k]] along their last axis (SDDMM). `a`
 * is [n, ..., d] and `b` is [m, ..., d], and they and `out` have one real float type. Each index is
 * [entries], or a plan. `out` is [entries, ...]. */
SKATTER_API skatter_status skatter_gather_dot(const skatter_context* context, const DLTensor* a,
                                              const DLTensor* b, skatter_index a_index,
                                              skatter_index b_index,
                                              const skatter_gather_dot_options* options,
                                              const DLTensor* out);
SKATTER_API skatter_status skatter_gather_dot_shape(const DLTensor* a, const DLTensor* b,
                                                    skatter_index a_index, skatter_index b_index,
                                                    const skatter_gather_dot_options* options,
                                                    skatter_shape* shape);
SKATTER_API skatter_status skatter_gather_dot_workspace(
    const skatter_context* context, const DLTensor* a, const DLTensor* b, skatter_index a_index,
    skatter_index b_index, const skatter_gather_dot_options* options, size_t* bytes);

/* ---- segment_softmax ------------------------------------------------------------------------- */

typedef struct skatter_segment_softmax_options {
  size_t struct_size;

  /* Exactly one of these says which of the n slices along `axis` form each segment. */
  skatter_index ids;       /* [n], in any order. */
  const DLTensor* offsets; /* [segments + 1], int32 or int64, non-decreasing, in [0, n]. */
  int64_t num_segments;    /* Needed with a tensor of ids. Otherwise 0, or the implied number. */

  int32_t axis; /* Negative counts from the end. */
  int32_t log;  /* Give the logarithm of the softmax. */
  int32_t wrap_negative;
  int32_t out_of_range; /* A skatter_out_of_range. */
  int32_t ids_sorted;   /* A promise, which is checked, that `ids` never decrease. */
  int32_t reserved;     /* Must be 0. */
} skatter_segment_softmax_options;

/* The shape of `out` and of the gradient, which is `data`'s. */
SKATTER_API skatter_status skatter_segment_softmax_shape(
    const DLTensor* data, const skatter_segment_softmax_options* options, skatter_shape* shape);

SKATTER_API skatter_status
skatter_segment_softmax_workspace(const skatter_context* context, const DLTensor* data,
                                  const skatter_segment_softmax_options* options, size_t* bytes);

/* The softmax within each segment, column by column, in input order. `data` and `out` have one real
 * float type. Entries in no segment, and groups of only -inf, give 0, or with `log` -inf. */
SKATTER_API skatter_status skatter_segment_softmax(const skatter_context* context,
                                                   const DLTensor* data,
                                                   const skatter_segment_softmax_options* options,
                                                   const DLTensor* out);

SKATTER_API skatter_status skatter_segment_softmax_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* output,
    const skatter_segment_softmax_options* options, size_t* bytes);

/* `output` is what the forward call gave with these options. With a null `grad_data`, the call
 * checks only what a query would. */
SKATTER_API skatter_status skatter_segment_softmax_backward(
    const skatter_context* context, const DLTensor* grad, const DLTensor* output,
    const skatter_segment_softmax_options* options, const DLTensor* grad_data);

/* ---- sparse_softmax -------------------------------------------------------------------------- */

typedef enum skatter_sparse_order {
  SKATTER_SPARSE_ORDER_SORTED = 0, /* By coordinates, and equal ones in input order. */
  SKATTER_SPARSE_ORDER_INPUT = 1
} skatter_sparse_order;

typedef struct skatter_sparse_softmax_options {
  size_t struct_size;
  /* Null, or in host memory an extent to check each coordinate against, where 0 is "not known". */
  const int64_t* shape;
  int32_t shape_size;         /* The number of extents. */
  int32_t order;              /* A skatter_sparse_order, for `out`. */
  int32_t log;                /* Give the logarithm of the softmax. */
  int32_t return_permutation; /* Also write `permutation`. */
} skatter_sparse_softmax_options;

/* The shape of `out` and of the gradient, which is that of `values`. */
SKATTER_API skatter_status
skatter_sparse_softmax_shape(const DLTensor* indices, const DLTensor* values,
                             const skatter_sparse_softmax_options* options, skatter_shape* shape);

SKATTER_API skatter_status skatter_sparse_softmax_workspace(
    const skatter_context* context, const DLTensor* indices, const DLTensor* values,
    const skatter_sparse_softmax_options* options, size_t* bytes);

/* The softmax of a COO tensor over its last coordinate. `indices` is [nnz, rank], int32 or int64,
 * with a rank of at least 2, in any order and not negative. `values` and `out` are [nnz, ...], of
 * one real float type, and each column is normalised by itself. With `return_permutation`,
 * `permutation` ([nnz], int64) gets the input position of each output; otherwise it must be null.
 */
SKATTER_API skatter_status skatter_sparse_softmax(const skatter_context* context,
                                                  const DLTensor* indices, const DLTensor* values,
                                                  const skatter_sparse_softmax_options* options,
                                                  const DLTensor* out, const DLTensor* permutation);

SKATTER_API skatter_status skatter_sparse_softmax_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* output,
    const DLTensor* indices, const skatter_sparse_softmax_options* options, size_t* bytes);

/* `output` is what the forward call gave with these options, and `grad` has its order.
 * `grad_values` is in input order. If it is null, the call checks only what a query would. */
SKATTER_API skatter_status skatter_sparse_softmax_backward(
    const skatter_context* context, const DLTensor* grad, const DLTensor* output,
    const DLTensor* indices, const skatter_sparse_softmax_options* options,
    const DLTensor* grad_values);

/* ---- unique ---------------------------------------------------------------------------------- */

typedef enum skatter_unique_order {
  SKATTER_UNIQUE_ORDER_SORTED = 0,
  SKATTER_UNIQUE_ORDER_FIRST = 1 /* As first seen. */
} skatter_unique_order;

typedef struct skatter_unique_options {
  size_t struct_size;
  /* One element of `data`'s dtype, in host memory. Null: -1 for signed integers, else 0. */
  const void* fill_value;
  int32_t order;    /* A skatter_unique_order. */
  int32_t has_axis; /* The n items are the slices along `axis`. Otherwise they are the elements. */
  int32_t axis;     /* Negative counts from the end. */
  int32_t return_index;
  int32_t return_inverse;
  int32_t return_counts;
  int32_t skip_padding; /* Leaves what lies past the count unwritten. */
  int32_t reserved;     /* Must be 0. */
} skatter_unique_options;

/* With an axis, `values` has `data`'s shape and `inverse` is [n]; without one it is the reverse.
 * `index` and `counts` are [n]. `inverse_shape` may be null. */
SKATTER_API skatter_status skatter_unique_shape(const DLTensor* data,
                                                const skatter_unique_options* options,
                                                skatter_shape* values_shape,
                                                skatter_shape* inverse_shape);

SKATTER_API skatter_status skatter_unique_workspace(const skatter_context* context,
                                                    const DLTensor* data,
                                                    const skatter_unique_options* options,
                                                    size_t* bytes);

/* Writes the first occurrence of each distinct item to `values`, its position to `index` and how
 * often it occurs to `counts`, and pads these with `fill_value`, -1 and 0. `inverse` gets each
 * item's place in `values`, and `count`, of shape [] or [1], the number of distinct items. All but
 * `values` are int64, and those that the options do not ask for must be null. All NaNs are one
 * value, which sorts last, and -0 equals +0. With `skip_padding`, `values`, `index` and `counts`
 * may be shorter than n, if they have room for every bit pattern of an item: 256 for one byte, and
 * 65,536 for two. */
SKATTER_API skatter_status skatter_unique(const skatter_context* context, const DLTensor* data,
                                          const skatter_unique_options* options,
                                          const DLTensor* values, const DLTensor* index,
                                          const DLTensor* inverse, const DLTensor* counts,
                                          const DLTensor* count);

/* ---- scatter --------------------------------------------------------------------------------- */

typedef struct skatter_scatter_options {
  size_t struct_size;
  int32_t reduce;     /* A skatter_reduce. Under assign the last update wins. */
  int32_t axis;       /* Negative counts from the end. Must be 0 for the _nd form. */
  int32_t batch_dims; /* Leading axes that `index` and `target` share. Must be 0 for _elements. */
  /* Python's include_self=False: an element with updates is their reduction alone. For sum, prod,
   * min, max and mean. */
  int32_t exclude_self;
  int32_t wrap_negative;
  int32_t out_of_range; /* A skatter_out_of_range. */
} skatter_scatter_options;

/* Each of these writes `target`, with `updates` combined into it at `index`, to `out`. All but
 * `index` share a dtype, and `out` has `target`'s shape. It may be `target` itself, with the same
 * address and strides, and the call then takes no time or memory in proportion to its size. */

/* Whole slices along `axis`. `updates` broadcasts to
 * target.shape[:axis] + index.shape[batch_dims:] + target.shape[axis + 1:]. */
SKATTER_API skatter_status skatter_scatter(const skatter_context* context, const DLTensor* target,
                                           skatter_index index, const DLTensor* updates,
                                           const skatter_scatter_options* options,
                                           const DLTensor* out);
SKATTER_API skatter_status skatter_scatter_shape(const DLTensor* target, skatter_index index,
                                                 const DLTensor* updates,
                                                 const skatter_scatter_options* options,
                                                 skatter_shape* shape);
SKATTER_API skatter_status skatter_scatter_workspace(const skatter_context* context,
                                                     const DLTensor* target, skatter_index index,
                                                     const DLTensor* updates,
                                                     const skatter_scatter_options* options,
                                                     size_t* bytes);

/* One element for each of `index`, which has `target`'s rank, and holds the coordinate along
 * `axis`. `updates` broadcasts to its shape. */
SKATTER_API skatter_status skatter_scatter_elements(const skatter_context* context,
                                                    const DLTensor* target, const DLTensor* index,
                                                    const DLTensor* updates,
                                                    const skatter_scatter_options* options,
                                                    const DLTensor* out);
SKATTER_API skatter_status skatter_scatter_elements_shape(const DLTensor* target,
                                                          const DLTensor* index,
                                                          const DLTensor* updates,
                                                          const skatter_scatter_options* options,
                                                          skatter_shape* shape);
SKATTER_API skatter_status skatter_scatter_elements_workspace(
    const skatter_context* context, const DLTensor* target, const DLTensor* index,
    const DLTensor* updates, const skatter_scatter_options* options, size_t* bytes);

/* The last axis of `index` holds coordinates. `updates` broadcasts to its other axes, followed by
 * the shape of the slice that they select. */
SKATTER_API skatter_status skatter_scatter_nd(const skatter_context* context,
                                              const DLTensor* target, const DLTensor* index,
                                              const DLTensor* updates,
                                              const skatter_scatter_options* options,
                                              const DLTensor* out);
SKATTER_API skatter_status skatter_scatter_nd_shape(const DLTensor* target, const DLTensor* index,
                                                    const DLTensor* updates,
                                                    const skatter_scatter_options* options,
                                                    skatter_shape* shape);
SKATTER_API skatter_status skatter_scatter_nd_workspace(
    const skatter_context* context, const DLTensor* target, const DLTensor* index,
    const DLTensor* updates, const skatter_scatter_options* options, size_t* bytes);

/* ---- Gradients ------------------------------------------------------------------------------- */

/* Each of these takes `grad`, the gradient of the forward call's result, and that call's inputs and
 * options. `rule` is a skatter_rule. An output has the shape and dtype of the input whose gradient
 * it is, or is null if that is not wanted. An input whose values are not used may have null data.
 * The workspace query takes the outputs too, to see which are wanted and how they lie. */

SKATTER_API skatter_status skatter_segment_reduce_backward(
    const skatter_context* context, const DLTensor* grad, const DLTensor* data,
    const skatter_segment_reduce_options* options, int32_t rule, const DLTensor* grad_data,
    const DLTensor* grad_weights);
SKATTER_API skatter_status skatter_segment_reduce_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* data,
    const skatter_segment_reduce_options* options, int32_t rule, const DLTensor* grad_data,
    const DLTensor* grad_weights, size_t* bytes);

SKATTER_API skatter_status skatter_gather_backward(const skatter_context* context,
                                                   const DLTensor* grad, const DLTensor* data,
                                                   skatter_index index,
                                                   const skatter_gather_options* options,
                                                   const DLTensor* grad_data);
SKATTER_API skatter_status skatter_gather_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* data, skatter_index index,
    const skatter_gather_options* options, const DLTensor* grad_data, size_t* bytes);

SKATTER_API skatter_status skatter_gather_elements_backward(
    const skatter_context* context, const DLTensor* grad, const DLTensor* data,
    const DLTensor* index, const skatter_gather_options* options, const DLTensor* grad_data);
SKATTER_API skatter_status skatter_gather_elements_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* data,
    const DLTensor* index, const skatter_gather_options* options, const DLTensor* grad_data,
    size_t* bytes);

SKATTER_API skatter_status skatter_gather_nd_backward(const skatter_context* context,
                                                      const DLTensor* grad, const DLTensor* data,
                                                      const DLTensor* index,
                                                      const skatter_gather_options* options,
                                                      const DLTensor* grad_data);
SKATTER_API skatter_status skatter_gather_nd_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* data,
    const DLTensor* index, const skatter_gather_options* options, const DLTensor* grad_data,
    size_t* bytes);

SKATTER_API skatter_status skatter_gather_dot_backward(
    const skatter_context* context, const DLTensor* grad, const DLTensor* a, const DLTensor* b,
    skatter_index a_index, skatter_index b_index, const skatter_gather_dot_options* options,
    const DLTensor* grad_a, const DLTensor* grad_b);
SKATTER_API skatter_status skatter_gather_dot_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* a, const DLTensor* b,
    skatter_index a_index, skatter_index b_index, const skatter_gather_dot_options* options,
    const DLTensor* grad_a, const DLTensor* grad_b, size_t* bytes);

SKATTER_API skatter_status skatter_scatter_backward(const skatter_context* context,
                                                    const DLTensor* grad, const DLTensor* target,
                                                    skatter_index index, const DLTensor* updates,
                                                    const skatter_scatter_options* options,
                                                    int32_t rule, const DLTensor* grad_target,
                                                    const DLTensor* grad_updates);
SKATTER_API skatter_status skatter_scatter_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* target,
    skatter_index index, const DLTensor* updates, const skatter_scatter_options* options,
    int32_t rule, const DLTensor* grad_target, const DLTensor* grad_updates, size_t* bytes);

SKATTER_API skatter_status skatter_scatter_elements_backward(
    const skatter_context* context, const DLTensor* grad, const DLTensor* target,
    const DLTensor* index, const DLTensor* updates, const skatter_scatter_options* options,
    int32_t rule, const DLTensor* grad_target, const DLTensor* grad_updates);
SKATTER_API skatter_status skatter_scatter_elements_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* target,
    const DLTensor* index, const DLTensor* updates, const skatter_scatter_options* options,
    int32_t rule, const DLTensor* grad_target, const DLTensor* grad_updates, size_t* bytes);

SKATTER_API skatter_status skatter_scatter_nd_backward(
    const skatter_context* context, const DLTensor* grad, const DLTensor* target,
    const DLTensor* index, const DLTensor* updates, const skatter_scatter_options* options,
    int32_t rule, const DLTensor* grad_target, const DLTensor* grad_updates);
SKATTER_API skatter_status skatter_scatter_nd_backward_workspace(
    const skatter_context* context, const DLTensor* grad, const DLTensor* target,
    const DLTensor* index, const DLTensor* updates, const skatter_scatter_options* options,
    int32_t rule, const DLTensor* grad_target, const DLTensor* grad_updates, size_t* bytes);

#ifdef __cplusplus
} /* extern "C" */
#endif

#endif /* SKATTER_H_ */
