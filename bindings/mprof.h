/* Named regions for mprof, in C and C++. Copy this file into your program; there is nothing to link.
 *
 *     mprof_begin("solve");            mprof::Region solve("solve");
 *     ...
 *     mprof_end("solve");
 *
 * Regions nest, each thread has its own, and without mprof the calls do nothing.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef MPROF_H
#define MPROF_H

#include <stddef.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void (*mprof_hook)(const char *name, size_t length);

/* mprof's preloaded library defines the hooks. They are weak, so without it they are null. In code that is
 * not position-independent the linker would settle on null for good, unless the GOT is named outright. */
#if !defined(__GNUC__) || !defined(__ELF__)
#define MPROF_INLINE static
#define MPROF_FIND(hook, symbol) hook = 0
#else
#define MPROF_INLINE static __inline__ __attribute__((unused))
#if !defined(__PIC__) && defined(__x86_64__)
#define MPROF_FIND(hook, symbol) \
    __asm__(".weak " #symbol "\n\t{movq " #symbol "@GOTPCREL(%%rip), %0|mov %0, [rip + " #symbol "@GOTPCREL]}" \
            : "=r"(hook))
#elif !defined(__PIC__) && defined(__aarch64__)
#define MPROF_FIND(hook, symbol) \
    __asm__(".weak " #symbol "\n\tadrp %0, :got:" #symbol "\n\tldr %0, [%0, :got_lo12:" #symbol "]" : "=r"(hook))
#else
void mprof_region_begin(const char *name, size_t length) __attribute__((weak, visibility("default")));
void mprof_region_end(const char *name, size_t length) __attribute__((weak, visibility("default")));
#define MPROF_FIND(hook, symbol) hook = symbol
#endif
#endif

/* The name is copied, so it need not outlive the call. */
MPROF_INLINE void mprof_begin(const char *name) {
    mprof_hook hook;
    MPROF_FIND(hook, mprof_region_begin);
    if (hook && name) hook(name, strlen(name));
}

MPROF_INLINE void mprof_end(const char *name) {
    mprof_hook hook;
    MPROF_FIND(hook, mprof_region_end);
    if (hook && name) hook(name, strlen(name));
}

#undef MPROF_FIND
#undef MPROF_INLINE

#ifdef __cplusplus
}

namespace mprof {

/* A region that lasts as long as this object. The name must last as long, as a literal does. */
class Region {
public:
    explicit Region(const char *name) : name_(name) { mprof_begin(name_); }
    ~Region() { mprof_end(name_); }

private:
    Region(const Region &);
    Region &operator=(const Region &);
    const char *name_;
};

} /* namespace mprof */
#endif

#endif
