/* A Slurm plug-in that stands in for Pyxis. With --container-image=PATH, each task enters a mount namespace
 * before its prolog runs. There PATH, a directory or a file, is empty, and Bash is missing. */
#define _GNU_SOURCE
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

const char plugin_name[] = "container", plugin_type[] = "spank";
const unsigned plugin_version = SLURM_VERSION, spank_plugin_version = 1;
static const char *hidden;

static int take(int value, const char *argument, int is_remote) {
  (void)value, (void)is_remote;
  hidden = strdup(argument);
  return 0;
}

static struct option {
  char *name, *argument, *usage;
  int has_argument, value;
  int (*callback)(int, const char *, int);
} image = {"container-image", "PATH", "hide PATH", 1, 0, take};

int spank_option_register(void *spank, struct option *option);

/* An option that is registered here also works for sbatch and salloc. */
int slurm_spank_init(void *spank, int argc, char **argv) {
  (void)argc, (void)argv;
  return spank_option_register(spank, &image);
}

static int hide(const char *path) {
  return mount("tmpfs", path, "tmpfs", 0, NULL) && mount("/dev/null", path, NULL, MS_BIND, NULL);
}

int slurm_spank_task_init(void *spank, int argc, char **argv) {
  (void)spank, (void)argc, (void)argv;
  if (!hidden) return 0;
  int failed = chdir("/") || unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
  return failed || hide(hidden) || hide("/bin/bash") ? -1 : 0;
}
