/* zlib BYTES: compresses that much made-up text at three levels, expands it, and prints checksums. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "zlib.h"

/* Words from a small vocabulary with some noise between them: both matches and literals. */
static void make_text(unsigned char *text, size_t size) {
    static const char *const words[] = {"fetch ", "decode ", "execute ", "retire\n", "trap ", "x"};
    uint32_t state = 1;
    for (size_t at = 0; at < size;) {
        state = state * 1664525 + 1013904223;
        const char *word = words[(state >> 16) % 6];
        while (*word && at < size) text[at++] = *word++;
        if (state >> 29 == 0 && at < size) text[at++] = state >> 8;
    }
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: zlib BYTES\n", stderr);
        return 2;
    }
    uLong size = strtoul(argv[1], NULL, 10);
    unsigned char *text = malloc(size), *packed = malloc(compressBound(size)), *back = malloc(size);
    if (!text || !packed || !back) return 1;
    make_text(text, size);
    for (int level = 1; level <= 9; level += 4) {
        uLong packed_size = compressBound(size), back_size = size;
        if (compress2(packed, &packed_size, text, size, level) != Z_OK ||
            uncompress(back, &back_size, packed, packed_size) != Z_OK || back_size != size ||
            memcmp(text, back, size)) {
            fprintf(stderr, "level %d does not round-trip\n", level);
            return 1;
        }
        printf("level %d: %lu bytes to %lu, crc32 %08lx, adler32 %08lx\n", level, size, packed_size,
               crc32(0, packed, packed_size), adler32(1, back, size));
    }
    return 0;
}
