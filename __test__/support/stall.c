// Preloaded into a test's host: while the file `stall` exists, the writer thread's writes don't return,
// nor do reads of the feature list.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

ssize_t write(int fd, const void *bytes, size_t count) {
  static ssize_t (*real_write)(int, const void *, size_t);
  if (!real_write) real_write = dlsym(RTLD_NEXT, "write");
  char thread[16] = "";
  prctl(PR_GET_NAME, thread);
  while (strcmp(thread, "observe-writer") == 0 && access("stall", F_OK) == 0) usleep(10000);
  return real_write(fd, bytes, count);
}

ssize_t read(int fd, void *bytes, size_t count) {
  static ssize_t (*real_read)(int, void *, size_t);
  if (!real_read) real_read = dlsym(RTLD_NEXT, "read");
  char thread[16] = "";
  prctl(PR_GET_NAME, thread);
  while (strcmp(thread, "observe-feature") == 0 && access("stall", F_OK) == 0) usleep(10000);
  return real_read(fd, bytes, count);
}
