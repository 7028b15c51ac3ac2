/* Preloaded into mprof: kills it in place of its removal number $FATAL_REMOVAL. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int unlinkat(int directory, const char *path, int flags) {
  static int removals;
  if (!getenv("MPROF_RANK_KEEPER") && ++removals == atoi(getenv("FATAL_REMOVAL"))) raise(SIGKILL);
  return syscall(SYS_unlinkat, directory, path, flags);
}

int unlink(const char *path) { return unlinkat(AT_FDCWD, path, 0); }

int rmdir(const char *path) { return unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }
