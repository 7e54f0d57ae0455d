/* Help, made from the commands' own tables.  A list of them ends with NULL. */

#ifndef MCE_HELP_H
#define MCE_HELP_H

#include <stdio.h>

#include "cli/command.h"

/* The options that every command takes. */
extern const mce_option_t mce_common_options[];

/* Whether a command's name starts with the word "group"; "" holds them all. */
bool mce_help_in_group(const mce_command_t *command, const char *group);

void mce_help_list(FILE *stream, const mce_command_t *const *commands,
                   const char *group);
void mce_help_command(const mce_command_t *command);

/*
 * For "mce __commands", from which completion and man pages are made.  Lines
 * of fields separated by tabs, in which the name "" means every command:
 *
 *     command  NAME  OPERANDS  SUMMARY
 *     option   NAME  OPTION  ARGUMENT  HELP
 *     help     NAME  LINE
 */
void mce_help_dump(const mce_command_t *const *commands);

#endif /* MCE_HELP_H */
