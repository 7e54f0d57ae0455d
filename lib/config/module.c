#include "config/module.h"

#include "base/json.h"
#include "catalog/naming.h"
#include "config/loader.h"

#define STORED_MAX_BYTES (64 << 20)

/* Python's library, and the packages in the sandbox. */
static const char taken_names[] =
    "abc aifc annotated_types antigravity anyio argparse array ast asynchat "
    "asyncio asyncore atexit audioop base64 bdb binascii binhex bisect "
    "builtins bz2 calendar certifi cgi cgitb chunk cmath cmd code codecs "
    "codeop collections colorsys compileall concurrent configparser "
    "contextlib contextvars copy copyreg crypt csv ctypes curses dataclasses "
    "datetime dbm decimal difflib dis distutils doctest email encodings "
    "ensurepip enum errno faulthandler fcntl filecmp fileinput fnmatch "
    "fractions ftplib functools gc genericpath getopt getpass gettext glob "
    "graphlib grp gzip h11 hashlib heapq hmac html http httpcore httpx "
    "idlelib idna imaplib imghdr imp importlib inspect io ipaddress itertools "
    "json keyword lib2to3 linecache locale logging lzma mailbox mailcap "
    "marshal math mce mimetypes mmap modulefinder msilib msvcrt "
    "multiprocessing netrc nis nntplib nt ntpath nturl2path numbers opcode "
    "operator optparse orjson os ossaudiodev pathlib pdb pickle pickletools "
    "pipes pkgutil platform plistlib poplib posix posixpath pprint profile "
    "pstats pty pwd py_compile pyclbr pydantic pydantic_core pydoc pydoc_data "
    "pyexpat queue quopri random re readline reprlib resource rlcompleter "
    "runpy sched secrets select selectors shelve shlex shutil signal site "
    "smtpd smtplib sndhdr sniffio socket socketserver spwd sqlite3 "
    "sre_compile sre_constants sre_parse ssl stat statistics string "
    "stringprep struct subprocess sunau symtable sys sysconfig syslog "
    "tabnanny tarfile telnetlib tempfile termios textwrap this threading time "
    "timeit tkinter token tokenize tomllib trace traceback tracemalloc tty "
    "turtle turtledemo types typing typing_extensions typing_inspection "
    "tzdata unicodedata unittest urllib uu uuid venv warnings wave weakref "
    "webbrowser winreg winsound wsgiref xdrlib xml xmlrpc zipapp zipfile "
    "zipimport zlib zoneinfo";

bool
mce_module_is_taken(mce_str_t module)
{
    return mce_words_have(taken_names, module);
}

static mce_str_t
module_by(void (*rule)(mce_buf_t *out, mce_str_t name), mce_str_t name,
          mce_arena_t *arena)
{
    mce_auto_buf mce_buf_t module = MCE_BUF(2 * name.len + 16);

    rule(&module, name);

    if (mce_module_is_taken(mce_buf_str(&module))) {
        mce_buf_puts(&module, "_api");
    }

    arena->failed |= module.failed;

    return mce_arena_copy(arena, mce_buf_str(&module));
}

/* A text in state/FOLDER/MODULE.json, or an empty one. */
static mce_str_t
read_stored(const mce_paths_t *paths, const char *folder, const char *module,
            const char *key, mce_arena_t *arena)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(STORED_MAX_BYTES);
    mce_str_t path =
        mce_arena_printf(arena, "%s/%s/%s.json", paths->state, folder, module);
    mce_json_t json;
    mce_err_t err;

    return mce_file_read(path.data, &text, &err) == MCE_OK
                   && mce_json_parse(mce_buf_str(&text), &json, &err) == MCE_OK
               ? mce_json_get_str(json, key, arena)
               : MCE_STR_EMPTY;
}

/* Whether the server that would be called "natural" is compiled as "module". */
static bool
is_compiled_as(const mce_paths_t *paths, mce_str_t natural, const char *module)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(STORED_MAX_BYTES);
    mce_str_t server = read_stored(paths, "names", module, "server", &arena);

    return server.len > 0
               ? mce_str_eq(module_by(mce_name_module, server, &arena), natural)
               : read_stored(paths, "builds", module, "source", &arena).len > 0;
}

/* Release 0.1.0 read only a name's ASCII characters, and its modules stay. */
const char *
mce_module_of(const mce_paths_t *paths, mce_str_t name, mce_arena_t *arena)
{
    mce_str_t natural = module_by(mce_name_module, name, arena);
    mce_str_t ascii = module_by(mce_name_ascii_module, name, arena);

    if (!mce_str_eq(natural, ascii)
        && !is_compiled_as(paths, natural, natural.data)
        && is_compiled_as(paths, natural, ascii.data))
    {
        return ascii.data;
    }

    return natural.data;
}
