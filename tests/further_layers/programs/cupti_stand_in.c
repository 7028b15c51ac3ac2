// Stands in for libcupti, with NVIDIA's own declarations and records. KERNEL, COPY, PEER_COPY and DEVICE name the
// latest versions of those.
#include <cupti.h>
#include <string.h>
#include <time.h>

static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static uint8_t *buffer;
static size_t room, filled;
static int is_subscribed, enabled[CUPTI_ACTIVITY_KIND_COUNT];

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data) {
    return is_subscribed ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : (is_subscribed = 1, CUPTI_SUCCESS);
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) { return is_subscribed = 0; }

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc first, CUpti_BuffersCallbackCompleteFunc second) {
    request = first, complete = second;
    return buffer ? CUPTI_ERROR_INVALID_OPERATION : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return enabled[kind] = 1, CUPTI_SUCCESS; }
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return enabled[kind] = 0; }
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped) { return *dropped = 0; }

CUptiResult cuptiGetTimestamp(uint64_t *timestamp) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *timestamp = now.tv_sec * 1000000000ull + now.tv_nsec;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    if (buffer) complete(NULL, 0, buffer, room, filled);
    buffer = NULL;
    return CUPTI_SUCCESS;
}

enum { RECORD_BYTES = 512 };

CUptiResult cuptiActivityGetNextRecord(uint8_t *start, size_t valid, CUpti_Activity **record) {
    uint8_t *next = *record ? (uint8_t *)*record + RECORD_BYTES : start;
    return next < start + valid ? (*record = (void *)next, CUPTI_SUCCESS) : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

// Fields that are not set hold nonsense, so that a wrong offset shows.
static void *add(CUpti_ActivityKind kind) {
    static uint64_t nowhere[RECORD_BYTES / 8];
    size_t most_records;
    if (!enabled[kind]) return nowhere;
    if (buffer && filled + RECORD_BYTES > room) cuptiActivityFlushAll(0);
    if (!buffer) request(&buffer, &room, &most_records), filled = 0;
    CUpti_Activity *record = memset(buffer + filled, 0xa5, RECORD_BYTES);
    filled += RECORD_BYTES;
    record->kind = kind;
    return record;
}

#define TIME(record, nanoseconds)            \
    uint64_t now;                            \
    cuptiGetTimestamp(&now);                 \
    record->start = now, record->end = now + nanoseconds, record->deviceId = 1

void stand_in_device(int serial) {
    DEVICE *device = add(CUPTI_ACTIVITY_KIND_DEVICE);
    device->id = 1, device->name = "Stand-in GPU";
    memset(&device->uuid, 1 + serial, sizeof device->uuid);
}

void stand_in_kernel(const char *name, long nanoseconds) {
    KERNEL *kernel = add(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    TIME(kernel, nanoseconds), kernel->name = name;
}

void stand_in_copy(int way, long bytes) {
    if (way == 3) {
        PEER_COPY *copy = add(CUPTI_ACTIVITY_KIND_MEMCPY2);
        TIME(copy, 1000), copy->bytes = bytes, copy->copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
        return;
    }
    int kinds[] = {CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD};
    COPY *copy = add(CUPTI_ACTIVITY_KIND_MEMCPY);
    TIME(copy, 1000), copy->bytes = bytes, copy->copyKind = kinds[way];
}
