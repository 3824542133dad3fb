// Preloaded into a child process by clock.js. While the file that HELD_WALL_CLOCK or HELD_STEADY_CLOCK names exists,
// the addon reads that file's modification time in place of the clock. Node itself keeps the real clocks.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

// Whether `object` is an addon that holds `address`.
static int is_addon_with(struct dl_phdr_info *object, size_t size, void *address) {
  const char *extension = strrchr(object->dlpi_name, '.');
  if (!extension || strcmp(extension, ".node") != 0) return 0;
  for (int index = 0; index < object->dlpi_phnum; index++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
    if ((ElfW(Addr))address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz) return 1;
  }
  return 0;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
  static int (*real_clock_gettime)(clockid_t, struct timespec *);
  if (!real_clock_gettime) real_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
  const char *file = clock == CLOCK_REALTIME    ? getenv("HELD_WALL_CLOCK")
                     : clock == CLOCK_MONOTONIC ? getenv("HELD_STEADY_CLOCK")
                                                : NULL;
  struct stat held;
  if (!file || !dl_iterate_phdr(is_addon_with, __builtin_return_address(0)) || stat(file, &held) != 0) {
    return real_clock_gettime(clock, time);
  }
  *time = held.st_mtim;
  return 0;
}
