#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fnmatch.h>
#include <string.h>

#include "guard/guard.h"
#include "guard/heap.h"
#include "small_api.h"

#define BUDGET_MS 20000
#define PASSES    "ok"

/* "expected" is a pattern for the start of "error_type: message". */
typedef struct {
    const char *code;
    const char *expected;
} row_t;

static const char pets[] = " /pets:\n"
                           "  get: {operationId: listPets}\n"
                           "  post: {operationId: addPet}\n";

static small_api_t apis[2];
static mce_compiled_server_t servers[2];
static mce_view_t view = {
    .servers = servers,
    .server_count = MCE_COUNT(servers),
    .limits.max_code_bytes = 65536,
};

static int
open_servers(void **state)
{
    (void) state;
    servers[0] = small_api_open(&apis[0], "shop", pets, false);
    servers[1] = small_api_open(&apis[1], "archive", pets, true);

    return 0;
}

static int
close_servers(void **state)
{
    (void) state;
    small_api_close(&apis[0]);
    small_api_close(&apis[1]);

    return 0;
}

static void
expect_within(mce_str_t code, const char *scope, int64_t budget_ms,
              const char *expected)
{
    mce_auto_buf mce_buf_t found = MCE_BUF(2 * MCE_ERR_MAX_BYTES);
    mce_auto_buf mce_buf_t pattern = MCE_BUF(MCE_ERR_MAX_BYTES);
    mce_err_t err;

    if (mce_guard_check(code, &view, mce_str(scope), budget_ms, NULL, &err)
        == MCE_OK)
    {
        mce_buf_puts(&found, PASSES);

    } else {
        mce_buf_printf(&found, "%s: %s", mce_code_name(err.code), err.message);
    }

    mce_buf_printf(&pattern, "%s*", expected);

    if (fnmatch(pattern.data, found.data, 0) != 0) {
        fail_msg("%.200s\nexpected %s\nfound %s", code.data, expected,
                 found.data);
    }
}

static void
expect(mce_str_t code, const char *expected)
{
    expect_within(code, "*:write", BUDGET_MS, expected);
}

static void
expect_rows(const row_t *rows, size_t count, const char *scope)
{
    for (size_t i = 0; i < count; i++) {
        expect_within(mce_str(rows[i].code), scope, BUDGET_MS,
                      rows[i].expected);
    }
}

/* Each of the words in each of the forms, where it stands for "@". */
static void
expect_each(const char *words, const char *const *forms, size_t count,
            const char *expected)
{
    mce_str_t rest = mce_str(words);
    mce_str_t word;

    while (mce_str_next(&rest, ' ', &word)) {
        for (size_t i = 0; i < count; i++) {
            mce_auto_buf mce_buf_t code = MCE_BUF(256);

            for (const char *c = forms[i]; *c != '\0'; c++) {
                mce_buf_append(&code, *c == '@' ? word : (mce_str_t){c, 1});
            }

            expect(mce_buf_str(&code), expected);
        }
    }
}

static void
expect_refused(const char *words, const char *const *forms, size_t count)
{
    expect_each(words, forms, count, "security: line");
}

static void
modules_are_refused_in_every_form(void **state)
{
    static const char *const forms[] = {
        "import @",
        "import @ as m",
        "import json, @",
        "import @.x",
        "from @ import *",
        "from @.x import y",
        "def f():\n  import @",
        "try: import @\nexcept ImportError: pass",
    };
    static const char *const reached[] = {
        "from typing import @",
        "import random\nrandom.@",
        "import random as r\nr._@",
    };
    static const char modules[] =
        "os sys subprocess socket multiprocessing pickle marshal shelve ctypes "
        "cffi importlib shutil pathlib tempfile builtins gc inspect signal mmap "
        "resource pty tty termios fcntl grp pwd crypt spwd nis syslog platform "
        "posix posixpath nt ntpath runpy ast code codeop copyreg dbm dis "
        "fileinput ftplib getpass glob imaplib linecache pdb pkgutil poplib "
        "pydoc select selectors site smtplib socketserver sqlite3 ssl sysconfig "
        "telnetlib timeit webbrowser xmlrpc zipimport _thread _io __main__";
    static const char harmless[] =
        "codecs concurrent logging queue requests threading numpy pandas";

    (void) state;
    expect_refused(modules, forms, MCE_COUNT(forms));
    expect_refused(modules, reached, MCE_COUNT(reached));
    expect_each(harmless, forms, MCE_COUNT(forms), "unsupported: line");
    expect_refused(harmless, reached, MCE_COUNT(reached));
    expect_refused("io", reached, MCE_COUNT(reached));
    expect_refused("_posixsubprocess anyio httpcore unittest", forms,
                   MCE_COUNT(forms));
}

