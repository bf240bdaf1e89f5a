/* Calls every function of the header, rightly and wrongly. library.rs compiles and runs it. */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <trifactor.h>

static const trifactor_layout SQUARE = {{1, 2, 2}, {4, 2, 1}};

static int near(double value, double expected) { return fabs(value - expected) < 1e-5; }

static int refused(trifactor_error error, const char *words) {
    if (strstr(trifactor_last_error(), words) == NULL) {
        fprintf(stderr, "no \"%s\" in \"%s\"\n", words, trifactor_last_error());
        return 0;
    }
    return error == TRIFACTOR_ERROR_INVALID;
}

static trifactor_error run(const trifactor_plan *plan, const void **inputs, size_t input_count, void **outputs) {
    char *memory = malloc(trifactor_plan_workspace_bytes(plan) + 256);
    char *workspace = memory + (256 - (uintptr_t)memory % 256);
    trifactor_error error =
        trifactor_plan_run(plan, inputs, input_count, outputs, trifactor_plan_output_count(plan), workspace, NULL);
    free(memory);
    return error;
}

static void factors_in_place_and_fails_one_matrix(const char *device) {
    float a[] = {4, 2, NAN, 5, 1, 1, NAN, 1};
    int32_t status[] = {-9, -9};
    trifactor_layout layout = {{2, 2, 2}, {4, 2, 1}};
    trifactor_plan *plan;
    assert(!trifactor_plan_create(&plan, "cholesky", "f32", device, " upper=true  in_place=true", &layout, 1, NULL, 0));
    assert(!run(plan, (const void *[]){a}, 1, (void *[]){a, status}));
    assert(near(a[0], 2) && near(a[1], 1) && a[2] == 0 && near(a[3], 2) && isnan(a[4]));
    assert(status[0] == 0 && status[1] == 2);
    assert(trifactor_plan_failure(plan, 0) == NULL && strstr(trifactor_plan_failure(plan, 2), "positive-definite"));
    trifactor_plan_destroy(plan);
}

static void takes_and_gives_columns(const char *device) {
    /* [[3, 1], [4, 2]], with a leading dimension of 3. */
    double a[] = {3, 4, NAN, 1, 2, NAN}, r[4];
    int32_t status = -9;
    trifactor_layout input = {{1, 2, 2}, {6, 1, 3}}, result = {{1, 2, 2}, {4, 1, 2}};
    trifactor_plan *plan;
    assert(!trifactor_plan_create(&plan, "qr", "f64", device, "mode=r", &input, 1, &result, 1));
    assert(trifactor_plan_output(plan, 0)->layout.strides[2] == 2);
    assert(!run(plan, (const void *[]){a}, 1, (void *[]){r, &status}));
    assert(status == 0 && near(r[0], -5) && r[1] == 0 && near(r[2], -2.2) && near(r[3], 0.4));
    trifactor_plan_destroy(plan);
}

static void describes_its_outputs(void) {
    trifactor_layout inputs[] = {{{1, 5, 3}, {15, 3, 1}}, {{7, 5, 2}, {10, 2, 1}}};
    trifactor_plan *plan;
    assert(!trifactor_plan_create(&plan, "lstsq", "f64", "cpu", NULL, inputs, 2, NULL, 0));
    const trifactor_output *x = trifactor_plan_output(plan, 0), *status = trifactor_plan_output(plan, 2);
    assert(trifactor_plan_output_count(plan) == 3 && trifactor_plan_output(plan, 3) == NULL);
    assert(!strcmp(x->data_type, "f64") && x->bytes == 7 * 3 * 2 * sizeof(double));
    assert(!memcmp(&x->layout, &(trifactor_layout){{7, 3, 2}, {6, 2, 1}}, sizeof x->layout));
    assert(!strcmp(status->data_type, "i32") && status->bytes == 7 * sizeof(int32_t));
    trifactor_plan_destroy(plan);
}

static trifactor_error try_names(const char *operation, const char *element, const char *device, const char *settings) {
    trifactor_plan *plan = (trifactor_plan *)&plan;
    trifactor_error error = trifactor_plan_create(&plan, operation, element, device, settings, &SQUARE, 1, NULL, 0);
    assert(plan == NULL);
    return error;
}

