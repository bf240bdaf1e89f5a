// Calls the GPU handler as XLA would, through the structs of jaxlib's header. test_jax_gpu.py compiles it.
//
// It also stands in front of the mock driver, to see the stream, context and workspace of each launch.
#include <xla/ffi/api/c_api.h>

#include <algorithm>
#include <cassert>
#include <cstdio>
#include <string>

struct XLA_FFI_Error {
    std::string words;
};

namespace {

void *const STREAM = reinterpret_cast<void *>(0x5000);
XLA_FFI_InvokeContext *const CONTEXT = reinterpret_cast<XLA_FFI_InvokeContext *>(0x6000);
// Aligned as XLA promises, and no further. A plan refuses a workspace that is not aligned to 256 bytes.
char *const POOL = reinterpret_cast<char *>(0x70000010);

struct State {
    int ordinal;
    bool is_pool_empty, is_launch_refused;
    size_t lent;
    int launches;
} state;

#define CHECK_ARGS(NAME) assert(args->struct_size >= NAME##_Args_STRUCT_SIZE && args->extension_start == nullptr)

XLA_FFI_Api make_api() {
    XLA_FFI_Api api = {XLA_FFI_Api_STRUCT_SIZE};
    api.api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR};
    api.XLA_FFI_Error_Create = [](XLA_FFI_Error_Create_Args *args) {
        CHECK_ARGS(XLA_FFI_Error_Create);
        return new XLA_FFI_Error{"error " + std::to_string(args->errc) + ": " + args->message};
    };
    api.XLA_FFI_Error_Destroy = [](XLA_FFI_Error_Destroy_Args *args) {
        CHECK_ARGS(XLA_FFI_Error_Destroy);
        assert(args->error->words == "cannot free");
        state.lent = 0;
    };
    api.XLA_FFI_Stream_Get = [](XLA_FFI_Stream_Get_Args *args) -> XLA_FFI_Error * {
        CHECK_ARGS(XLA_FFI_Stream_Get);
        assert(args->ctx == CONTEXT);
        args->stream = STREAM;
        return nullptr;
    };
    api.XLA_FFI_DeviceOrdinal_Get = [](XLA_FFI_DeviceOrdinal_Get_Args *args) -> XLA_FFI_Error * {
        CHECK_ARGS(XLA_FFI_DeviceOrdinal_Get);
        assert(args->ctx == CONTEXT);
        args->device_ordinal = state.ordinal;
        return nullptr;
    };
    api.XLA_FFI_DeviceMemory_Allocate = [](XLA_FFI_DeviceMemory_Allocate_Args *args) -> XLA_FFI_Error * {
        CHECK_ARGS(XLA_FFI_DeviceMemory_Allocate);
        assert(args->ctx == CONTEXT && args->alignment == 16 && state.lent == 0);
        if (state.is_pool_empty) return new XLA_FFI_Error{"XLA's own error"};
        state.lent = args->size;
        args->data = POOL;
        return nullptr;
    };
    api.XLA_FFI_DeviceMemory_Free = [](XLA_FFI_DeviceMemory_Free_Args *args) -> XLA_FFI_Error * {
        CHECK_ARGS(XLA_FFI_DeviceMemory_Free);
        assert(args->ctx == CONTEXT && args->data == POOL && args->size == state.lent);
        if (state.is_launch_refused) return new XLA_FFI_Error{"cannot free"};
        state.lent = 0;
        return nullptr;
    };
    return api;
}

const XLA_FFI_Api API = make_api();

void ask_for_metadata(XLA_FFI_Handler *handler) {
    XLA_FFI_Metadata metadata = {XLA_FFI_Metadata_STRUCT_SIZE, {}, ~0u};
    XLA_FFI_Metadata_Extension extension = {{XLA_FFI_Metadata_Extension_STRUCT_SIZE, XLA_FFI_Extension_Metadata}, &metadata};
    XLA_FFI_CallFrame frame = {XLA_FFI_CallFrame_STRUCT_SIZE, &extension.extension_base, &API};
    assert(handler(&frame) == nullptr && metadata.traits == 0 && metadata.api_version.major_version == 0);
    assert(metadata.api_version.minor_version == std::min(XLA_FFI_API_MINOR, 6));
    std::puts("accepted");
}

// Factors a matrix that is large enough to need a workspace.
void execute(XLA_FFI_Handler *handler, State first) {
    state = first;
    int64_t dims[] = {1, 600, 600};
    auto buffer = [&](XLA_FFI_DataType type, size_t address, int64_t rank) {
        return XLA_FFI_Buffer{XLA_FFI_Buffer_STRUCT_SIZE, nullptr, type, reinterpret_cast<void *>(address), rank, dims};
    };
    XLA_FFI_Buffer a = buffer(XLA_FFI_DataType_F32, 0x40000000, 3), factor = buffer(XLA_FFI_DataType_F32, 0x50000000, 3);
    XLA_FFI_Buffer status = buffer(XLA_FFI_DataType_S32, 0x60000000, 1);
    XLA_FFI_ByteSpan name = {"operation", 9}, value = {"cholesky, and no zero", 8}, *names[] = {&name};
    void *args[] = {&a}, *rets[] = {&factor, &status}, *attrs[] = {&value};
    XLA_FFI_ArgType arg_types[] = {XLA_FFI_ArgType_BUFFER};
    XLA_FFI_RetType ret_types[] = {XLA_FFI_RetType_BUFFER, XLA_FFI_RetType_BUFFER};
    XLA_FFI_AttrType attr_types[] = {XLA_FFI_AttrType_STRING};

    XLA_FFI_CallFrame frame = {XLA_FFI_CallFrame_STRUCT_SIZE, nullptr, &API, CONTEXT, XLA_FFI_ExecutionStage_EXECUTE};
    frame.args = {XLA_FFI_Args_STRUCT_SIZE, nullptr, 1, arg_types, args};
    frame.rets = {XLA_FFI_Rets_STRUCT_SIZE, nullptr, 2, ret_types, rets};
    frame.attrs = {XLA_FFI_Attrs_STRUCT_SIZE, nullptr, 1, attr_types, names, attrs};
    XLA_FFI_Error *error = handler(&frame);
    assert(state.lent == 0 && frame.future == nullptr);
    std::string words = error ? error->words : "success";
    if (size_t at = words.find("cannot launch"); at != std::string::npos) words.resize(at + 13);
    std::printf("%s, after %s\n", words.c_str(), state.launches ? "launches" : "no launch");
}

}  // namespace

extern "C" {

unsigned cuCtxGetCurrent(size_t *context);
const char *mock_take_journal();

struct LaunchConfig {
    unsigned dimensions[7];
    void *stream;
};

unsigned cuLaunchKernelEx(const LaunchConfig *config) {
    size_t context;
    cuCtxGetCurrent(&context);
    // The mock numbers the primary contexts from 1.
    assert(config->stream == STREAM && context == size_t(state.ordinal) + 1 && state.lent > 0);
    state.launches++;
    return state.is_launch_refused;
}

void play(XLA_FFI_Handler *handler) {
    ask_for_metadata(handler);
    execute(handler, {1});
    // Taking the journal checks that the thread has its context back. Once planned, a call allocates nothing itself.
    mock_take_journal();
    execute(handler, {1, true});
    execute(handler, {1, false, true});
    assert(std::string(mock_take_journal()).find("cuMemAlloc") == std::string::npos);
    execute(handler, {2});
    std::fflush(stdout);
}
}
