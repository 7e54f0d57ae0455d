/*
 * What an agent is told about MCE itself.  Clients cut a description or the
 * instructions at 2 KB, and every conversation pays for the list of tools.
 */

#ifndef MCE_GUIDANCE_H
#define MCE_GUIDANCE_H

#include "base/json.h"
#include "view/view.h"

#define MCE_GUIDE_NAME "reusable_code_guide"
#define MCE_GUIDE_DESCRIPTION                                                  \
    "How to write scripts that can be run again with other parameters."

#define MCE_SKILLS_SCHEME "skills://"

/* The six tools, as members of an array that the caller has opened. */
void mce_guidance_put_tools(mce_buf_t *out, const mce_view_t *view);

/* The tool for one of the view's "scripts". */
void mce_guidance_put_script_tool(mce_buf_t *out, mce_json_t script);

/* The "instructions" member, which names the servers in this scope. */
void mce_guidance_put_instructions(mce_buf_t *out, const mce_view_t *view,
                                   mce_str_t scope);

/* The text of the prompt. */
mce_str_t mce_guidance_guide(void);

#endif /* MCE_GUIDANCE_H */
