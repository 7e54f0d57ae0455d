/*
 * A panel is what one view, or a page or form over it, shows.  It changes its
 * own state and returns an effect; the console's loop carries that out.
 */

#ifndef MCE_PANEL_H
#define MCE_PANEL_H

#include "client/client.h"
#include "client/report.h"
#include "tui/field.h"
#include "tui/pager.h"
#include "tui/table.h"
#include "wire/topic.h"

typedef struct mce_panel_s mce_panel_t;

typedef enum {
    MCE_EFFECT_UNHANDLED,
    MCE_EFFECT_REDRAW,
    MCE_EFFECT_PUSH,
    MCE_EFFECT_REPLACE, /* this panel closes, and the other opens */
    MCE_EFFECT_POP,
    MCE_EFFECT_SEND /* the panel's "request" and "blob" */
} mce_effect_kind_t;

typedef struct {
    mce_effect_kind_t kind;
    mce_panel_t *panel; /* to open; NULL for want of memory */
} mce_effect_t;

#define MCE_EFFECT(name) ((mce_effect_t){MCE_EFFECT_##name, NULL})

static inline mce_effect_t
mce_push(mce_panel_t *panel)
{
    return (mce_effect_t){MCE_EFFECT_PUSH, panel};
}

/*
 * With a listing a panel is a table, and "report" describes the selected row
 * below it.  Without one it is a page, and "report" writes that.  Any function
 * may be NULL, for the behaviour of such a table or page.
 */
typedef struct {
    const char *title;
    size_t size; /* of a structure that starts with a panel, or 0 */
    const mce_binding_t *bindings;

    const char *operation;   /* that loads it */
    unsigned topics;         /* on which it loads again */
    const char *subject_key; /* under which the subject goes in requests */

    const mce_listing_t *listing;
    const char *advice; /* under an empty table */
    const char *filter_hint;
    mce_report_pt report;
    const char *detail_title;
    const char *detail_operation; /* gets more of a row, by its "id" */

    void (*open)(mce_panel_t *panel);

    /* Adds to the request that loads it, or gives false to send none now. */
    bool (*ask)(mce_panel_t *panel, mce_buf_t *request);
    void (*update)(mce_panel_t *panel, mce_json_t answer);
    void (*describe)(mce_panel_t *panel, mce_json_t row);
    void (*filter)(mce_panel_t *panel);

    /* Whether an action makes sense just now, and so is offered. */
    bool (*allows)(const mce_panel_t *panel, mce_action_t action);
    mce_effect_t (*act)(mce_panel_t *panel, mce_action_t action);
    mce_effect_t (*answered)(mce_panel_t *panel, const mce_message_t *message);

    /* Makes it a dialog, which lies over its parent and takes every key. */
    void (*type)(mce_panel_t *panel, uint32_t press);

    void (*place)(mce_panel_t *panel, mce_canvas_t canvas);
    void (*draw)(const mce_panel_t *panel);
    void (*close)(mce_panel_t *panel);
} mce_panel_ops_t;

/* Something to fetch from the helper, with one request in flight at most. */
typedef struct {
    bool due;
    int64_t tag;
} mce_fetch_t;

struct mce_panel_s {
    const mce_panel_ops_t *ops;
    mce_panel_t *parent;
    const mce_paths_t *paths;
    mce_arena_t arena; /* lives as long as the panel */
    mce_str_t subject; /* what it is about: a name or an id; may be empty */
    const char *note;  /* said after its title; may be NULL */

    mce_canvas_t canvas;
    mce_tui_table_t table;
    mce_pager_t pager;
    mce_field_t filter;
    char described[64]; /* the id of the row that the pager is about */

    mce_fetch_t load;
    mce_fetch_t detail;
    bool loaded;
    bool cut;        /* the helper may have more rows than it sent */
    mce_err_t fault; /* of the latest load; the message is "" if none */

    mce_buf_t request;
    mce_str_t blob;
    int64_t sent_tag;
};

/* "subject" is any JSON value, or absent.  NULL for want of memory. */
mce_panel_t *mce_panel_open(const mce_panel_ops_t *ops,
                            const mce_paths_t *paths, mce_json_t subject);
void mce_panel_close(mce_panel_t *panel);

/* A member of the selected row. */
mce_json_t mce_panel_cell(const mce_panel_t *panel, const char *key);

/* The effect that opens a panel about that member. */
mce_effect_t mce_panel_push(const mce_panel_t *panel,
                            const mce_panel_ops_t *ops, const char *key);

/* For the console: the operations, or what a table or page does without. */
void mce_panel_update(mce_panel_t *panel, mce_json_t answer);
void mce_panel_detail(mce_panel_t *panel, mce_json_t answer);
void mce_panel_filter(mce_panel_t *panel);
mce_effect_t mce_panel_act(mce_panel_t *panel, mce_action_t action);
void mce_panel_place(mce_panel_t *panel, mce_canvas_t canvas);
void mce_panel_draw(const mce_panel_t *panel);

/* Brings the detail into step with the selection. */
void mce_panel_follow(mce_panel_t *panel);

/* For a panel with a layout of its own: its table in a box, rows or none. */
void mce_panel_draw_table(const mce_panel_t *panel, mce_canvas_t box);

#endif /* MCE_PANEL_H */