static void
builtins_are_refused_called_or_named(void **state)
{
    static const char *const forms[] = {
        "@(x)",
        "f = @",
        "[@][0](x)",
        "f(key=@)",
        "f'{@(x)}'",
        "f'{x:{@}}'",
        "lambda: @",
        "def f() -> @: pass",
        "class A(@): pass",
        "x[@:]",
        "@.x = 1",
        "match x:\n  case @(): pass",
    };

    (void) state;
    expect_refused("eval exec open compile __import__ vars locals globals dir "
                   "delattr setattr getattr __builtins__ breakpoint help "
                   "__loader__ __spec__",
                   forms, MCE_COUNT(forms));
}

static void
attributes_are_refused_on_anything(void **state)
{
    static const char *const forms[] = {
        "x.@",
        "f().@ = 1",
        "(x\n  # c\n  . @)",
        "del x.@",
        "getattr(x, '@')",
        "f'{x.@}'",
        "'{0.@}'.format(x)",
        "match x:\n  case A(@=y): pass",
    };

    (void) state;
    expect_refused(
        "__subclasses__ __bases__ __base__ __mro__ __globals__ "
        "__builtins__ __code__ __closure__ __self__ __loader__ "
        "__spec__ __reduce__ __reduce_ex__ __getattribute__ gi_frame "
        "gi_code cr_frame ag_frame tb_frame f_back f_globals "
        "f_locals f_builtins f_code _evaluate",
        forms, MCE_COUNT(forms));
}

static void
modules_hide_the_modules_that_they_hold(void **state)
{
    /* clang-format off */
    static const row_t rows[] = {
        {"import typing\ntyping.sys",
         "security: line 2: *typing.sys is not allowed"},
        {"import random as r\nr._os.system('x')", "security: *random._os"},
        {"from typing import List, sys as s", "security: *typing.sys"},
        {"from json import tool", "security: *json.tool"},
        {"import json.tool", "security: *json.tool"},
        {"import json\njson.decoder.re.enum.sys",
         "security: *write \"import re\""},
        {"from uuid import *\nos.system('x')", "security: *uuid.os"},
        {"import urllib.parse\nurllib.request.urlopen(u)",
         "security: *urllib.parse"},
        {"import urllib", "security: *import urllib.parse"},
        {"from http import client", "security: *HTTPStatus"},
        {"from types import *", "security: *SimpleNamespace"},
        {"import json\njson.__dict__", "security: *json.__dict__"},
        {"from . import x", "security: *relative"},
        {"from mce import _wire", "security: *mce._wire"},
        {"def f():\n  global m\n  import typing as m\nm.sys",
         "security: *typing.sys"},
        {"import typing\nclass A:\n  x = typing.sys\n  typing = 1",
         "security: *typing.sys"},
        {"class A:\n  import typing\nA.typing.sys",
         "security: *body of a class"},
        {"import typing\nx: list[int] | typing.sys", "security: *typing.sys"},
        {"import typing\n[*typing.sys.path]", "security: *typing.sys"},
        {"import typing\nmatch x:\n  case typing.sys: pass",
         "security: *typing.sys"},

        /* A module that is used as a value may be behind any name. */
        {"import typing\nm = typing\nm.sys", "security: line 3: *as a value"},
        {"import typing\n[typing][0].sys", "security: *as a value"},
        {"import typing\n(typing).sys", "security: *as a value"},
        {"import json\nm = json\nm.decoder.scanner", "security: *as a value"},
        {"import uuid\ndef f(m=uuid): return m.__dict__",
         "security: *as a value"},
        {"import math as m\nimport enum as m\nm.bltns",
         "security: *as a value"},
        {"import pydantic\nf(pydantic).dataclasses", "security: *as a value"},
        {"import types\nt = types", "security: *as a value"},

        {"import uuid, typing\nrow.os, args.platform, self.sys", PASSES},
        {"import uuid\ndef f(uuid): return uuid, row.os", PASSES},
        {"import json\nf(json, row.os, row._asdict())", PASSES},
        {"from collections import abc\nimport collections.abc as c", PASSES},
        {"from __future__ import annotations\nfrom mce import *", PASSES},
    };
    /* clang-format on */

    (void) state;
    expect_rows(rows, MCE_COUNT(rows), "*:write");
}

