/* Reads texts that each end in a zero byte, and prints on one line what the C SDK's JSON functions make of each.
 * Every text and every allocation of the SDK ends at a page that cannot be touched, so that an overrun crashes. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "json.h"

enum { DEEPEST = 4, MOST_ITEMS = 20 };

void *fenced_malloc(size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), usable = (size + sizeof size + page - 1) / page * page;
    char *start = mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (start == MAP_FAILED || mprotect(start + usable, page, PROT_NONE) != 0)
        abort();
    char *memory = start + usable - size;
    memcpy(memory - sizeof size, &size, sizeof size);
    return memory;
}

void fenced_free(void *memory) {
    size_t size, page = (size_t)sysconf(_SC_PAGESIZE);
    memcpy(&size, (char *)memory - sizeof size, sizeof size);
    size_t usable = (size + sizeof size + page - 1) / page * page;
    munmap((char *)memory + size - usable, usable + page);
}

/* As [string, number, bool, [items], a, b], with null for what the value is not. */
static void print_value(cxp_json value, int depth) {
    if (!value || depth > DEEPEST) {
        fputs("null", stdout);
        return;
    }
    char *string = cxp_json_string(value, NULL);
    if (string) {
        char *quoted = cxp_json_quote(string);
        printf("[%s,", quoted);
        fenced_free(quoted);
        fenced_free(string);
    } else {
        fputs("[null,", stdout);
    }
    double number = cxp_json_number(value, NAN);
    if (isfinite(number))
        printf("%.17e,", number);
    else
        fputs("null,", stdout);
    bool flag = cxp_json_bool(value, false);
    printf("%s,[", flag != cxp_json_bool(value, true) ? "null" : flag ? "true" : "false");
    for (size_t index = 0; index < MOST_ITEMS && cxp_json_at(value, index); index++) {
        fputs(index ? "," : "", stdout);
        print_value(cxp_json_at(value, index), depth + 1);
    }
    fputs("],", stdout);
    print_value(cxp_json_get(value, "a"), depth + 1);
    fputs(",", stdout);
    print_value(cxp_json_get(value, "b"), depth + 1);
    fputs("]", stdout);
}

int main(void) {
    char *line = NULL;
    size_t room = 0;
    for (ssize_t length; (length = getdelim(&line, &room, '\0', stdin)) > 0;) {
        char *text = memcpy(fenced_malloc((size_t)length), line, (size_t)length);
        print_value(text, 0);
        fenced_free(text);
        puts("");
        fflush(stdout);
    }
    free(line);
    return 0;
}
