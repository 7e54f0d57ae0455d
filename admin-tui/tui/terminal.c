#include "tui/terminal.h"

#include <curses.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"
#include "base/utf8.h"
#include "tui/binding.h"

#define ESCAPE_DELAY_MS 25
#define NO_COLOUR       (-1)

/* Bracketed paste, so that pasted text is never taken for commands. */
#define PASTE_ON        "\033[?2004h"
#define PASTE_OFF       "\033[?2004l"
#define KEY_PASTE_BEGIN (KEY_MAX - 1)
#define KEY_PASTE_END   (KEY_MAX - 2)

static const struct {
    short colour;
    attr_t coloured;
    attr_t plain; /* without colour */
} looks[MCE_TONE_COUNT] = {
    [MCE_TONE_PLAIN] = {NO_COLOUR, A_NORMAL, A_NORMAL},
    [MCE_TONE_DIM] = {NO_COLOUR, A_DIM, A_DIM},
    [MCE_TONE_STRONG] = {NO_COLOUR, A_BOLD, A_BOLD},
    [MCE_TONE_HEADING] = {COLOR_CYAN, A_BOLD, A_BOLD},
    [MCE_TONE_ACCENT] = {COLOR_CYAN, A_NORMAL, A_NORMAL},
    [MCE_TONE_GOOD] = {COLOR_GREEN, A_NORMAL, A_NORMAL},
    [MCE_TONE_WARNING] = {COLOR_YELLOW, A_NORMAL, A_BOLD},
    [MCE_TONE_BAD] = {COLOR_RED, A_BOLD, A_BOLD},
    [MCE_TONE_KEYWORD] = {COLOR_MAGENTA, A_NORMAL, A_BOLD},
    [MCE_TONE_STRING] = {COLOR_GREEN, A_NORMAL, A_NORMAL},
    [MCE_TONE_NUMBER] = {COLOR_YELLOW, A_NORMAL, A_NORMAL},
    [MCE_TONE_SELECTED] = {COLOR_CYAN, A_REVERSE, A_REVERSE},
    [MCE_TONE_INPUT] = {NO_COLOUR, A_UNDERLINE, A_UNDERLINE},
    [MCE_TONE_ATTENTION] = {COLOR_YELLOW, A_REVERSE, A_REVERSE | A_BOLD},
    [MCE_TONE_ALARM] = {COLOR_RED, A_REVERSE | A_BOLD, A_REVERSE | A_BOLD},
};

static struct {
    SCREEN *screen;
    int signal_fd;
    struct termios modes; /* as they were found */
    char restore[256];    /* what undoes curses, for a signal handler */
    bool coloured;
    bool bracketed;
    int cursor_x; /* -1 for none */
    int cursor_y;
} terminal;

static void
say(const char *text)
{
    mce_err_t err;

    (void) mce_fd_write_all(STDOUT_FILENO, mce_str(text), &err);
}

static void
on_fatal_signal(int number)
{
    ssize_t len =
        write(STDOUT_FILENO, terminal.restore, strlen(terminal.restore));

    (void) len;
    (void) tcsetattr(STDIN_FILENO, TCSANOW, &terminal.modes);
    (void) raise(number);
}

static const char *
capability(const char *name)
{
    const char *text = tigetstr(name);

    return text != NULL ? text : "";
}

static void
catch_fatal_signals(void)
{
    static const int fatal[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
    struct sigaction action = {.sa_handler = on_fatal_signal,
                               .sa_flags = (int) SA_RESETHAND};

    (void) snprintf(terminal.restore, sizeof(terminal.restore), "%s%s%s%s%s",
                    terminal.bracketed ? PASTE_OFF : "", capability("sgr0"),
                    capability("cnorm"), capability("rmkx"),
                    capability("rmcup"));

    for (size_t i = 0; i < MCE_COUNT(fatal); i++) {
        (void) sigaction(fatal[i], &action, NULL);
    }
}

static int
open_signal_fd(void)
{
    static const int polled[] = {SIGHUP,  SIGINT,  SIGQUIT,
                                 SIGTERM, SIGTSTP, SIGWINCH};
    sigset_t set;

    sigemptyset(&set);

    for (size_t i = 0; i < MCE_COUNT(polled); i++) {
        sigaddset(&set, polled[i]);
    }

    (void) sigprocmask(SIG_BLOCK, &set, NULL);

    return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

static void
start_colours(void)
{
    terminal.coloured = mce_str(getenv("NO_COLOR")).len == 0 && has_colors()
                        && start_color() == OK && use_default_colors() == OK;

    for (int tone = 0; terminal.coloured && tone < MCE_TONE_COUNT; tone++) {
        init_pair((short) (tone + 1), looks[tone].colour, NO_COLOUR);
    }
}

int
mce_terminal_open(mce_err_t *err)
{
    if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &terminal.modes) != 0)
    {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the console needs a terminal (over SSH, use -t); for "
                        "scripts, \"mce --help\" lists commands");
    }

    (void) setlocale(LC_CTYPE, "");
    terminal.signal_fd = open_signal_fd();

    if (terminal.signal_fd == -1) {
        return mce_fail_errno(err, "watch for signals");
    }

    terminal.screen = newterm(NULL, stdout, stdin);

    if (terminal.screen == NULL || capability("cup")[0] == '\0') {
        endwin();
        return mce_fail(err, MCE_E_VALIDATION,
                        "cannot draw on a terminal of type \"%s\"; try "
                        "TERM=xterm",
                        mce_str(getenv("TERM")).data);
    }

    cbreak();
    noecho();
    nonl();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    start_colours();

    /* Terminals that lack the mode, but speak ANSI, ignore it. */
    terminal.bracketed = mce_str_starts(mce_str(capability("cup")), "\033[");
    define_key("\033[200~", KEY_PASTE_BEGIN);
    define_key("\033[201~", KEY_PASTE_END);
    say(terminal.bracketed ? PASTE_ON : "");

    catch_fatal_signals();

    return MCE_OK;
}