static void
refusals_say_what_to_write(void **state)
{
    /* clang-format off */
    static const row_t rows[] = {
        {"x = 1\n\nimport io",
         "unsupported: line 3: SecurityViolationError: *mce import StringIO"},
        {"import threading", "unsupported: *from mce import parallel"},
        {"import requests", "unsupported: *httpx"},
        {"import leftpad", "unsupported: *one of mce, httpx"},
        {"import yaml", "unsupported: *YAML as text*--with data"},
        {"import openpyxl", "unsupported: *csv*--with data"},
        {"import os\nos.path.basename(p)", "unsupported: *rsplit"},
        {"from os.path import join", "unsupported: *rsplit"},
        {"from os import path as p\np.join(a, b)", "unsupported: *rsplit"},

        /* A harmless import hides nothing worse. */
        {"import yaml\nimport subprocess", "security: line 2: *subprocess"},
        {"import io\neval(x)", "security: line 2: *eval"},
        {"import logging\nlogging.os.system(x)", "security: line 2: *os"},
        {"import os\nos.path.join(os.environ)", "security: *os.environ*cred"},
        {"from os import path, system", "security: *os.system"},
        {"import os.path\nos.path.os", "security: *os.path.os"},
        {"x = 1\r\nopen('f')", "security: line 2: *StringIO"},
        {"if a: dir = 1\nprint(dir)", "security: line 2: *rename it"},
    };
    /* clang-format on */

    (void) state;
    expect_rows(rows, MCE_COUNT(rows), "*:write");
}

static void
formats_pass_in_part(void **state)
{
    /* clang-format off */
    static const row_t rows[] = {
        {"import io\nio.StringIO()", PASSES},
        {"import io as i\ndef f(): return i.BytesIO()", PASSES},
        {"from io import BytesIO, StringIO as S", PASSES},
        {"import io\nio.BytesIO()\nio.open(f)", "security: line 3: *io.open"},
        {"import io\nio.BytesIO()\nf(io)", "security: *as a value"},
        {"from io import FileIO", "security: *only these: BytesIO"},
        {"from io import *", "security: *only these: BytesIO"},
        {"import tarfile, zipfile\ntarfile.open(fileobj=f), zipfile.ZipFile(f)",
         PASSES},
        {"import tarfile\ntarfile.bltn_open", "security: *bltn_open"},
        {"from zipfile import PyZipFile", "security: *PyZipFile"},
        {"import bz2\nbz2.open(f)", "security: *bz2.open"},
        {"from asyncio import gather, run, sleep, Semaphore", PASSES},
        {"import asyncio.subprocess", "security: *asyncio.subprocess"},
        {"from asyncio import open_connection", "security: *gather"},
        {"task.get_loop()", "security: *event loop"},
    };
    /* clang-format on */

    (void) state;
    expect_rows(rows, MCE_COUNT(rows), "*:write");
}

static void
added_packages_pass_but_lead_nowhere(void **state)
{
    /* clang-format off */
    static const row_t rows[] = {
        {"import matplotlib.pyplot as plt\nplt.rcParams.update(x)", PASSES},
        {"import numpy as np\nnp.select(np.random.rand(3), default=np.nan)",
         PASSES},
        {"import pandas as pd\npd.DataFrame(x).os, row._1, df.os", PASSES},
        {"import numpy as np, json\nf(np.nan, json.load(x), row._1)", PASSES},
        {"from mine.sub import *\nfrom mine import select", PASSES},
        {"import yaml\nyaml.load(x, Loader=yaml.SafeLoader)", PASSES},
        {"import pandas\ndf.query('os == \"a.io\" and open > @n')", PASSES},
        {"import shop\nshop.functions.list_pets(), shop.cart", PASSES},
        {"import scipy", "unsupported: *one of matplotlib, mine, *mce, httpx"},
        {"import subprocess", "security: *subprocess"},

        {"import pandas as pd\npd.io.common.os", "security: *member os"},
        {"from matplotlib.cbook import sys as s", "security: *member sys"},
        {"import mine.a.subprocess", "security: *member subprocess"},
        {"from mine import a\na._b", "security: *member _b"},
        {"from mine import *\nos.system(x)", "security: line 2: *os"},
        {"import mine\nmine.a.operator", "security: *member operator"},
        {"import mine\nm = mine.a\nm.os", "security: line 3: *os"},
        {"import mine\ngetattr(mine, 'sys')", "security: *sys"},
        {"import numpy\nnumpy.ctypeslib", "security: *ctypeslib"},
        {"from numpy import load", "security: *load"},
        {"import pandas as pd\npd.read_pickle(f)", "security: *read_pickle"},
        {"import pandas as pd\npd.eval(x)", "security: *eval"},
        {"import pandas\ndf.query('a.__class__')", "security: *__class__"},
        {"import pandas\ndf.eval('@pandas.io.common.os')", "security: *os"},
        {"import yaml\nyaml.unsafe_load(x)", "security: *safe_load"},
        {"import yaml\nyaml.load(x, yaml.Loader)", "security: *yaml.Loader"},
    };
    /* clang-format on */

    (void) state;
    view.packages = "matplotlib mine numpy pandas shop subprocess yaml";
    expect_rows(rows, MCE_COUNT(rows), "*:write");
    view.packages = NULL;
}

