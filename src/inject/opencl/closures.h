// Function pointers that carry data, for handing to the program in place of a library's own.
//
// One name can stand for several functions: each platform has its own extensions, and each library its own exports. So
// a wrapper alone does not know where to send a call. A closure calls its handler with itself as a first argument, and
// the program's arguments after that. The handler may declare those with their real types, or pass them on unseen.
#ifndef INJECT_OPENCL_CLOSURES_H
#define INJECT_OPENCL_CLOSURES_H

#include <stdint.h>

typedef uintptr_t word;

// More than any OpenCL function takes. On x86-64 and AArch64 each integer or pointer has a register or a stack word to
// itself, so the spare ones only copy words of the caller's frame that the callee never reads.
#define ANY_PARAMETERS                                                                                                 \
    word w0, word w1, word w2, word w3, word w4, word w5, word w6, word w7, word w8, word w9, word w10, word w11,      \
        word w12, word w13, word w14, word w15, double r0, double r1, double r2, double r3, double r4, double r5,      \
        double r6, double r7
#define ANY_ARGUMENTS                                                                                                  \
    w0, w1, w2, w3, w4, w5, w6, w7, w8, w9, w10, w11, w12, w13, w14, w15, r0, r1, r2, r3, r4, r5, r6, r7

struct closure {
    void *handler;
    void *function; // that it stands in for
    void *context;
};

typedef word any_function(ANY_PARAMETERS);
typedef word any_handler(const struct closure *call, ANY_PARAMETERS);

// Wrap every call that passes ANY_ARGUMENTS in this. A tail call could write to those spare words, which are not ours.
static inline word closure_returned(word result)
{
    __asm__ volatile("" : "+r"(result));
    return result;
}

#define CALL_ANY(function) closure_returned(((any_function *)(function))(ANY_ARGUMENTS))

// Equal closures give the same pointer, which is valid for good. NULL once there are too many.
void *closure_pointer(struct closure closure);
// NULL where the pointer is not a closure's.
const struct closure *closure_behind(const void *pointer);

#endif
