/* Preloaded: a file system over its quota, as NFS shows it. While the file $OVER_QUOTA exists, writes beside and
 * below it seem to succeed, but the data is lost. Only the call that $TOLD_BY names, close or fsync, says so. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The last trace that was flushed in time keeps that much. Other files are new, and lose everything. */
static struct stat trace;

static int loses_data(int descriptor) {
  const char *flag = getenv("OVER_QUOTA");
  char link[64], path[PATH_MAX] = "";
  struct stat file;
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (!flag || readlink(link, path, sizeof path - 1) < 0 || strncmp(path, flag, strrchr(flag, '/') - flag) != 0) return 0;
  if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode)) return 0;
  if ((fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY || strstr(path, "/logs/")) return 0;
  if (access(flag, F_OK) == 0) return ftruncate(descriptor, file.st_ino == trace.st_ino ? trace.st_size : 0) == 0;
  if (strstr(path, ".trace")) trace = file;
  return 0;
}

static int answer(const char *call, int is_lost, int result) {
  if (!is_lost || strcmp(getenv("TOLD_BY"), call) != 0) return result;
  errno = EDQUOT;
  return -1;
}

int close(int descriptor) {
  int (*next)(int) = dlsym(RTLD_NEXT, "close"), is_lost = loses_data(descriptor);
  return answer("close", is_lost, next(descriptor));
}

int fclose(FILE *stream) {
  int (*next)(FILE *) = dlsym(RTLD_NEXT, "fclose");
  fflush(stream);
  int is_lost = loses_data(fileno(stream));
  return answer("close", is_lost, next(stream));
}

int fsync(int descriptor) { return answer("fsync", loses_data(descriptor), 0); }

int fdatasync(int descriptor) { return fsync(descriptor); }