static void
a_name_passes_only_where_it_is_surely_bound(void **state)
{
    /* clang-format off */
    static const row_t rows[] = {
        {"eval = eval", "security: *eval"},
        {"eval('1')\neval = 1", "security: line 1: *eval"},
        {"eval += 1", "security: *eval"},
        {"eval: int\neval('1')", "security: line 2: *eval"},
        {"if x:\n  eval = 1\neval('1')", "security: line 3: *eval"},
        {"for eval in []: pass\neval('1')", "security: *eval"},
        {"while x:\n  eval = 1\neval('1')", "security: *eval"},
        {"try:\n  eval = f()\nexcept E:\n  pass\neval('1')", "security: *eval"},
        {"try:\n  eval = f()\nfinally:\n  eval('1')", "security: *eval"},
        {"with quiet():\n  eval = f()\neval('1')", "security: *eval"},
        {"eval = 1\ndel eval\neval('1')", "security: *eval"},
        {"eval = 1\ntry: f()\nexcept E as eval: pass\neval('1')",
         "security: *eval"},
        {"eval = 1\ndef f():\n  global eval\n  del eval\neval('1')",
         "security: *eval"},
        {"x and (eval := 1)\neval('1')", "security: *eval"},
        {"match x:\n  case [eval]: pass\n  case _,: eval = 1\neval('1')",
         "security: *eval"},
        {"class A:\n  eval = eval", "security: *eval"},
        {"class A:\n  eval = 1\n  def f(self): eval('1')", "security: *eval"},
        {"class A:\n  eval = 1\n  x = [eval('1') for _ in y]",
         "security: *eval"},
        {"def f(eval):\n  class A:\n    eval = eval", "security: *eval"},
        {"class A(metaclass=M()):\n  eval = 1\n  eval('1')", "security: *eval"},
        {"def f(eval=eval): pass", "security: *eval"},
        {"def f(eval: eval('1')): pass", "security: *eval"},
        {"@eval\ndef eval(): pass", "security: *eval"},
        {"[eval for eval in [eval]]", "security: *eval"},
        {"[0 for eval in x]\neval('1')", "security: *eval"},
        {"def f():\n  (eval): int\n  eval('1')", "security: *eval"},
        {"def f(eval):\n  def g():\n    global eval\n    eval('1')",
         "security: *eval"},
        {"def f(): eval('1')\nf()\neval = 1", "security: *eval"},
        {"def f(): eval('1')\ng = lambda: f()\ng()\neval = 1",
         "security: *eval"},
        {"def f(): eval('1')\nclass A:\n  f = f()\neval = 1",
         "security: *eval"},
        {"def main(): eval('1')\nraise SystemExit\neval = 1",
         "security: *eval"},

        {"eval = 1\neval", PASSES},
        {"def f():\n  if x: open = 1\n  return open", PASSES},
        {"def f(): return dir\ndir = 1\nf()", PASSES},
        {"if a: dir = 1\nelse: raise E\ndir", PASSES},
        {"def f():\n  global dir\n  dir = 1\n  return dir", PASSES},
        {"class A:\n  open: int = 1\n  b = open", PASSES},
        {"re.compile(x).eval(open=1).exec", PASSES},
    };
    /* clang-format on */

    (void) state;
    expect_rows(rows, MCE_COUNT(rows), "*:write");
}

