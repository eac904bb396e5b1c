/* Preloaded into a process, this hands its GPIO ioctls to gpio_kernel.py, so that the real libgpiod runs with no chip. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/gpio.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

/* The chips are links to memory devices such as /dev/null, and libgpiod asks sysfs what kind of device each is. */
char *realpath(const char *path, char *resolved)
{
    char *(*real)(const char *, char *) = dlsym(RTLD_NEXT, "realpath");

    if (strncmp(path, "/sys/dev/char/1:", 16) != 0)
        return real(path, resolved);
    return resolved ? strcpy(resolved, "/sys/bus/gpio") : strdup("/sys/bus/gpio");
}

/* A line request is a connection, so it ends when its last descriptor is closed, as in the kernel. */
static int ask_the_kernel(int fd, __u32 request, void *argument)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat file;
    struct timespec now;
    __u32 head[4] = {request, 0};
    struct iovec parts[] = {{head, sizeof head}, {argument, _IOC_SIZE(request)}};
    int channel = fd, error = 0;

    /* A real pin changes now, however long the stand-in takes to hear of it. */
    clock_gettime(CLOCK_MONOTONIC, &now);
    head[2] = now.tv_sec;
    head[3] = now.tv_nsec;
    if (fstat(fd, &file) != 0)
        return -1;
    if (!S_ISSOCK(file.st_mode)) {
        head[1] = minor(file.st_rdev);
        strncpy(address.sun_path, getenv("RIG_GPIO_SOCKET"), sizeof address.sun_path - 1);
        channel = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
        connect(channel, (struct sockaddr *)&address, sizeof address);
    }
    /* Setting a level waits for no answer, since two processes may do it through one request. */
    if (writev(channel, parts, 2) < 0)
        error = ENODEV;
    else if (request != GPIO_V2_LINE_SET_VALUES_IOCTL)
        error = readv(channel, parts, 2) > 0 ? (int)head[0] : ENODEV;
    if (request == GPIO_V2_GET_LINE_IOCTL && !error)
        ((struct gpio_v2_line_request *)argument)->fd = channel;
    else if (channel != fd)
        close(channel);
    errno = error;
    return error ? -1 : 0;
}

int ioctl(int fd, unsigned long request, ...)
{
    int (*real)(int, unsigned long, void *) = dlsym(RTLD_NEXT, "ioctl");
    va_list arguments;

    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (_IOC_TYPE(request) != _IOC_TYPE(GPIO_GET_CHIPINFO_IOCTL))
        return real(fd, request, argument);
    return ask_the_kernel(fd, request, argument);
}
