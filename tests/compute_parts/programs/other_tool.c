// An OpenMP tool of the user's, which only says that the runtime has started it.
#include <stdio.h>

static int initialize(void) { return puts("the user's tool runs") >= 0; }
static void finalize(void) {}

void *ompt_start_tool(void) {
  static void *tool[3] = {initialize, finalize};
  return tool;
}
