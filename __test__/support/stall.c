// Preloaded into a child process, to make the disk stop answering. Two files in its working folder steer it:
//
// - While `stall` exists, the writer thread's writes don't return, nor do reads of the feature list.
// - While `stall-file` exists, writes don't return to any file whose path contains its text.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static int is_stalled_thread(const char *name) {
  char thread[16] = "";
  prctl(PR_GET_NAME, thread);
  return strcmp(thread, name) == 0 && access("stall", F_OK) == 0;
}

static int is_stalled_file(int fd) {
  char text[256] = "", link[32], path[4096] = "";
  FILE *steering = fopen("stall-file", "r");
  if (!steering) return 0;
  int has_text = fgets(text, sizeof text, steering) != NULL;
  fclose(steering);
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  return has_text && readlink(link, path, sizeof path - 1) > 0 && strstr(path, text);
}

ssize_t write(int fd, const void *bytes, size_t count) {
  static ssize_t (*real_write)(int, const void *, size_t);
  if (!real_write) real_write = dlsym(RTLD_NEXT, "write");
  while (is_stalled_thread("observe-writer") || is_stalled_file(fd)) usleep(10000);
  return real_write(fd, bytes, count);
}

ssize_t read(int fd, void *bytes, size_t count) {
  static ssize_t (*real_read)(int, void *, size_t);
  if (!real_read) real_read = dlsym(RTLD_NEXT, "read");
  // Linux keeps 15 characters of the name `observe-features`.
  while (is_stalled_thread("observe-feature")) usleep(10000);
  return real_read(fd, bytes, count);
}