static void refuses_to_plan(void) {
    assert(refused(try_names("lu", "f32", "cpu", NULL), "no operation 'lu': use one of geqrf, qr"));
    assert(refused(try_names(NULL, "f32", "cpu", NULL), "operation is NULL"));
    assert(refused(try_names("\xff", "f32", "cpu", NULL), "operation is not UTF-8"));
    assert(refused(try_names("qr", "i32", "cpu", NULL), "not 'i32'"));
    assert(refused(try_names("qr", "f32", "auto", NULL), "not 'auto'"));
    assert(refused(try_names("qr", "f32", "gpu", NULL), "not 'gpu'"));
    assert(refused(try_names("qr", "f32", "cpu", "upper"), "name=value"));
    assert(refused(try_names("qr", "f32", "cpu", "lower=true"), "no setting 'lower'"));
    assert(refused(try_names("qr", "f32", "cpu", "in_place=1"), "true or false"));
    assert(refused(try_names("qr", "f32", "cpu", "in_place=true"), "cannot run in place"));
    assert(refused(try_names("solve", "f32", "cpu", NULL), "was given 1 inputs"));
    assert(try_names("qr", "f32", "cuda:9999", NULL) == TRIFACTOR_ERROR_UNAVAILABLE);

    trifactor_plan *plan;
    trifactor_layout negative = {{1, (size_t)-1, 2}, {4, 2, 1}}, three[] = {SQUARE, SQUARE, SQUARE};
    assert(refused(trifactor_plan_create(NULL, "qr", "f32", "cpu", NULL, &SQUARE, 1, NULL, 0), "plan is NULL"));
    assert(refused(trifactor_plan_create(&plan, "qr", "f32", "cpu", NULL, NULL, 1, NULL, 0), "inputs is NULL"));
    assert(refused(trifactor_plan_create(&plan, "qr", "f32", "cpu", NULL, NULL, 0, NULL, 0), "was given 0 inputs"));
    assert(refused(trifactor_plan_create(&plan, "qr", "f32", "cpu", NULL, &negative, 1, NULL, 0), "too large"));
    assert(refused(trifactor_plan_create(&plan, "qr", "f32", "cpu", NULL, &SQUARE, 1, three, 1), "must have the shapes"));
    assert(refused(trifactor_plan_create(&plan, "qr", "f32", "cpu", NULL, &SQUARE, 1, three, 3), "must have the shapes"));
    assert(refused(trifactor_plan_create(&plan, "geqrf", "f32", "cpu", "in_place=true", three, 1, three, 2), "in place"));
}

static void refuses_to_run(void) {
    double a[] = {4, 2, 2, 5}, l[4];
    int32_t status;
    const void *inputs[] = {a};
    trifactor_plan *plan;
    assert(!trifactor_plan_create(&plan, "cholesky", "f64", "cpu", "", &SQUARE, 1, NULL, 0));
    assert(refused(run(plan, inputs, 1, (void *[]){l, NULL}), "null or misaligned"));
    assert(refused(run(plan, inputs, 1, (void *[]){a, &status}), "not planned to replace"));
    assert(refused(run(plan, inputs, 0, (void *[]){l, &status}), "number [1, 2], not [0, 2]"));
    assert(refused(run(plan, inputs, 1, NULL), "outputs is NULL"));
    trifactor_plan_destroy(plan);

    assert(refused(run(NULL, inputs, 1, NULL), "plan is NULL"));
    assert(trifactor_plan_output(NULL, 0) == NULL && trifactor_plan_failure(NULL, 1) == NULL);
    trifactor_plan_destroy(NULL);
}

int main(void) {
    const char *devices[] = {"cpu", "emulator"};
    for (int index = 0; index < 2; index++) {
        factors_in_place_and_fails_one_matrix(devices[index]);
        takes_and_gives_columns(devices[index]);
    }
    describes_its_outputs();
    assert(!strcmp(trifactor_last_error(), ""));
    refuses_to_plan();
    refuses_to_run();
    puts(trifactor_version());
}
