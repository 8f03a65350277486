// Preloaded, this makes a read of FILE hang for as long as FILE.hangs exists, like sysfs on a dying
// device. No ordinary file can do that to a reader that has asked not to block.
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t read(int fd, void *buffer, size_t size) {
    char link[32], marker[PATH_MAX + sizeof ".hangs"];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, marker, PATH_MAX);
    if (length > 0) {
        strcpy(marker + length, ".hangs");
        while (access(marker, F_OK) == 0) usleep(20000);
    }
    return syscall(SYS_read, fd, buffer, size);
}
