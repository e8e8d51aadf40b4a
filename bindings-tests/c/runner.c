/* The runner of ../README.md. It also fails if the library has touched the process's signals. */
#define _POSIX_C_SOURCE 200809L
#include <openadapt_flow.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char options[1 << 14];
static oaf_engine *engine;
static oaf_host *host;
static oaf_result *result;
static oaf_error *error;

#define JSON(...) (snprintf(options, sizeof options, __VA_ARGS__), options)

enum { SIGNALS = 65 };
static struct sigaction first_actions[SIGNALS];
static sigset_t first_mask;

static void note_signals(struct sigaction *actions, sigset_t *mask) {
    for (int number = 1; number < SIGNALS; number++) sigaction(number, NULL, &actions[number]);
    pthread_sigmask(SIG_BLOCK, NULL, mask);
}

static void check_signals(void) {
    struct sigaction actions[SIGNALS] = {0};
    sigset_t mask;
    note_signals(actions, &mask);
    for (int number = 1; number < SIGNALS; number++) {
        if (actions[number].sa_handler != first_actions[number].sa_handler ||
            actions[number].sa_flags != first_actions[number].sa_flags ||
            sigismember(&mask, number) != sigismember(&first_mask, number)) {
            fprintf(stderr, "signal %d has changed\n", number);
            exit(3);
        }
    }
}

static int32_t approve(void *unused, const char *proposal_json, oaf_reply *reply) {
    (void)unused, (void)reply;
    fprintf(stderr, "proposal %s\n", proposal_json);
    if (getenv("APPROVER_FAILS")) return 1;
    return OAF_APPROVE;
}

static void progress(void *run, const char *status_json) {
    oaf_result *status = NULL;
    check_signals();
    oaf_run_status(*(oaf_run **)run, &status, NULL);
    fprintf(stderr, "progress %s\nstatus %s\n", status_json, oaf_result_json(status));
    oaf_result_free(status);
}

static int32_t read_records(void *program, const char *request_json, oaf_reply *reply) {
    static char records[1 << 16];
    FILE *output = popen(program, "r");
    (void)request_json;
    if (!output) return 1;
    records[fread(records, 1, sizeof records - 1, output)] = '\0';
    return pclose(output) || oaf_reply_set(reply, records);
}

static void *cancel_on_input(void *run) {
    char byte;
    if (read(0, &byte, 1) == 1 && oaf_run_cancel(run, NULL) == OAF_OK) fputs("canceling\n", stderr);
    return NULL;
}

static const char *teach(char **word) {
    static const char *const acts[][2] = {{"#member", "K-2041"}, {"#search"}, {"a.open"},
                                          {"#amount", "42.50"},  {"#note", "Follow-up visit"}, {"#save"}};
    oaf_recorder *recorder = NULL;
    oaf_result *recorded = NULL;
    oaf_recorder_start(JSON("{\"url\": \"%s\", \"verify\": \"%s\", \"out\": \"%s\", \"headless\": true, \"params\":"
                            " [\"member=K-2041\", \"amount=42.50\", \"note=Follow-up visit\"]}",
                            word[0], word[1], word[2]), &recorder, &error);
    for (size_t i = 0; i < sizeof acts / sizeof *acts && !error; i++) {
        if (acts[i][1]) JSON("{\"action\": \"type\", \"selector\": \"%s\", \"text\": \"%s\"}", acts[i][0], acts[i][1]);
        else JSON("{\"action\": \"click\", \"selector\": \"%s\"}", acts[i][0]);
        oaf_recorder_act(recorder, options, &error);
    }
    if (!error && !oaf_recorder_finish(recorder, &recorded, &error))
        oaf_compile(JSON("{\"recording\": \"%s\", \"out\": \"%s\", \"name\": \"claim\", \"accept_checks\": true}",
                         word[2], word[3]), &result, &error);
    oaf_result_free(recorded);
    oaf_recorder_free(recorder);
    return "compiled";
}

static const char *run(char **word) {
    static oaf_run *run;
    pthread_t canceler;
    if (oaf_engine_new(JSON("{\"ledger\": \"%s\"}", word[0]), &engine, &error) ||
        oaf_host_set_progress(host, progress, &run, &error) ||
        oaf_run_new(engine, JSON("{\"bundle\": \"%s\", \"url\": \"%s\", \"request_id\": \"%s\", \"params\":"
                                 " {\"member\": \"%s\", \"amount\": \"%s\", \"note\": \"%s\"}}",
                                 word[1], word[2], word[3], word[4], word[5], word[6]), host, &run, &error))
        return NULL;
    if (pthread_create(&canceler, NULL, cancel_on_input, run)) abort();
    oaf_run_execute(run, &result, &error);
    pthread_cancel(canceler);
    pthread_join(canceler, NULL);
    oaf_run_free(run);
    return oaf_result_outcome(result);
}

static const char *guard(char **word) {
    oaf_guard *guard = NULL;
    if (!oaf_engine_new(JSON("{\"state_dir\": \"%s\"}", word[0]), &engine, &error) &&
        !oaf_host_set_record_source(host, "clinic", read_records, word[7], &error) &&
        !oaf_guard_begin(engine, JSON("{\"verify\": \"%s\", \"task\": {\"task_id\": \"%s\", \"expected_record\":"
                                      " {\"member\": \"%s\"}, \"intended_fields\": {\"amount\": \"%s\","
                                      " \"note\": \"%s\"}}, \"screen_text\": \"%s\"}",
                                      word[1], word[2], word[3], word[4], word[5], word[6]), host, &guard, &error) &&
        !oaf_guard_commit(guard, "{}", NULL, 0, &error))
        oaf_guard_confirm(guard, system(word[8]) ? "{\"write_failed\": true}" : "{}", &result, &error);
    oaf_guard_free(guard);
    return oaf_result_outcome(result);
}

int main(int argc, char **argv) {
    const char *line;
    signal(SIGPIPE, SIG_DFL);
    /* system() and popen() put these back as they were, but with the C library's own flags. */
    signal(SIGINT, SIG_DFL);
    signal(SIGQUIT, SIG_DFL);
    note_signals(first_actions, &first_mask);
    if (oaf_host_new(&host, NULL) || oaf_host_set_approver(host, approve, NULL, NULL)) return 2;
    if (argc == 6 && argv[1][0] == 't') line = teach(argv + 2);
    else if (argc == 9 && argv[1][0] == 'r') line = run(argv + 2);
    else if (argc == 11 && argv[1][0] == 'g') line = guard(argv + 2);
    else return 2;
    if (error) printf("error %s\n", oaf_error_code(error));
    else puts(line);
    fprintf(stderr, "%s%s\n", oaf_error_message(error), oaf_result_summary(result));
    oaf_error_free(error);
    oaf_result_free(result);
    oaf_host_free(host);
    oaf_engine_free(engine);
    check_signals();
    return 0;
}
