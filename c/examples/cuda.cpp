// Factors a batch in place, in a CUDA program's own memory and on its own stream.
//
//     nvcc cuda.cpp $(pkg-config --cflags --libs trifactor)

#include <cuda_runtime_api.h>
#include <trifactor.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

static void fail(const char *message) {
    std::fprintf(stderr, "%s\n", message);
    std::exit(1);
}

static void check(cudaError_t error) {
    if (error != cudaSuccess) fail(cudaGetErrorString(error));
}

static void check(trifactor_error error) {
    if (error != TRIFACTOR_ERROR_NONE) fail(trifactor_last_error());
}

int main() {
    const size_t batch = 1000;
    std::vector<float> matrices;
    for (size_t index = 0; index < batch; index++) matrices.insert(matrices.end(), {4, 2, 2, 5});
    std::vector<int32_t> statuses(batch);
    const size_t matrix_bytes = matrices.size() * sizeof(float), status_bytes = batch * sizeof(int32_t);

    int ordinal;
    check(cudaGetDevice(&ordinal));
    const std::string device = "cuda:" + std::to_string(ordinal);
    const trifactor_layout column_major = {{batch, 2, 2}, {4, 1, 2}};
    trifactor_plan *plan;
    check(trifactor_plan_create(&plan, "cholesky", "f32", device.c_str(), "in_place=true", &column_major, 1, nullptr, 0));

    // cudaMalloc aligns to 256 bytes, as the workspace needs.
    cudaStream_t stream;
    void *a, *status, *workspace = nullptr;
    check(cudaStreamCreate(&stream));
    check(cudaMalloc(&a, matrix_bytes));
    check(cudaMalloc(&status, status_bytes));
    if (size_t bytes = trifactor_plan_workspace_bytes(plan)) check(cudaMalloc(&workspace, bytes));

    const void *inputs[] = {a};
    void *outputs[] = {a, status};
    check(cudaMemcpyAsync(a, matrices.data(), matrix_bytes, cudaMemcpyHostToDevice, stream));
    check(trifactor_plan_run(plan, inputs, 1, outputs, 2, workspace, stream));
    check(cudaMemcpyAsync(matrices.data(), a, matrix_bytes, cudaMemcpyDeviceToHost, stream));
    check(cudaMemcpyAsync(statuses.data(), status, status_bytes, cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));

    for (int32_t code : statuses) {
        if (code != 0) fail(trifactor_plan_failure(plan, code));
    }
    const float factor[] = {2, 1, 0, 2};
    for (size_t index = 0; index < matrices.size(); index++) {
        if (!(std::fabs(matrices[index] - factor[index % 4]) < 1e-6f)) fail("a factor is wrong");
    }
    std::printf("factored %zu matrices on %s\n", batch, device.c_str());

    trifactor_plan_destroy(plan);
    for (void *memory : {a, status, workspace}) check(cudaFree(memory));
    check(cudaStreamDestroy(stream));
}
