/* Runs a compiled task once, asking at the terminal before it saves.
 *
 *   cc add_claim.c $(pkg-config --cflags --libs openadapt_flow) -o add_claim
 *   ./add_claim bundle claim-0001 K-3307 19.95 "Dressing changed"
 */
#include <openadapt_flow.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int32_t ask(void *keyboard, const char *proposal_json, oaf_reply *reply) {
    (void)reply;
    printf("%s\nSave this? [y/N] ", proposal_json);
    fflush(stdout);
    return getc(keyboard) == 'y' ? OAF_APPROVE : OAF_DECLINE;
}

/* Copies `form`, with the next word as a JSON string at each '?'. A real app would use its JSON library. */
static char *fill(const char *form, char **words) {
    size_t size = strlen(form) + 1;
    for (char **word = words; *word; word++) size += 6 * strlen(*word) + 2;
    char *json = calloc(size, 1), *end = json;
    for (; json && *form; form++) {
        *end++ = *form == '?' ? '"' : *form;
        if (*form != '?') continue;
        for (unsigned char *c = (unsigned char *)*words++; *c; c++)
            end += sprintf(end, *c < ' ' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
        *end++ = '"';
    }
    return json;
}

int main(int argc, char **argv) {
    if (argc != 6) {
        fprintf(stderr, "usage: %s BUNDLE REQUEST_ID MEMBER AMOUNT NOTE\n", argv[0]);
        return 2;
    }
    char *options = fill("{\"version\": 1, \"bundle\": ?, \"request_id\": ?,"
                         " \"params\": {\"member\": ?, \"amount\": ?, \"note\": ?}}", argv + 1);
    oaf_engine *engine = NULL;
    oaf_host *host = NULL;
    oaf_run *run = NULL;
    oaf_result *result = NULL;
    oaf_error *error = NULL;
    int status = 2;

    if (oaf_engine_new("{}", &engine, &error) || oaf_host_new(&host, &error) ||
        oaf_host_set_approver(host, ask, stdin, &error) || oaf_run_new(engine, options, host, &run, &error) ||
        oaf_run_execute(run, &result, &error)) {
        fprintf(stderr, "%s: %s\n", oaf_error_code(error), oaf_error_message(error));
    } else {
        /* The calls worked. Only the outcome says what happened to the record. */
        printf("%s: %s\n", oaf_result_outcome(result), oaf_result_summary(result));
        status = strcmp(oaf_result_outcome(result), "VERIFIED") != 0;
    }

    oaf_error_free(error);
    oaf_result_free(result);
    oaf_run_free(run);
    oaf_host_free(host);
    oaf_engine_free(engine);
    free(options);
    return status;
}
