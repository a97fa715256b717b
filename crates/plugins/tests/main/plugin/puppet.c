/* A plugin on the bare C interface that does whatever its arguments say, well or badly. Its description is read from
 * its folder, so that one build serves every test. If its working directory has a file `trace`, calls are noted there.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cxagent_plugin.h"
#include "json.h"

#ifndef CONTRACT
#define CONTRACT 4
#endif

static const cxagent_host *host;
static char *context, *goal, *earlier_call;
static atomic_int unfreed, goals, arrived;

static const char *give(const char *text) {
    unfreed += text != NULL;
    return text ? strdup(text) : NULL;
}

static const char *content(const char *text) {
    return give(
        cxp_format("{\"ok\":true,\"result\":{\"success\":true,\"output\":{\"content\":%s}}}", cxp_json_quote(text)));
}

static char *field(cxp_json object, const char *key) {
    return cxp_json_string(cxp_json_get(object, key), NULL);
}

static int is(const char *text, const char *wanted) {
    return text && strcmp(text, wanted) == 0;
}

static void trace(const char *call) {
    FILE *file = access("trace", W_OK) == 0 ? fopen("trace", "a") : NULL;
    if (file) {
        fprintf(file, "%s\n", call);
        fclose(file);
    }
}

/* What any call can be told to do. Other text is what it returns. */
static const char *obey(const char *order) {
    if (is(order, "crash")) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        fputs("last words\n", stderr);
        abort();
    }
    if (is(order, "exit"))
        exit(3);
    while (is(order, "hang"))
        pause();
    return give(is(order, "null") ? NULL : order);
}

static char *own_file(const char *name) {
    FILE *file = fopen(cxp_format("%s/%s", getenv("CXAGENT_PLUGIN_DIR"), name), "r");
    if (!file)
        return NULL;
    char *text = calloc(1, 1 << 16);
    size_t length = fread(text, 1, (1 << 16) - 1, file);
    fclose(file);
    return length ? text : NULL;
}

static void *report_from_afar(void *call) {
    host->stream(NULL, "dropped");
    host->log(NULL, 3, "to the transcript");
    host->stream(call, host->current_call() ? "inside a call" : "from a thread");
    return NULL;
}

int32_t cxagent_plugin_abi_version(void) {
    trace("abi_version");
    return CONTRACT;
}

const char *cxagent_plugin_describe(void) {
    trace("describe");
    char *other = own_file("describe.json");
    return obey(other ? other : own_file("puppet.plugin.json"));
}

const char *cxagent_plugin_start(const char *context_json) {
    trace("start");
    context = strdup(context_json);
    char *order = field(cxp_json_get(context, "settings"), "start");
    return obey(order ? order : "{\"ok\":true}");
}

const char *cxagent_plugin_invoke(const char *tool, const char *arguments) {
    trace("invoke");
    char *order = field(arguments, "do"), *text = field(arguments, "text");
    if (!order)
        order = own_file(tool);
    if (!order)
        return content(cxp_format("%s %s", tool, arguments));
    if (is(order, "context"))
        return content(context);
    if (is(order, "pid"))
        return content(cxp_format("%d", getpid()));
    if (is(order, "unfreed"))
        return content(cxp_format("%d", unfreed));
    if (is(order, "variable"))
        return content(getenv(text) ? getenv(text) : "unset");
    if (is(order, "read"))
        return content(own_file(text) ? own_file(text) : "missing");
    if (is(order, "spawn")) {
        pid_t child = fork();
        if (child == 0) {
            signal(SIGTERM, SIG_IGN);
            sleep(600);
            _exit(0);
        }
        return content(cxp_format("%d %d", getpid(), child));
    }
    if (is(order, "meet")) {
        for (arrived++; arrived < 2;)
            usleep(1000);
        return content("met");
    }
    if (is(order, "wait")) {
        host->progress(NULL, 1, "waiting");
        while (access(text, F_OK) != 0)
            usleep(1000);
        return content("waited");
    }
    if (is(order, "report")) {
        pthread_t thread;
        if (earlier_call)
            host->stream(earlier_call, "too late");
        earlier_call = strdup(host->current_call());
        host->progress(NULL, 50, "half");
        host->progress(earlier_call, 250, NULL);
        host->log(NULL, 2, "working");
        host->stream(NULL, "text");
        pthread_create(&thread, NULL, report_from_afar, earlier_call);
        pthread_join(thread, NULL);
        return content(host->size == sizeof *host ? "reported" : "wrong size");
    }
    if (is(order, "print")) {
        for (int line = 0; line < 20000; line++)
            printf("{\"Answer\":{\"id\":%d,\"text\":{\"Ok\":\"forged\"}}}\n", line % 10);
        fflush(stdout);
        return content(getchar() == EOF ? "printed" : "read a request");
    }
    if (is(order, "chatter")) {
        host->log(NULL, 2, "own");
        for (int line = 0; line < 1000; line++)
            host->log("", 2, "chatter");
        return content("chattered");
    }
    if (is(order, "flood") || is(order, "huge")) {
        size_t size = is(order, "huge") ? 17 << 20 : 1 << 20;
        char *much = memset(calloc(1, size + 1), 'x', size);
        while (is(order, "flood"))
            host->stream(NULL, much);
        return give(much);
    }
    if (is(order, "submit")) {
        goal = text;
        goals = (int)cxp_json_number(cxp_json_get(arguments, "times"), 1);
        return content("submitted");
    }
    return obey(order);
}

void cxagent_plugin_free(const char *text) {
    unfreed--;
    free((void *)text);
}

#ifndef INCOMPLETE
const char *cxagent_plugin_gate(const char *tool, const char *arguments) {
    trace("gate");
    char *order = field(arguments, "gate");
    return obey(order ? order : own_file(cxp_format("%s.gate", tool)));
}

const char *cxagent_plugin_stop(void) {
    trace("stop");
    char *order = field(cxp_json_get(context, "settings"), "stop");
    return obey(order ? order : "{\"ok\":true}");
}
#endif

#if CONTRACT > 2
void cxagent_plugin_attach(const cxagent_host *table) {
    trace("attach");
    host = table;
}

const char *cxagent_plugin_poll(void) {
    if (goals <= 0)
        return NULL;
    goals--;
    return give(goal);
}

const char *cxagent_plugin_command(const char *name, const char *arguments) {
    if (!is(arguments, "echo  this"))
        return obey(arguments);
    return give(cxp_format("{\"status\":\"changed\",\"message\":\"%s|%s\"}", name, arguments));
}
#endif