static void
leave(void)
{
    endwin();
    say(terminal.bracketed ? PASTE_OFF : "");
}

void
mce_terminal_close(void)
{
    leave();
    delscreen(terminal.screen);
    mce_fd_close(&terminal.signal_fd);
}

int
mce_terminal_signal_fd(void)
{
    return terminal.signal_fd;
}

bool
mce_terminal_handle_signal(void)
{
    struct signalfd_siginfo info;
    struct winsize size;

    if (read(terminal.signal_fd, &info, sizeof(info)) != sizeof(info)) {
        return true;
    }

    if (info.ssi_signo == SIGTSTP) {
        leave();
        (void) raise(SIGSTOP);
        say(terminal.bracketed ? PASTE_ON : "");
        doupdate();

    } else if (info.ssi_signo != SIGWINCH) {
        return false;
    }

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0) {
        resize_term(size.ws_row, size.ws_col);
    }

    mce_terminal_repaint();

    return true;
}

/* By hand, so that UTF-8 can be typed in the C locale too. */
static uint32_t
read_character(int first)
{
    char bytes[4] = {(char) first};
    uint32_t c = MCE_UTF8_REPLACEMENT;
    size_t len = 1;

    wtimeout(stdscr, ESCAPE_DELAY_MS);

    while (mce_utf8_decode((mce_str_t){bytes, len}, &c) == 0
           && len < sizeof(bytes)) {
        bytes[len++] = (char) getch();
        c = MCE_UTF8_REPLACEMENT;
    }

    nodelay(stdscr, TRUE);

    return c;
}

uint32_t
mce_terminal_read(void)
{
    static const uint32_t named[][2] = {
        {KEY_UP, MCE_PRESS_UP},
        {KEY_DOWN, MCE_PRESS_DOWN},
        {KEY_LEFT, MCE_PRESS_LEFT},
        {KEY_RIGHT, MCE_PRESS_RIGHT},
        {KEY_PPAGE, MCE_PRESS_PAGE_UP},
        {KEY_NPAGE, MCE_PRESS_PAGE_DOWN},
        {KEY_HOME, MCE_PRESS_HOME},
        {KEY_END, MCE_PRESS_END},
        {KEY_DC, MCE_PRESS_DELETE},
        {KEY_BTAB, MCE_PRESS_BACK_TAB},
        {KEY_BACKSPACE, MCE_PRESS_BACKSPACE},
        {'\b', MCE_PRESS_BACKSPACE},
        {KEY_ENTER, MCE_PRESS_ENTER},
        {'\n', MCE_PRESS_ENTER},
        {KEY_PASTE_BEGIN, MCE_PRESS_PASTE_BEGIN},
        {KEY_PASTE_END, MCE_PRESS_PASTE_END},
    };

    for (int key = getch(); key != ERR; key = getch()) {
        for (size_t i = 0; i < MCE_COUNT(named); i++) {
            if (named[i][0] == (uint32_t) key) {
                return named[i][1];
            }
        }

        if (key > 0 && key <= 0xff) {
            return key < 0x80 ? (uint32_t) key : read_character(key);
        }
    }

    return MCE_PRESS_NONE;
}

mce_canvas_t
mce_terminal_begin(void)
{
    erase();
    terminal.cursor_x = -1;

    return (mce_canvas_t){0, 0, getmaxx(stdscr), getmaxy(stdscr)};
}

void
mce_terminal_end(void)
{
    curs_set(terminal.cursor_x >= 0);

    if (terminal.cursor_x >= 0) {
        move(terminal.cursor_y, terminal.cursor_x);
    }

    wnoutrefresh(stdscr);
    doupdate();
}

void
mce_terminal_repaint(void)
{
    clearok(curscr, TRUE);
}

void
mce_terminal_put(int x, int y, mce_tone_t tone, mce_str_t text)
{
    if (terminal.coloured) {
        attrset(looks[tone].coloured | COLOR_PAIR(tone + 1));

    } else {
        attrset(looks[tone].plain);
    }

    if (text.len > 0) {
        mvaddnstr(y, x, text.data, (int) text.len);
    }

    attrset(A_NORMAL);
}

void
mce_terminal_fade(mce_canvas_t canvas)
{
    for (int y = canvas.y; y < canvas.y + canvas.height; y++) {
        mvchgat(y, canvas.x, canvas.width, A_DIM, 0, NULL);
    }
}

void
mce_terminal_place_cursor(int x, int y)
{
    terminal.cursor_x = x;
    terminal.cursor_y = y;
}
