/* A host with a store of its own, in memory. Usage: own_store guard|verify|threads, in an empty folder. */
#define _POSIX_C_SOURCE 200809L
#include <openadapt_flow.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(fact) ((fact) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #fact), exit(1)))
#define VERIFY                                                                                       \
    "\"verify\": {\"effects\": [{\"kind\": \"record_written\", \"count_new_only\": true,"             \
    " \"timeout_s\": 0, \"match\": {\"customer\": {\"param\": \"customer\"}, \"amount\": {\"param\": \"amount\"}}}]}"
#define PAYMENT VERIFY ", \"params\": {\"customer\": \"C-7\", \"amount\": \"20.50\"}"
#define VERDICT(name)                                                                                \
    "{" PAYMENT ", \"baseline\": \"" name ".json\", \"out\": \"" name "\","                           \
    " \"run_record\": {\"executor_kind\": \"script\"}, \"authorization_ref\": \"ticket-1\"}"

enum { THREADS = 16 };

static struct {
    pthread_mutex_t lock;
    int customers[4 * THREADS], count, is_down;
} store = {.lock = PTHREAD_MUTEX_INITIALIZER};
static oaf_engine *engine;
static oaf_host *host;
static pthread_barrier_t together;

static void pay(int customer) {
    pthread_mutex_lock(&store.lock);
    store.customers[store.count++] = customer;
    pthread_mutex_unlock(&store.lock);
}

static int32_t read_store(void *user_data, const char *request_json, oaf_reply *reply) {
    char json[1 << 13] = "[", *end = json + 1;
    CHECK(user_data == &store && strstr(request_json, "\"version\":1"));
    if (store.is_down) return oaf_reply_set(reply, "the store is down"), 1;
    pthread_mutex_lock(&store.lock);
    for (int i = 0; i < store.count; i++)
        end += sprintf(end, "%s{\"id\": %d, \"customer\": \"C-%d\", \"amount\": 20.5}", i ? "," : "", i,
                       store.customers[i]);
    pthread_mutex_unlock(&store.lock);
    strcpy(end, "]");
    return oaf_reply_set(reply, json);
}

static int32_t approve(void *unused, const char *proposal_json, oaf_reply *reply) {
    (void)unused, (void)reply;
    return strstr(proposal_json, "20.50") ? OAF_APPROVE : OAF_DECLINE;
}

static oaf_error *error;
static oaf_result *result;

/* Checks the outcome or error code of a call that was given `result` and `error`, and frees them. */
static void expect(int line, oaf_status status, const char *word) {
    const char *found = status ? oaf_error_code(error) : oaf_result_outcome(result);
    if (strcmp(found, word)) {
        fprintf(stderr, "line %d: %s: %s%s\n", line, found, oaf_error_message(error), oaf_result_json(result));
        exit(1);
    }
    oaf_error_free(error);
    oaf_result_free(result);
    error = NULL, result = NULL;
}
#define EXPECT(call, word) expect(__LINE__, call, word)

static const char *task(char *json, int customer) {
    sprintf(json, "{" VERIFY ", \"screen_text\": \"Customer C-%d\", \"task\": {\"task_id\": \"payment-%d\","
                  " \"expected_record\": {\"customer\": \"C-%d\"}, \"intended_fields\": {\"amount\": \"20.50\"}}}",
            customer, customer, customer);
    return json;
}

static void guarded(void) {
    char json[1024];
    oaf_guard *guard = NULL;
    EXPECT(oaf_guard_begin(engine, "{\"verify\": [", host, &guard, &error), "invalid_json");
    EXPECT(oaf_guard_begin(engine, task(json, 1), host, &guard, &error), "");
    EXPECT(oaf_guard_confirm(guard, "{}", &result, &error), "wrong_state");
    EXPECT(oaf_guard_commit(guard, "{}", NULL, 0, &error), "");
    CHECK(oaf_guard_commit(guard, "{}", NULL, 0, NULL) != OAF_OK);
    pay(1);
    EXPECT(oaf_guard_confirm(guard, "{}", &result, &error), "VERIFIED");
    oaf_guard_free(guard);
    EXPECT(oaf_guard_begin(engine, json, host, &guard, &error), "already_saved");

    /* The store fails before the write, and then after it. */
    store.is_down = 1;
    EXPECT(oaf_guard_begin(engine, task(json, 2), host, &guard, &error), "callback_failed");
    store.is_down = 0;
    EXPECT(oaf_guard_begin(engine, json, host, &guard, &error), "");
    EXPECT(oaf_guard_commit(guard, "{}", NULL, 0, &error), "");
    pay(2);
    store.is_down = 1;
    EXPECT(oaf_guard_confirm(guard, "{}", &result, &error), "RECONCILIATION_REQUIRED");
    oaf_guard_free(guard);
    store.is_down = 0;
    EXPECT(oaf_guard_reconcile(engine, json, host, &result, &error), "VERIFIED");

    /* The guard is lost between the write and the confirm. */
    EXPECT(oaf_guard_begin(engine, task(json, 3), host, &guard, &error), "");
    EXPECT(oaf_guard_commit(guard, "{}", NULL, 0, &error), "");
    pay(3);
    oaf_guard_free(guard);
    EXPECT(oaf_request_status(engine, "{\"task_id\": \"payment-3\"}", &result, &error), "RECONCILIATION_REQUIRED");
    EXPECT(oaf_guard_resume(engine, json, host, &guard, &error), "");
    CHECK(oaf_guard_commit(guard, "{}", NULL, 0, NULL) != OAF_OK);
    EXPECT(oaf_guard_confirm(guard, "{}", &result, &error), "VERIFIED");
    oaf_guard_free(guard);

    for (int attempt = 0; attempt < 2; attempt++) {
        EXPECT(oaf_guard_begin(engine, task(json, 4), host, &guard, &error), "");
        EXPECT(oaf_guard_commit(guard, "{}", NULL, 0, &error), "");
        EXPECT(oaf_guard_withdraw(guard, &error), "");
        oaf_guard_free(guard);
    }
}

