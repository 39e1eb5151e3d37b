/* Leans on the C library: formats, parses, allocates, searches and sorts the given number of words. */
#include <regex.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { char *text; int uses; } Word;

static int by_text(const void *a, const void *b) { return strcmp(((const Word *)a)->text, ((const Word *)b)->text); }

static int by_uses(const void *a, const void *b) {
    const Word *left = *(Word *const *)a, *right = *(Word *const *)b;
    return left->uses != right->uses ? right->uses - left->uses : by_text(left, right);
}

int main(int argc, char **argv) {
    int count = argc > 1 ? atoi(argv[1]) : 1000, distinct = 0, matches = 0;
    Word **words = malloc(count * sizeof *words);
    void *tree = NULL;
    unsigned seed = 7;
    double total = 0;
    regex_t pattern;
    regcomp(&pattern, "^[a-c][0-9a-f]*/(1|2)[0-9]*\\.[05]", REG_EXTENDED | REG_NOSUB);
    for (int i = 0; i < count; i++) {
        char text[40];
        seed = seed * 1103515245 + 12345;
        snprintf(text, sizeof text, "%x/%.2f", seed >> 24, (seed >> 12 & 127) / 4.0);
        total += strtod(strchr(text, '/') + 1, NULL);
        matches += regexec(&pattern, text, 0, NULL, 0) == 0;
        Word *word = malloc(sizeof *word);
        *word = (Word){strdup(text), 0};
        Word *found = *(Word **)tsearch(word, &tree, by_text);
        if (found->uses++ == 0) words[distinct++] = word;
        else free(word->text), free(word);
    }
    qsort(words, distinct, sizeof *words, by_uses);
    printf("%d %d %.2f %s\n", distinct, matches, total, distinct ? words[0]->text : "");
}
