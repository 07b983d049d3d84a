// The kernels as a program that an emulator can run. It shares an arena of memory with its parent, and answers
// each request on its input with one byte.
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rasterizer.cpp"

struct Request {
    Job job;
    uint64_t stage;
};

int main(int, char** arguments) {
    const int file = atoi(arguments[1]);
    struct stat about;
    if (fstat(file, &about)) return 1;
    const void* const arena = mmap(nullptr, about.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (arena == MAP_FAILED) return 1;
    if (write(STDOUT_FILENO, &arena, sizeof arena) < 0) return 1;

    Frame* const frame = open_frame(2);
    // A pipe never splits a message this short.
    for (Request request; read(STDIN_FILENO, &request, sizeof request) == sizeof request;) {
        const bool done = run_stage(frame, &request.job, uint32_t(request.stage));
        if (write(STDOUT_FILENO, &done, 1) < 0) return 1;
    }
    close_frame(frame);
}