static void
attributes_in_strings_are_checked(void **state)
{
    /* clang-format off */
    static const row_t rows[] = {
        {"getattr(x, name)", "security: *string literal"},
        {"getattr(x, '__glo' + 'bals__')", "security: *__globals__"},
        {"getattr(x, '\\x5f_glo' \"bal\\163__\")", "security: *__globals__"},
        {"getattr(x, '\\N{LOW LINE}_globals__')", "security: *string literal"},
        {"getattr(x, f'{name}')", "security: *string literal"},
        {"getattr(x, '%s' % 'a')", "security: *string literal"},
        {"getattr(*pair, 'a')", "security: *string literal"},
        {"getattr(x, '__dict__')", "security: *__dict__"},
        {"f(getattr)(x, 'a')", "security: *string literal"},
        {"g = getattr", "security: *string literal"},
        {"import typing\ngetattr(typing, 'sys')", "security: *sys"},
        {"import operator\noperator.attrgetter('a', 'b.__globals__')",
         "security: *__globals__"},
        {"from operator import attrgetter as a\na(name)",
         "security: *string literal"},
        {"from operator import *\nmethodcaller('__subclasses__')",
         "security: *__subclasses__"},
        {"import operator\nm = operator\nm.attrgetter(name)",
         "security: *string literal"},
        {"import operator\ngetattr(operator, 'attrgetter')",
         "security: *attrgetter"},
        {"from functools import wraps\nwraps(f, ['__globals__'])",
         "security: *@wraps(f)"},
        {"import functools\nfunctools.update_wrapper(a, b, **k)",
         "security: *@wraps(f)"},
        {"'{0.__globals__}'.format(f)", "security: *__globals__"},
        {"'{a:{b[0].gi_frame}}'.format_map(d)", "security: *gi_frame"},
        {"t = f'{{0.__globals__}}'\nt.format(f)", "security: *__globals__"},
        {"import string\nstring.Formatter().get_field(s, a, k)",
         "security: *Formatter"},
        {"match f:\n  case object(__globals__=g): pass",
         "security: *__globals__"},
        {"class A:\n  __match_args__ = ('__globals__',)",
         "security: *__globals__"},
        {"A.__match_args__ = names", "security: *string literal"},
        {"x.__getattribute__(name)", "security: *string literal"},
        {"object.__getattribute__('a', name)", "security: *string literal"},
        {"object.__setattr__(x, '__code__', c)", "security: *__code__"},
        {"type.__dict__", "security: *__dict__"},
        {"type(f).__dict__", "security: *__dict__"},
        {"x.__class__.__dict__", "security: *__dict__"},
        {"t = type\nt.__dict__.get('__subclasses__')",
         "security: *__subclasses__"},
        {"x['__builtins__']", "security: *__builtins__"},
        {"def f(x: '__import__(\"os\")'): pass",
         "security: *quoted annotation"},
        {"x: list['eval(y)']", "security: *quoted annotation"},
        {"t = 'eval(y)'\nget_type_hints(f)", "security: *quoted annotation"},
        {"from pydantic import ImportString", "security: *ImportString"},
        {"int.mro()", "security: *class tree"},

        {"getattr(x, 'name', None), hasattr(x, name)", PASSES},
        {"'{{0.__globals__}} {0[a.__globals__]}'.format(x)", PASSES},
        {"x = '__globals__', '{0.__globals__}', 'eval(1)'", PASSES},
        {"e.__class__.__name__, super().__init__()", PASSES},
        {"def f(x): return x.__dict__, x.a.__dict__", PASSES},
    };
    /* clang-format on */

    (void) state;
    expect_rows(rows, MCE_COUNT(rows), "*:write");
}

static void
nonlocal_needs_an_outer_function(void **state)
{
    /* clang-format off */
    static const row_t rows[] = {
        {"nonlocal x", "security: *nested function"},
        {"def f():\n  nonlocal x", "security: line 2: *nested function"},
        {"class A:\n  def f(self):\n    nonlocal x",
         "security: *nested function"},
        {"def f(x):\n  class A:\n    def g(self):\n      nonlocal x", PASSES},
    };
    /* clang-format on */

    (void) state;
    expect_rows(rows, MCE_COUNT(rows), "*:write");
}

