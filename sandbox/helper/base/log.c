#include "helper/base/log.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/utf8.h"
#include "helper/base/log_writer.h"

#define MAX_MESSAGE_BYTES 2048

/* Spelling a byte out makes it up to five times as long. */
#define MAX_LINE_BYTES (8 * MAX_MESSAGE_BYTES)

#define FLUSH_SECONDS 1

static const char *const level_names[] = {
    [MCE_LOG_DEBUG] = "debug",
    [MCE_LOG_INFO] = "info",
    [MCE_LOG_WARNING] = "warning",
    [MCE_LOG_ERROR] = "error",
};

static mce_log_level_t least_level = MCE_LOG_INFO;

void
mce_log_set_level(mce_log_level_t level)
{
    least_level = level;
}

/* A quoted value, escaped so that no message can close the quotes. */
static void
append_quoted(mce_buf_t *line, mce_str_t text)
{
    size_t start = 0;

    mce_buf_putc(line, '"');

    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == '"' || text.data[i] == '\\') {
            mce_text_append_inert(line, mce_str_slice(text, start, i), false);
            mce_buf_putc(line, '\\');
            mce_buf_putc(line, text.data[i]);
            start = i + 1;
        }
    }

    mce_text_append_inert(line, mce_str_slice(text, start, text.len), false);
    mce_buf_putc(line, '"');
}

static void
put_line(mce_buf_t *line, mce_log_level_t level, const char *execution_id,
         const char *fields, mce_str_t message)
{
    char time[MCE_TIME_TEXT_SIZE];

    mce_buf_printf(line, "time=%s level=%s ",
                   mce_clock_format(time, mce_clock_wall_ms()),
                   level_names[level]);

    if (execution_id != NULL) {
        mce_buf_printf(line, "execution_id=%s ", execution_id);
    }

    if (fields != NULL) {
        mce_text_append_inert(line, mce_str(fields), false);
        mce_buf_putc(line, ' ');
    }

    mce_buf_puts(line, "msg=");
    append_quoted(line, mce_utf8_head(message, MAX_MESSAGE_BYTES));
    mce_buf_putc(line, '\n');
}

static void
put_loss(mce_buf_t *line, size_t count)
{
    char fields[sizeof("dropped=") + 20];

    (void) snprintf(fields, sizeof(fields), "dropped=%zu", count);
    put_line(line, MCE_LOG_WARNING, NULL, fields,
             MCE_STR("lines were dropped: standard error was not being read"));
}

static mce_log_writer_t log_writer =
    MCE_LOG_WRITER_INIT(STDERR_FILENO, put_loss);

static void
write_line(mce_log_level_t level, const char *execution_id, const char *fields,
           mce_str_t message)
{
    mce_auto_buf mce_buf_t line = MCE_BUF(MAX_LINE_BYTES);

    put_line(&line, level, execution_id, fields, message);
    mce_log_writer_write(&log_writer, mce_buf_str(&line));
}

void
mce_log_flush(void)
{
    mce_log_writer_flush(&log_writer, FLUSH_SECONDS);
}

void
mce_log(mce_log_level_t level, const char *execution_id, const char *fmt, ...)
{
    if (level < least_level) {
        return;
    }

    /* The spare bytes let the cut be made between characters. */
    char message[MAX_MESSAGE_BYTES + 8];
    va_list args;

    va_start(args, fmt);

    if (vsnprintf(message, sizeof(message), fmt, args) < 0) {
        message[0] = '\0';
    }

    va_end(args);

    write_line(level, execution_id, NULL, mce_str(message));
}

void
mce_log_fields(mce_log_level_t level, const char *execution_id,
               const char *fields, const char *message)
{
    if (level >= least_level) {
        write_line(level, execution_id, fields, mce_str(message));
    }
}
