// Marks ranges with NVTX's own header, and with stand-ins for ROCTX and Caliper.
#include <assert.h>
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>

int roctxRangePushA(const char *name), roctxRangePop(void);
void cali_begin_region(const char *name), cali_end_region(const char *name);
extern int calls_of_stand_ins;

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
    nvtxEventAttributes_t attributes = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    attributes.message.registered = nvtxDomainRegisterStringA(domain, "registered");
    nvtxRangeId_t whole = nvtxRangeStartW(L"wh\u00f6le");
    for (int step = 0; step < 3; step++) {
        nvtxRangePushA("step");
        nvtxDomainRangePushEx(domain, &attributes);
        assert(roctxRangePushA("amd") == 41);
        cali_begin_region("caliper");
        MPI_Barrier(MPI_COMM_WORLD);
        cali_end_region("caliper");
        assert(roctxRangePop() == 42);
        nvtxDomainRangePop(domain);
        nvtxRangePop();
    }
    nvtxRangeEnd(whole);
    assert(calls_of_stand_ins == 12);
    MPI_Finalize();
}
