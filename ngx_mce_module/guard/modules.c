/* t/e2e/test_guard_modules.py walks these modules, to keep "holds" whole. */

#include "guard/modules.h"

#include <string.h>

/* What a large package is likely to have imported somewhere. */
#define WAYS_OUT                                                               \
    "builtins ctypes gc importlib inspect marshal multiprocessing os pickle "  \
    "runpy shutil socket subprocess sys _ctypes _os _sys"

#define GETTERS "attrgetter functools methodcaller operator"

/* clang-format off */
const mce_module_t mce_modules[] = {
    {"mce", true, .only = "BytesIO GraphQLError StringIO ToolError attach download load_result paginate parallel",
     .withheld = "Api"},
    {"httpx", true,
     .holds = "_api _auth _client _config _content _decoders _exceptions _main "
              "_models _multipart _status_codes _transports _types _urlparse "
              "_urls _utils"},
    {"orjson", true, .holds = "orjson"},
    {"pydantic", true,
     .holds = "_internal _migration aliases annotated_handlers "
              "class_validators color config datetime_parse decorator "
              "deprecated env_settings error_wrappers errors experimental "
              "fields functional_serializers functional_validators "
              "generics json json_schema main mypy networks parse plugin "
              "root_model schema tools type_adapter types typing utils v1 "
              "validate_call_decorator validators version warnings",
     .withheld = "ImportString PyObject"},
    {"pydantic.alias_generators", .only = "to_camel to_pascal to_snake"},
    {"pydantic.dataclasses", .only = "dataclass is_pydantic_dataclass"},

    {"__future__", .advertised = false},
    {"abc", .advertised = true},
    {"array", .advertised = true},
    {"asyncio", true,
     .only = "CancelledError Event Lock Queue Semaphore TaskGroup TimeoutError "
             "as_completed create_task gather run sleep to_thread wait_for"},
    {"base64", true, .holds = "binascii re struct"},
    {"binascii", .advertised = true},
    {"bisect", .advertised = true},
    {"bz2", true, .only = "BZ2Compressor BZ2Decompressor compress decompress"},
    {"calendar", true, .holds = "_locale datetime sys warnings"},
    {"cmath", .advertised = true},
    {"collections", true, .holds = "_collections_abc _sys"},
    {"collections.abc", .holds = "sys"},
    {"colorsys", .advertised = false},
    {"configparser", true,
     .only = "BasicInterpolation ConfigParser DEFAULTSECT DuplicateOptionError "
             "DuplicateSectionError Error ExtendedInterpolation "
             "InterpolationError MissingSectionHeaderError NoOptionError "
             "NoSectionError ParsingError RawConfigParser SectionProxy"},
    {"contextlib", true, .holds = "_collections_abc abc os sys",
     .withheld = "chdir"},
    {"copy", .advertised = true},
    {"csv", true, .holds = "re types"},
    {"dataclasses", true,
     .holds = "_thread abc builtins copy functools inspect itertools keyword "
              "re sys types"},
    {"datetime", true, .holds = "sys"},
    {"decimal", .advertised = true},
    {"difflib", .advertised = true},
    {"email", .only = "message_from_bytes message_from_string"},
    {"email.header", .only = "Header decode_header make_header"},
    {"email.message", .only = "EmailMessage Message"},
    {"email.mime", .only = ""},
    {"email.mime.application", .only = "MIMEApplication"},
    {"email.mime.multipart", .only = "MIMEMultipart"},
    {"email.mime.text", .only = "MIMEText"},
    {"email.utils", true,
     .holds = "datetime os random re socket time urllib"},
    {"enum", true, .holds = "bltns sys"},
    {"fnmatch", true, .holds = "functools os posixpath re"},
    {"fractions", true, .holds = "functools math numbers operator re sys"},
    {"functools", .advertised = true},
    {"graphlib", .advertised = true},
    {"gzip", true, .only = "BadGzipFile compress decompress"},
    {"hashlib", true, .holds = "_hashlib"},
    {"heapq", .advertised = true},
    {"hmac", true, .holds = "_hashlib _hashopenssl _warnings"},
    {"html", true, .holds = "_re"},
    {"html.entities", .advertised = false},
    {"html.parser", .holds = "_markupbase re"},
    {"http", .only = "HTTPMethod HTTPStatus"},
    {"io", true, .only = "BytesIO StringIO"},
    {"ipaddress", true, .holds = "functools"},
    {"itertools", .advertised = true},
    {"json", true, .holds = "codecs scanner tool"},
    {"json.decoder", .holds = "re scanner"},
    {"json.encoder", .holds = "re"},
    {"keyword", .advertised = false},
    {"lzma", true,
     .only = "FORMAT_ALONE FORMAT_AUTO FORMAT_XZ LZMACompressor "
             "LZMADecompressor LZMAError compress decompress"},
    {"math", .advertised = true},
    {"numbers", .advertised = false},
    {"operator", .advertised = true},
    {"pprint", true, .holds = "_collections _dataclasses _sys _types re"},
    {"random", true, .holds = "_os _random"},
    {"re", true,
     .holds = "_casefix _compiler _constants _locale _parser _sre copyreg enum "
              "functools sre_compile sre_parse"},
    {"reprlib", .holds = "builtins"},
    {"secrets", true, .holds = "base64 binascii"},
    {"shlex", .only = "join quote split"},
    {"statistics", true, .holds = "_random math numbers random sys"},
    {"string", true, .holds = "_re _string", .withheld = "Formatter"},
    {"struct", .advertised = true},
    {"tarfile", true,
     .only = "DIRTYPE GNU_FORMAT PAX_FORMAT REGTYPE ReadError TarError TarFile "
             "TarInfo USTAR_FORMAT is_tarfile open"},
    {"textwrap", true, .holds = "re"},
    {"time", .advertised = true},
    {"tomllib", true, .holds = "_parser _re _types"},
    {"traceback",
     .only = "extract_tb format_exc format_exception format_exception_only "
             "format_tb print_exc print_exception"},
    {"types",
     .only = "EllipsisType GeneratorType GenericAlias MappingProxyType "
             "MethodType NoneType SimpleNamespace TracebackType UnionType"},
    {"typing", true,
     .holds = "collections contextlib copyreg functools operator stdlib_re sys "
              "types warnings",
     .withheld = "ForwardRef evaluate_forward_ref"},
    {"unicodedata", .advertised = true},
    {"urllib", .only = ""},
    {"urllib.parse", true,
     .holds = "collections functools ipaddress math re sys types warnings"},
    {"uuid", true, .holds = "_uuid", .withheld = "os platform sys"},
    {"warnings",
     .only = "catch_warnings deprecated filterwarnings simplefilter warn"},
    {"weakref", .holds = "_collections_abc itertools sys"},
    {"xml", .only = ""},
    {"xml.etree", .only = ""},
    {"xml.etree.ElementTree", true,
     .only = "Comment Element ParseError QName SubElement XML fromstring "
             "indent iselement register_namespace tostring"},
    {"zipfile", true,
     .only = "BadZipFile ZIP_BZIP2 ZIP_DEFLATED ZIP_LZMA ZIP_STORED ZipFile "
             "ZipInfo is_zipfile"},
    {"zlib", .advertised = true},
    {"zoneinfo", true, .holds = "_common _tzpath _zoneinfo"},

    /* Never allowed.  A script that keeps to these is told about paths. */
    {"os", .optional = true, .only = "sep"},
    {"os.path", .optional = true,
     .only = "basename commonpath commonprefix dirname join normpath relpath "
             "sep split splitext"},

    {"numpy", .optional = true, .nested = true, .holds = GETTERS " load",
     .withheld = WAYS_OUT " ctypeslib distutils f2py"},
    {"pandas", .optional = true, .nested = true, .holds = GETTERS " eval",
     .withheld = WAYS_OUT " read_pickle"},
    {"yaml", .optional = true,
     .only = "BaseLoader CSafeDumper CSafeLoader Dumper MappingNode SafeDumper "
             "SafeLoader ScalarNode SequenceNode YAMLError add_representer dump "
             "dump_all load load_all safe_dump safe_dump_all safe_load "
             "safe_load_all"},

    /* Any other package.  It stays last. */
    {"", .optional = true, .nested = true, .holds = GETTERS,
     .withheld = WAYS_OUT},
    {0},
};