/* keys.json pins this computer's key, and other.json another's. */
static void verified(void) {
    EXPECT(oaf_baseline("{" PAYMENT ", \"out\": \"paid.json\"}", host, &result, &error), "");
    pay(7);
    EXPECT(oaf_verify_run(VERDICT("paid"), host, &result, &error), "VERIFIED");
    EXPECT(oaf_verify_run(VERDICT("paid"), host, &result, &error), "invalid_input");
    EXPECT(oaf_baseline("{" PAYMENT ", \"out\": \"lost.json\"}", host, &result, &error), "");
    EXPECT(oaf_verify_run(VERDICT("lost"), host, &result, &error), "RECONCILIATION_REQUIRED");
#define RECEIPT(name, keys) "{\"receipt\": \"" name "/effect-receipt.json\", \"keys\": \"" keys ".json\"}"
    EXPECT(oaf_check_receipt(RECEIPT("paid", "keys"), &result, &error), "VERIFIED");
    EXPECT(oaf_check_receipt(RECEIPT("paid", "other"), &result, &error), "NOT_VERIFIED");
    EXPECT(oaf_check_receipt(RECEIPT("lost", "keys"), &result, &error), "NOT_VERIFIED");
    store.is_down = 1;
    EXPECT(oaf_baseline("{" PAYMENT ", \"out\": \"down.json\"}", host, &result, &error), "callback_failed");
}

static void save(int customer) {
    char json[1024];
    oaf_guard *guard = NULL;
    oaf_result *verdict = NULL;
    oaf_error *why = NULL;
    oaf_status status = oaf_guard_begin(engine, task(json, customer), host, &guard, &why);
    if (!status) status = oaf_guard_commit(guard, "{}", NULL, 0, &why);
    if (!status) {
        pay(customer);
        status = oaf_guard_confirm(guard, "{}", &verdict, &why);
    }
    printf("%d %s %s%s\n", customer, status ? oaf_status_name(status) : oaf_result_outcome(verdict),
           oaf_error_message(why), oaf_result_summary(verdict));
    oaf_result_free(verdict);
    oaf_error_free(why);
    oaf_guard_free(guard);
}

/* Each thread has a task of its own, and then all race for one. */
static void *worker(void *customer) {
    pthread_barrier_wait(&together);
    save(*(int *)customer);
    pthread_barrier_wait(&together);
    save(99);
    return NULL;
}

static void threaded(void) {
    pthread_t threads[THREADS];
    int customers[THREADS];
    pthread_barrier_init(&together, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        customers[i] = i;
        CHECK(!pthread_create(&threads[i], NULL, worker, &customers[i]));
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && oaf_abi_version() == OAF_ABI_VERSION);
    EXPECT(oaf_engine_new("{\"version\": 1, \"state_dir\": \"state\"}", &engine, &error), "");
    EXPECT(oaf_host_new(&host, &error), "");
    EXPECT(oaf_host_set_record_source(host, "payments", read_store, &store, &error), "");
    EXPECT(oaf_host_set_approver(host, approve, NULL, &error), "");
    (!strcmp(argv[1], "guard") ? guarded : !strcmp(argv[1], "verify") ? verified : threaded)();
    oaf_host_free(host);
    oaf_engine_free(engine);
    printf("store");
    for (int i = 0; i < store.count; i++) printf(" %d", store.customers[i]);
    puts("");
    return 0;
}
