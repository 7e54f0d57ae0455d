/* One conversation at a time with an OpenAI-compatible endpoint. */

#ifndef MCE_ENHANCE_MODEL_H
#define MCE_ENHANCE_MODEL_H

#include "config/settings.h"
#include "net/curl.h"

typedef struct {
    CURL *easy;
    struct curl_slist *headers;
    mce_buf_t reply;
    const char *name;
    bool strict; /* it refused "max_tokens" or "temperature" */
} mce_model_t;

#define mce_auto_model __attribute__((cleanup(mce_model_close)))

/* "model" starts zeroed, and is closed whether or not this fails. */
int mce_model_open(mce_model_t *model, const mce_settings_t *settings,
                   mce_err_t *err);
void mce_model_close(mce_model_t *model);

/*
 * Appends the model's answer.  MCE_E_VALIDATION means that no later question
 * can fare better.  Errors hold neither the URL nor the endpoint's words,
 * since either may hold the key.
 */
int mce_model_ask(mce_model_t *model, const char *instructions,
                  mce_str_t question, mce_buf_t *answer, mce_err_t *err);

#endif /* MCE_ENHANCE_MODEL_H */
