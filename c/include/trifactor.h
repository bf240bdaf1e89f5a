/* trifactor: batched dense QR and Cholesky on NVIDIA GPUs. docs/c.md is the manual. */

#ifndef TRIFACTOR_H
#define TRIFACTOR_H

/* cbindgen wrote this file. To write it again: UPDATE_HEADER=1 cargo test -p trifactor-c --test header */

#include <stddef.h>
#include <stdint.h>

/**
 * Why a call failed. A numerical failure is no error, but a status of that matrix.
 */
typedef enum trifactor_error {
    /**
     * The call succeeded.
     */
    TRIFACTOR_ERROR_NONE = 0,
    /**
     * The names, layouts, settings or pointers do not describe a job.
     */
    TRIFACTOR_ERROR_INVALID = 1,
    /**
     * The device is absent, or cannot run the kernels.
     */
    TRIFACTOR_ERROR_UNAVAILABLE = 2,
    /**
     * The job does not fit in memory.
     */
    TRIFACTOR_ERROR_OUT_OF_MEMORY = 3,
    /**
     * The driver or the emulator reported a fault.
     */
    TRIFACTOR_ERROR_DEVICE = 4,
    /**
     * A fault in trifactor itself.
     */
    TRIFACTOR_ERROR_INTERNAL = 5,
} trifactor_error;

/**
 * An operation that is ready to run on one device, for inputs of fixed layouts. Threads may share a plan.
 */
typedef struct trifactor_plan trifactor_plan;

/**
 * How a batch of matrices lies in memory. A vector is one column, and a number is 1 x 1.
 */
typedef struct trifactor_layout {
    /**
     * The number of matrices, of rows and of columns.
     */
    size_t shape[3];
    /**
     * The steps, in elements, from one matrix, row and column to the next. They may be negative, and in an input zero.
     */
    ptrdiff_t strides[3];
} trifactor_layout;

/**
 * One output of a plan.
 */
typedef struct trifactor_output {
    /**
     * Such as "f32". Statuses are "i32", and permutations and ranks "i64".
     */
    const char *data_type;
    /**
     * The size of all its elements, which is that of its buffer unless its strides leave gaps.
     */
    size_t bytes;
    struct trifactor_layout layout;
} trifactor_output;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * The library's version, such as "0.1.0".
 */
const char *trifactor_version(void);

/**
 * Makes a plan, and stores it in `*plan`, or NULL on an error. On a GPU the driver may have kernels to compile.
 *
 * - `operation` is a name such as "qr" or "cholesky_solve".
 * - `element` is "f32", "f64", "complex64" or "complex128". With the last two, norms, weights, ridges, jitters and
 *   logarithms are still real, and each complex number is aligned to its whole size.
 * - `device` is "cuda:N", "cuda", "cpu" or "emulator".
 * - `settings` is NULL, or pairs with spaces between them, such as "upper=true jitter=1e-6".
 * - `inputs` has a layout for each input. One with a batch of 1 is shared by the whole batch.
 * - `results` has a layout for each output but the statuses. If `result_count` is 0 they are row-major.
 *
 * # Safety
 * Strings end in a zero, and arrays are as long as their counts.
 */
enum trifactor_error trifactor_plan_create(struct trifactor_plan **plan,
                                           const char *operation,
                                           const char *element,
                                           const char *device,
                                           const char *settings,
                                           const struct trifactor_layout *inputs,
                                           size_t input_count,
                                           const struct trifactor_layout *results,
                                           size_t result_count);

/**
 * The number of the plan's outputs. If a matrix can fail, the last output is the statuses.
 *
 * # Safety
 * `plan` is alive, or NULL, which gives 0.
 */
size_t trifactor_plan_output_count(const struct trifactor_plan *plan);

/**
 * Describes one output, for as long as the plan lives. It is NULL if there is no such output.
 *
 * # Safety
 * `plan` is alive, or NULL.
 */
const struct trifactor_output *trifactor_plan_output(const struct trifactor_plan *plan, size_t index);

/**
 * The size of the workspace that a run needs, which may be 0.
 *
 * # Safety
 * `plan` is alive, or NULL, which gives 0.
 */
size_t trifactor_plan_workspace_bytes(const struct trifactor_plan *plan);

/**
 * Puts the work on `stream`, a cudaStream_t or CUstream of the GPU's primary context, and does not wait.
 *
 * `inputs` and `outputs` are arrays on the host, of pointers to the device's memory. `workspace` is aligned to 256
 * bytes, and may be NULL if none is needed. Off the GPU, `stream` is ignored and the work is done on return.
 *
 * # Safety
 * Each buffer has the plan's layout or size. Until the work is done it stays allocated, nothing writes the inputs, and
 * nothing touches the rest. Outputs and workspace overlap nothing, except as planned in place.
 */
enum trifactor_error trifactor_plan_run(const struct trifactor_plan *plan,
                                        const void *const *inputs,
                                        size_t input_count,
                                        void *const *outputs,
                                        size_t output_count,
                                        void *workspace,
                                        void *stream);

/**
 * Why a matrix with this status failed, or NULL if the status is no failure of the plan's operation.
 *
 * The text lasts until this thread calls the function again.
 *
 * # Safety
 * `plan` is alive, or NULL.
 */
const char *trifactor_plan_failure(const struct trifactor_plan *plan, int32_t status);

/**
 * Frees a plan. Work that it has put on a stream still finishes.
 *
 * # Safety
 * `plan` is alive, or NULL. No other thread is using it.
 */
void trifactor_plan_destroy(struct trifactor_plan *plan);

/**
 * The message of this thread's latest error, or "" if it has had none. The text lasts until its next error.
 */
const char *trifactor_last_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TRIFACTOR_H */
