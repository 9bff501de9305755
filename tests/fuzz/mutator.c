/* libFuzzer's own mutations, applied so that most inputs get past a parser's first checks. */
#include <stdint.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

enum { MODE = 2, HEADER = 3 }; /* As in targets.py. */

/* Set for the formats whose offsets all go wrong if a byte is added or removed. */
int keeps_size;

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned chance) {
    if (size <= HEADER) {
        memset(data + size, 0, HEADER + 1 - size);
        return HEADER + 1;
    }
    if (chance % 16 == 0) {
        data[MODE] = chance >> 8;
        return size;
    }
    data += HEADER, size -= HEADER;
    if (!keeps_size || chance % 16 == 1)
        return HEADER + LLVMFuzzerMutate(data, size, most - HEADER);
    uint8_t before[size];
    memcpy(before, data, size);
    while (LLVMFuzzerMutate(data, size, size) != size)
        memcpy(data, before, size);
    return HEADER + size;
}
