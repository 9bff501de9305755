/* What Python has no spelling for: unaligned words, bit counts and 128-bit integers. */
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "colstore needs a little-endian machine"
#endif

typedef __int128 int128 __attribute__((aligned(1)));
typedef unsigned __int128 uint128 __attribute__((aligned(1)));

static inline uint32_t load32(const void *p) { uint32_t v; memcpy(&v, p, 4); return v; }
static inline uint64_t load64(const void *p) { uint64_t v; memcpy(&v, p, 8); return v; }
static inline void store32(void *p, uint32_t v) { memcpy(p, &v, 4); }
static inline void store64(void *p, uint64_t v) { memcpy(p, &v, 8); }
/* These load before they store, so the two runs may overlap. */
static inline void move16(void *to, const void *from) { __builtin_memmove(to, from, 16); }
static inline void move32(void *to, const void *from) {
    uint8_t low[16], high[16];
    memcpy(low, from, 16), memcpy(high, (const uint8_t *)from + 16, 16);
    memcpy(to, low, 16), memcpy((uint8_t *)to + 16, high, 16);
}
static inline int bit_width(uint64_t v) { return v ? 64 - __builtin_clzll(v) : 0; }
/* For signed operands, Clang's builtin calls __muloti4, which libgcc lacks. */
static inline int mul_overflows128(int128 a, int128 b, int128 *out) {
    if (a == (int64_t)a && b == (int64_t)b) {
        *out = (int128)(int64_t)a * (int64_t)b;
        return 0;
    }
    int is_negative = (a < 0) != (b < 0);
    uint128 x = a, y = b, product;
    int overflows = __builtin_mul_overflow(a < 0 ? -x : x, b < 0 ? -y : y, &product);
    *out = is_negative ? -product : product;
    return overflows || product > ((uint128)1 << 127) - !is_negative;
}