#define ADD_DATA "; the operator can add it with \"mce-image --with data\""

static const struct {
    const char *modules;
    const char *advice;
    mce_refusal_t kind;
} refused[] = {
    {"io _io", .advice =
     "write \"from mce import StringIO, BytesIO\""},
    {"concurrent queue sched threading", .kind = MCE_REFUSAL_HARMLESS, .advice =
     "to make calls at once, write \"from mce import parallel\" and "
     "parallel(fn, [kwargs, ...]), or use asyncio.gather"},
    {"_thread multiprocessing", .advice =
     "to make calls at once, write \"from mce import parallel\""},
    {"aiohttp requests urllib3", .kind = MCE_REFUSAL_HARMLESS, .advice =
     "call an API through \"from <server>.functions import ...\", or httpx"},
    {"anyio ftplib httpcore imaplib poplib select selectors smtplib socket "
     "socketserver ssl telnetlib webbrowser wsgiref xmlrpc", .advice =
     "a script has no network: call an API through \"from <server>.functions "
     "import ...\""},
    {"fileinput glob linecache mmap shutil tempfile", .advice =
     "a script has no files: keep data in a StringIO or BytesIO, and hand it "
     "to the user with \"from mce import attach\""},
    {"genericpath ntpath pathlib posixpath", .advice = MCE_PATH_ADVICE},
    {"dbm sqlite3", .advice =
     "a script has no database: join and group with dicts and collections"},
    {"copyreg marshal pickle shelve", .advice =
     "use json to store data, and copy.deepcopy to copy it"},
    {"logging", .kind = MCE_REFUSAL_HARMLESS, .advice =
     "use print(), whose output comes back in \"prints\""},
    {"yaml", .kind = MCE_REFUSAL_PACKAGE, .advice =
     "it is not installed: edit YAML as text, or write JSON, which is valid "
     "YAML" ADD_DATA},
    {"numpy pandas", .kind = MCE_REFUSAL_PACKAGE, .advice =
     "it is not installed: use statistics, collections and csv" ADD_DATA},
    {"matplotlib PIL", .kind = MCE_REFUSAL_PACKAGE, .advice =
     "it is not installed: write a chart as SVG text, and attach it" ADD_DATA},
    {"openpyxl xlsxwriter", .kind = MCE_REFUSAL_PACKAGE, .advice =
     "it is not installed: use csv, which spreadsheets open" ADD_DATA},
    {"dateutil pytz", .kind = MCE_REFUSAL_PACKAGE, .advice =
     "it is not installed: use datetime.fromisoformat and zoneinfo"},
    {"codecs", .kind = MCE_REFUSAL_HARMLESS, .advice =
     "use str.encode(), bytes.decode() and base64"},
    {"argparse", .kind = MCE_REFUSAL_HARMLESS, .advice =
     "a script's inputs are its top-level variables"},
    {"crypt fcntl getpass grp nis nt os pipes platform posix pty pwd resource "
     "signal spwd subprocess sys sysconfig syslog termios tty", .advice =
     "a script has no environment, arguments or processes: credentials are "
     "added for it, inputs are top-level variables, and it ends by setting "
     "\"result\""},
    {"__main__ ast bdb builtins cProfile cffi code codeop ctypes dis doctest "
     "gc importlib inspect pdb pip pkgutil profile pydoc runpy site timeit "
     "trace unittest zipimport", .advice =
     "import what you need by name, and ask get_functions for signatures"},
};
/* clang-format on */

