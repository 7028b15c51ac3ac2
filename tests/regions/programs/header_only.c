/* Valid as C89 and as C++98, and needs no MPI. */
#include "mprof.h"

int main(void) {
    mprof_begin("plain");
    mprof_end("plain");
    mprof_begin(NULL);
#ifdef __cplusplus
    { mprof::Region scoped("scoped"); }
#endif
    return 0;
}