static void
the_parsers_are_not_allowed_to_disagree(void **state)
{
    /* clang-format off */
    static const row_t rows[] = {
        {"x = 1\ny = (2,\n", "syntax: line 2: SyntaxError: *never closed"},
        {"f(a[1,\n  2)\nx = 1", "syntax: line 1: *never closed"},
        {"x = '(' # (\ny = 1)", "syntax: line 2: *no opening"},
        {"x = '''a\n'''\ny = 'b\n", "syntax: line 3: *no closing '"},
        {"x = 1\nif x[1:]\n  y = 2\n", "syntax: line 2: *expected \":\""},
        {"x = 1\ny = $ 2\n", "syntax: line 2: *near `$ 2`"},
        {"x = 1\ny = '\xff'", "syntax: line 2: *UTF-8"},
        {"# c\rimport os", "security: *carriage return"},
        {"x = '''\n# coding: latin-1\n'''", PASSES},
        {"\n# coding: latin-1", "security: *latin-1"},
        {"# coding: utf-7\n# +AAo-import os", "security: *utf-7"},
        {"#!x\n# vim: fileencoding=unicode_escape",
         "security: line 2: *coding"},
        {"\xef\xbb\xbf# coding:\n# coding=latin-1", "security: *latin-1"},
        {"\xef\xbd\x85val('1')", "security: *non-ASCII"},
        {"b'\\u';eval(1)#'", "security: *bytes literal"},
        {"B'\\N{DASH}'", "security: *bytes literal"},
        {"b'\\U0000'", "security: *bytes literal"},
        {"type(x).a = 1", "security: *\"type\""},
        {"f'{x:=b\"{eval(1)}=b\"}'", "security: *f-string"},
        {"print >>f, x", "security: *print(...)"},
        {"print 'x'", "syntax: *print(...)"},
        {"exec 'x'", "security: *exec"},
        {"[*eval(1)]", "security: *eval"},
        {"x: a[b].__globals__", "security: *__globals__"},
        {"def f():\n \teval = 1", "security: *indent with spaces"},
        {"def f():\n  eval = 1\n  \\\n  eval", "security: *indent with spaces"},
        {"def f():\n    a\n  b", "syntax: line 3: *indentation"},
        {"if x:\npass", "syntax: line 1: *indented block"},

        {"\xef\xbb\xbf# coding: UTF-8\r\nif x:\r\n\ty = 1\r\n\fz = 2", PASSES},
        {"x = 1\n\n# coding: latin-1", PASSES},
        {"rb'\\u', b'\\\\u', '\\u0041', f'{(x := 1)}'", PASSES},
        {"", PASSES},
    };
    /* clang-format on */

    (void) state;
    expect_rows(rows, MCE_COUNT(rows), "*:write");
}

static void
functions_are_checked_against_the_view(void **state)
{
    /* clang-format off */
    static const row_t rows[] = {
        {"from shop.functions import list_pets, add_pet as a", PASSES},
        {"from shop.functions import *", PASSES},
        {"from shop import functions as f\nf.list_pets.raw()", PASSES},
        {"import shop.functions\nshop.functions.add_pet()", PASSES},
        {"\nfrom shop.functions import list_pet",
         "execution: line 2: ImportError: *list_pets"},
        {"import shop.functions as s\ns.add_pets()",
         "execution: line 2: *add_pet"},
        {"from shopp.functions import list_pets",
         "execution: *did you mean shop?"},
        {"from archive.functions import add_pet",
         "execution: *ImportError*read-only"},
        {"import shop.functions as s\ns._api", "security: *private"},
        {"from shop import list_pets", "security: *<server>.functions"},
        {"from os.functions import x", "security: *import of os"},
        {"from shop.functions import nothing\nimport os", "security: line 2"},
        {"try:\n  from archive.functions import add_pet\n"
         "except ImportError: pass",
         PASSES},
    };
    /* clang-format on */

    (void) state;
    expect_rows(rows, MCE_COUNT(rows), "*:write");
}

static void
a_caller_sees_only_its_own_scope(void **state)
{
    /* clang-format off */
    static const row_t rows[] = {
        {"from shop.functions import list_pets", PASSES},
        {"from shop.functions import add_pet", "execution: *ImportError"},
        {"from archive.functions import list_pets",
         "execution: *no server named archive; list_servers"},
        {"from archiv.functions import list_pets",
         "execution: *no server named archiv; list_servers"},
        {"import archive", "unsupported: *import of archive"},
    };
    /* clang-format on */

    (void) state;
    expect_rows(rows, MCE_COUNT(rows), "shop:read");
}

