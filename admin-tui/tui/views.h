/* The seven views, and the pages that more than one of them opens. */

#ifndef MCE_VIEWS_H
#define MCE_VIEWS_H

#include "tui/form.h"

extern const mce_panel_ops_t mce_overview_view;
extern const mce_panel_ops_t mce_servers_view;
extern const mce_panel_ops_t mce_credentials_view;
extern const mce_panel_ops_t mce_executions_view;
extern const mce_panel_ops_t mce_approvals_view;
extern const mce_panel_ops_t mce_keys_view;
extern const mce_panel_ops_t mce_history_view;

/* The subject is a server's name, or absent for all servers. */
extern const mce_panel_ops_t mce_functions_page;
extern const mce_panel_ops_t mce_people_page;

/* The subject is the id of an entry in the audit trail. */
extern const mce_panel_ops_t mce_execution_page;

extern const mce_panel_ops_t mce_scripts_page;

#endif /* MCE_VIEWS_H */
