/*
 * MCP's stdio transport on one side, Streamable HTTP on the other.  Each line
 * of input is one POST; they run at once, and every request gets one answer.
 */

#ifndef MCE_BRIDGE_H
#define MCE_BRIDGE_H

#include "base/json.h"
#include "net/curl.h"
#include <sys/queue.h>

#define MCE_BRIDGE_MAX_MESSAGE_BYTES (64 << 20)

typedef struct mce_bridge_exchange_s mce_bridge_exchange_t;

/* Set the first five; an empty string leaves one out. */
typedef struct {
    const char *url;
    mce_url_t address;  /* the same, parsed */
    const char *socket; /* reach the URL through this Unix socket */
    const char *key;
    const char *ca_file;

    CURLM *multi;
    LIST_HEAD(, mce_bridge_exchange_s) exchanges;
    size_t exchange_count;
    char legacy_version[16]; /* as "initialize" settled it */
    bool output_closed;
} mce_bridge_t;

int mce_bridge_open(mce_bridge_t *bridge, mce_err_t *err);
void mce_bridge_close(mce_bridge_t *bridge);

/* Takes one line from the client. */
void mce_bridge_send(mce_bridge_t *bridge, mce_str_t line);

/* Tells the client of a line that cannot be read, and so has no id. */
void mce_bridge_refuse(mce_bridge_t *bridge, const char *why);

/* Waits for the server or for "others", then passes on what has come. */
void mce_bridge_poll(mce_bridge_t *bridge, struct curl_waitfd *others,
                     unsigned count);

#endif /* MCE_BRIDGE_H */
