// Stands in for libcuda.so.1, as a machine that the environment describes. Calls not written here do nothing.
#include <cstdlib>
#include <cstring>

static int setting(const char* name) { return atoi(getenv(name)); }

static int copy_to_host() {
    if (setting("MOCK_CRASHES")) abort();
    return setting("MOCK_ERROR");
}
static int any_call() { return setting("MOCK_ERROR"); }
static int init() { return setting("MOCK_CARD") ? 0 : 100; }
static int driver_version(int* version) { return *version = setting("MOCK_DRIVER"), 0; }
static int count(int* cards) { return *cards = 1, 0; }
static int name(char* text) { return strcpy(text, "Mock Card"), 0; }

static int attribute(int* value, int which) {
    constexpr int MAJOR = 75;
    *value = which == MAJOR ? setting("MOCK_CARD") / 10 : setting("MOCK_CARD") % 10;
    return 0;
}

#ifndef BEFORE_CUDA_12
extern "C" int cuGetProcAddress_v2(const char* symbol, void** function) {
    const auto is = [&](const char* other) { return !strcmp(symbol, other); };
    *function = is("cuInit")                 ? (void*)init
                : is("cuDriverGetVersion")   ? (void*)driver_version
                : is("cuDeviceGetCount")     ? (void*)count
                : is("cuDeviceGetName")      ? (void*)name
                : is("cuDeviceGetAttribute") ? (void*)attribute
                : is("cuMemcpyDtoH")         ? (void*)copy_to_host
                                             : (void*)any_call;
    return 0;
}
#endif