_Static_assert(MCE_COUNT(mce_modules) <= MCE_MAX_MODULES, "a set is too small");

/* The rest of a module's name after "package.", or NULL. */
static const char *
name_within(const mce_module_t *module, const mce_module_t *package)
{
    size_t len = strlen(package->name);

    return strncmp(module->name, package->name, len) == 0
                   && module->name[len] == '.'
               ? module->name + len + 1
               : NULL;
}

const mce_module_t *
mce_module_find(const mce_module_t *package, mce_str_t name)
{
    /* A package is followed by its modules. */
    const mce_module_t *module = package != NULL ? package + 1 : mce_modules;

    for (; module->name != NULL; module++) {
        const char *rest =
            package != NULL ? name_within(module, package) : module->name;

        if (rest == NULL) {
            break;
        }

        if (mce_str_is(name, rest) && (package != NULL || !module->optional)) {
            return module;
        }
    }

    return NULL;
}

const mce_module_t *
mce_package_find(mce_str_t name)
{
    const mce_module_t *module = mce_modules;

    while (module->name[0] != '\0' && !mce_str_is(name, module->name)) {
        module++;
    }

    return module;
}

bool
mce_module_offers(const mce_module_t *module, mce_str_t name)
{
    if (mce_str_starts(name, "_")) {
        return mce_words_have("__all__ __doc__ __name__ __version__", name);
    }

    if (module->only != NULL) {
        return mce_words_have(module->only, name);
    }

    /* The last test is for what some other release of Python may import. */
    return !mce_words_have(module->holds, name)
           && !mce_words_have(module->withheld, name)
           && (module->nested || mce_module_advice(name) == NULL);
}

const char *
mce_module_advice(mce_str_t name)
{
    for (size_t i = 0; i < MCE_COUNT(refused); i++) {
        if (mce_words_have(refused[i].modules, name)) {
            return refused[i].advice;
        }
    }

    return NULL;
}

mce_refusal_t
mce_module_refusal(mce_str_t name)
{
    for (size_t i = 0; i < MCE_COUNT(refused); i++) {
        if (mce_words_have(refused[i].modules, name)) {
            return refused[i].kind;
        }
    }

    return mce_str_starts(name, "_") ? MCE_REFUSAL_DANGEROUS
                                     : MCE_REFUSAL_PACKAGE;
}

void
mce_modules_add(mce_modules_t *set, const mce_module_t *package)
{
    const mce_module_t *module = package;

    do {
        uint8_t index = (uint8_t) (module - mce_modules);

        if (memchr(set->members, index, set->count) == NULL) {
            set->members[set->count++] = index;
        }

        module++;
    } while (module->name != NULL && name_within(module, package) != NULL);
}
