#include "cli/screen.h"

#include "base/file.h"
#include "base/numbers.h"
#include "spool/ticks.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define ROWS_OF_SILENT_TERMINAL 24
// The other screen, no cursor, and no wrapping; and back.
#define TAKE "\033[?1049h\033[?25l\033[?7l"
#define GIVE_BACK "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[2K"
#define CLEAR_BELOW "\033[J"

static const int caught_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
static volatile sig_atomic_t must_quit, must_suspend, has_changed;
static bool is_taken, reads_keys;
static struct termios settings;

bool screen_is_possible(void)
{
    const char *term = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(term && strcmp(term, "dumb") == 0);
}

static void note_signal(int number)
{
    *(number == SIGWINCH ? &has_changed : number == SIGTSTP ? &must_suspend : &must_quit) = 1;
}

static void handle_signals(void (*handler)(int))
{
    for (size_t i = 0; i < COUNT_OF(caught_signals); i++)
        sigaction(caught_signals[i], &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

void screen_take(void)
{
    handle_signals(note_signal);
    reads_keys = tcgetattr(STDIN_FILENO, &settings) == 0;
    struct termios raw = settings;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VMIN] = 1;
    if (reads_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    is_taken = file_write(STDOUT_FILENO, TAKE, strlen(TAKE));
}

void screen_give_back(void)
{
    if (is_taken)
        file_write(STDOUT_FILENO, GIVE_BACK, strlen(GIVE_BACK));
    if (reads_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &settings);
    is_taken = reads_keys = false;
    handle_signals(SIG_DFL);
}

size_t screen_rows(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row ? size.ws_row : ROWS_OF_SILENT_TERMINAL;
}

void screen_show(struct bytes lines)
{
    struct buffer all = {0};
    buffer_append_text(&all, HOME);
    size_t rows = screen_rows();
    for (const uint8_t *end; rows && lines.size && (end = memchr(lines.data, '\n', lines.size));) {
        struct bytes line = {0};
        bytes_take(&lines, (size_t)(end - lines.data) + 1, &line);
        buffer_append_text(&all, CLEAR_LINE);
        // A line break in the last row would scroll.
        buffer_append(&all, line.data, --rows ? line.size : line.size - 1);
    }
    buffer_append_text(&all, rows ? CLEAR_BELOW : "");
    must_quit |= !file_write(STDOUT_FILENO, all.data, all.size);
    buffer_free(&all);
}

static void suspend(void)
{
    must_suspend = 0;
    screen_give_back();
    raise(SIGTSTP);
    screen_take();
    has_changed = 1;
}

static bool key_quits(void)
{
    char key;
    return read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q';
}

enum screen_event screen_wait(int64_t until_ns)
{
    for (;;) {
        if (must_suspend)
            suspend();
        if (must_quit)
            return SCREEN_QUIT;
        if (has_changed) {
            has_changed = 0;
            return SCREEN_CHANGED;
        }
        int64_t left_ns = most_of(0, until_ns - (int64_t)clock_read_ns(CLOCK_MONOTONIC));
        struct pollfd keys = {reads_keys ? STDIN_FILENO : -1, POLLIN, 0};
        int ready = ppoll(&keys, 1, &(struct timespec){left_ns / 1000000000, left_ns % 1000000000}, NULL);
        if (!ready)
            return SCREEN_TIME_IS_UP;
        if (ready > 0 && key_quits())
            return SCREEN_QUIT;
    }
}
