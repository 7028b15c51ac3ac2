/* Preloaded into a keeper. Opening a path that holds $HANG_AT never returns, and leaves the file "hung".
   With $CRASH set, renaming a file crashes. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int mode = va_arg(rest, int);
  va_end(rest);
  if (getenv("HANG_AT") && strstr(path, getenv("HANG_AT"))) {
    creat("hung", 0666);
    for (;;) pause();
  }
  int (*next)(const char *, int, ...) = dlsym(RTLD_NEXT, "open64");
  return next(path, flags, mode);
}

int rename(const char *from, const char *to) {
  if (getenv("CRASH")) *(volatile int *)NULL = 0;
  int (*next)(const char *, const char *) = dlsym(RTLD_NEXT, "rename");
  return next(from, to);
}
