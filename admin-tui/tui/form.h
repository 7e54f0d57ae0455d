/* A dialog that sends one operation: a form, or without inputs a question. */

#ifndef MCE_FORM_H
#define MCE_FORM_H

#include "tui/panel.h"

#define MCE_FORM_MAX_INPUTS 16

typedef enum {
    MCE_INPUT_TEXT,
    MCE_INPUT_LOCATION, /* a path or URL, found from the working directory */
    MCE_INPUT_HIDDEN,   /* it is sent as the blob */
    MCE_INPUT_CHOICE,
    MCE_INPUT_SWITCH
} mce_input_kind_t;

typedef struct {
    const char *key; /* in the request; NULL ends the inputs */
    const char *label;
    mce_input_kind_t kind;
    const char *hint;
    const char *choices; /* separated by blanks */

    /* It is there only while the input "if_key" is one of these choices. */
    const char *if_key;
    const char *if_choices;
} mce_input_t;

typedef struct {
    const char *title;
    const char *operation;
    const char *button;
    bool destructive;          /* the focus starts on Cancel */
    const mce_input_t *inputs; /* may be NULL */

    /* What takes its place when the operation has succeeded; may be NULL. */
    mce_panel_t *(*next)(const mce_panel_t *form, mce_json_t answer);
} mce_form_spec_t;

/*
 * "values" is an object that fills the inputs, or absent.  What the dialog
 * says is the panel's document.  NULL for want of memory, which the functions
 * below accept.
 */
mce_panel_t *mce_form_open(const mce_form_spec_t *spec,
                           const mce_paths_t *paths, mce_json_t subject,
                           mce_json_t values);

/* Adds a member to the request.  A number, being an id, goes as a string. */
void mce_form_carry(mce_panel_t *form, const char *key, mce_json_t value);

/* Sends the request once for each "id" in this array of numbers, in turn. */
void mce_form_repeat(mce_panel_t *form, mce_json_t ids);

void mce_form_say(mce_panel_t *form, mce_tone_t tone, const char *text);
void mce_form_quote(mce_panel_t *form, mce_tone_t tone, mce_json_t value);

/* The effect that asks about the selected row, and sends its member "key". */
mce_effect_t mce_form_confirm(const mce_panel_t *panel,
                              const mce_form_spec_t *spec, const char *key,
                              const char *consequence);

#endif /* MCE_FORM_H */
