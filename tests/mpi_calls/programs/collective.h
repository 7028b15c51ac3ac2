// Makes a collective call in each of its forms: blocking, non-blocking and, from MPI 4, persistent.
#include "known.h"

static MPI_Request request;

// MPICH 4.0 itself fails to start a persistent scatter twice.
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 40100000
enum { STARTS = 1 };
#else
enum { STARTS = 2 };
#endif

#if MPI_VERSION >= 4
#define PERSISTENT(sent, received, name, ...) \
  MOVES(0, 0, MPI_##name##_init, __VA_ARGS__, MPI_INFO_NULL, &request); \
  for (int round = 0; round < STARTS; round++) { \
    COUNTS(sent, received, MPI_Start(&request)); \
    CALL(MPI_Wait(&request, MPI_STATUS_IGNORE)); \
  } \
  CALL(MPI_Request_free(&request))
#else
#define PERSISTENT(...)
#endif

// `sent` and `received` count integers.
#define COLLECTIVE(sent, received, name, non_blocking, ...) \
  do { \
    MOVES((sent) * INT, (received) * INT, MPI_##name, __VA_ARGS__); \
    MOVES((sent) * INT, (received) * INT, MPI_##non_blocking, __VA_ARGS__, &request); \
    CALL(MPI_Wait(&request, MPI_STATUS_IGNORE)); \
    PERSISTENT((sent) * INT, (received) * INT, name, __VA_ARGS__); \
  } while (0)

// Blocks lie GAP integers apart.
enum { GAP = 32 };
static int out[MOST_RANKS * GAP], in[MOST_RANKS * GAP];
static const Displacement at[] = {0, GAP, 2 * GAP, 3 * GAP};
static const Displacement at_byte[] = {0, GAP * INT, 2 * GAP * INT, 3 * GAP * INT};
