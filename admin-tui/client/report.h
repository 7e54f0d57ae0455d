/* The helper's answers about one thing, as documents for people. */

#ifndef MCE_REPORT_H
#define MCE_REPORT_H

#include "client/document.h"

#define MCE_SCRIPT_GONE                                                        \
    "The script is gone: a yes counts only if its caller sends it again."

typedef void (*mce_report_pt)(mce_document_t *document, mce_json_t answer);

/* Of "status": the health of helper, engine and pool, and any faults. */
void mce_report_status(mce_document_t *document, mce_json_t status);

/* Of a row of server.list, or of server.show, which adds what was skipped. */
void mce_report_server(mce_document_t *document, mce_json_t server);
void mce_report_waiting(mce_document_t *document, mce_json_t server);

/* Of execution.show, or of a full row of audit.list; and its calls alone. */
void mce_report_execution(mce_document_t *document, mce_json_t entry);
void mce_report_calls(mce_document_t *document, mce_json_t entry);

/* Of a full row of approval.list: the request that it holds. */
void mce_report_request(mce_document_t *document, mce_json_t approval);

/* Of any row with "description" and "code". */
void mce_report_script(mce_document_t *document, mce_json_t row);
void mce_report_kept_script(mce_document_t *document, mce_json_t row);

#endif /* MCE_REPORT_H */