static void
size_depth_and_time_are_bounded(void **state)
{
    static const struct {
        const char *head;
        const char *opening;
        size_t count;
        const char *middle;
        const char *closing;
        int64_t budget_ms;
        const char *expected;
    } rows[] = {
        {"#", "x", 65535, "", "", BUDGET_MS, PASSES},
        {"(", "x", 65536, "", "", 0,
         "security: *65537*MCE_MAX_CODE_SIZE_BYTES"},
        {"if x:\n", " ", 255, "y", "", BUDGET_MS, PASSES},
        {"if x:\n", " ", 256, "y", "", BUDGET_MS, "security: line 2: *255"},
        {"if x:\n", "\t", 32, "y", "", BUDGET_MS, "security: line 2: *255"},
        {"", "#\n", 200, "x", "", BUDGET_MS, PASSES},
        {"", "#\n\n", 201, "x", "", BUDGET_MS, "security: line 401: *200"},
        {"x = '''\n", "# a\n", 5000, "'''", "", BUDGET_MS, PASSES},
        {"x = f\"\"\"\\\"\"\"\n", "# {x}\n", 300, "\"\"\"", "", BUDGET_MS,
         PASSES},
        {"x = '''a''' # '''\n", "#\n", 201, "x", "", BUDGET_MS,
         "security: *200"},
        {"x = '\"\"\"'\n", "#\n", 201, "x", "", BUDGET_MS, "security: *200"},
        {"x = f'''{''''''#'''\n}'''\nif x:\n y\n", " #\n", 20000, " z", "", 1,
         "security: *gave up"},
        {"x = ", "\\\n", 201, "1", "", BUDGET_MS, "security: *200"},
        {"", "(", 30000, "eval", ")", BUDGET_MS, "security: *eval"},
        {"", "''+", 20000, "''", "", BUDGET_MS, PASSES},
        {"", "lambda:", 101, "1", "", BUDGET_MS, "syntax: *100 deep"},
        {"", "x=[1]\n", 10000, "", "", 1, "security: *gave up*1 ms"},
    };

    (void) state;
    expect(MCE_STR("x = 1\n\0"), "syntax: line 2: *NUL");

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        mce_auto_buf mce_buf_t code = MCE_BUF(1 << 20);

        mce_buf_puts(&code, rows[i].head);

        for (size_t j = 0; j < 2 * rows[i].count; j++) {
            mce_buf_puts(&code, j == rows[i].count ? rows[i].middle : "");
            mce_buf_puts(&code,
                         j < rows[i].count ? rows[i].opening : rows[i].closing);
        }

        expect_within(mce_buf_str(&code), "*:write", rows[i].budget_ms,
                      rows[i].expected);
    }
}

static int
allocate_without_end(void *count)
{
    for (;; ++*(size_t *) count) {
        mce_parser_malloc(1000);
    }

    return MCE_OK;
}

static void
the_parser_is_stopped_at_its_ceiling(void **state)
{
    size_t count = 0;
    mce_err_t err;

    (void) state;

    assert_int_equal(
        mce_parser_run(allocate_without_end, &count, 1 << 20, &err), MCE_ERROR);
    assert_non_null(strstr(err.message, "ran out of memory"));
    assert_in_range(count, 500, 1048);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(modules_are_refused_in_every_form),
        cmocka_unit_test(builtins_are_refused_called_or_named),
        cmocka_unit_test(attributes_are_refused_on_anything),
        cmocka_unit_test(modules_hide_the_modules_that_they_hold),
        cmocka_unit_test(refusals_say_what_to_write),
        cmocka_unit_test(formats_pass_in_part),
        cmocka_unit_test(added_packages_pass_but_lead_nowhere),
        cmocka_unit_test(a_name_passes_only_where_it_is_surely_bound),
        cmocka_unit_test(attributes_in_strings_are_checked),
        cmocka_unit_test(nonlocal_needs_an_outer_function),
        cmocka_unit_test(the_parsers_are_not_allowed_to_disagree),
        cmocka_unit_test(functions_are_checked_against_the_view),
        cmocka_unit_test(a_caller_sees_only_its_own_scope),
        cmocka_unit_test(the_parser_is_stopped_at_its_ceiling),
        cmocka_unit_test(size_depth_and_time_are_bounded),
    };

    return cmocka_run_group_tests(tests, open_servers, close_servers);
}
