// Functions with every way of passing arguments and results.
#include <setjmp.h>

struct Large { long words[700]; };
struct Pair { long first, second; };
typedef double Wide __attribute__((vector_size(32)));
#ifdef __x86_64__
#define WIDE __attribute__((target("avx")))
#else
#define WIDE
#endif

extern "C" {
double odd_many(int, double, long, float, int, int, int, int, int, double, double, double, double, double, double, double, long);
long double odd_long_double(long double, int);
__complex__ long double odd_complex(long double);
Large odd_large(Large);
int odd_cramped(int);
Pair odd_pair(long);
WIDE Wide odd_wide(Wide, Wide);
double odd_variadic(int, ...);
void odd_throws(int);
void odd_jumps(jmp_buf);
void odd_communicates(const char *file);
extern int odd_variable;
}
