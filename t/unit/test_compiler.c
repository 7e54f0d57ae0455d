/* Descriptions, and text that must be in what is compiled from each. */

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "catalog/render.h"
#include "compiled.h"

#define V2 "swagger: '2.0'\n"
#define V3 "openapi: 3.1.0\n"

/* The function f, with these members, or with this schema for its response. */
#define GET(members) V3 "paths: {/x: {get: {operationId: f, " members "}}}\n"
#define SCHEMA(schema)                                                         \
    GET("responses: {200: {content: {application/json: {schema: " schema "}}}}")
#define REF(target, rest) SCHEMA("{$ref: " target "}") rest

typedef struct {
    const char *description;
    const char *expected[5];
} row_t;

static const row_t signatures[] = {
    /* Required first, each group in its order; defaults are never sent. */
    {GET("parameters: [{name: a, in: query, schema: {type: integer, "
         "default: 3}}, {name: b, in: header, required: true}], "
         "requestBody: {content: {application/json: {schema: {type: "
         "array}}}}"),
     {"def f(b, a=None, json_body=None)"}},
    {V3 "paths: {\"/x/{one}/{two}\": {get: {parameters: [{name: q, in: "
        "query, required: true}, {name: two, in: path}]}}}",
     {"def get_x_one_two(q, two, one)"}},
    {V3 "paths: {/: {get: {}}, \"/a-b/{id}.json\": {post: {}}}",
     {"def get()", "def post_a_b_id_json(id)"}},

    /* The operation's parameter wins, in the place of the path item's. */
    {V3 "paths: {/x: {parameters: [{name: a, in: query}, {name: X-B, "
        "in: header}], get: {operationId: f, parameters: [{name: c, "
        "in: query}, {name: x-b, in: header}, {name: a, in: query, "
        "explode: false, schema: {type: integer}}]}}}",
     {"def f(a=None, x_b=None, c=None)",
      "{\"name\":\"a\",\"in\":\"query\",\"type\":\"int\",\"style\":\"form\"}"}},

    /* Collisions. */
    {V3 "paths: {\"/x/{id}\": {post: {operationId: f, parameters: "
        "[{name: id, in: path}, {name: id, in: query}, {name: z, in: "
        "query}], requestBody: {content: {application/json: {}}}}}}",
     {"def f(id, z=None, json_body=None, id_query=None)"}},
    {GET("parameters: [{name: T, in: query}, {name: T<, in: query}, "
         "{name: T>, in: query}, {name: t, in: query}, {name: t_2, in: "
         "query}]"),
     {"def f(t=None, t_lt=None, t_gt=None, t_3=None, t_2=None)"}},
    {GET("parameters: [{name: json_body, in: query}, {name: url, in: "
         "query}]"),
     {"def f(json_body_query=None, url=None)"}},
    {V3 "paths: {/a: {get: {operationId: get_user}}, /b: {get: "
        "{operationId: getUser}}, /c: {get: {operationId: get_user_2}}}",
     {"\"/a\")\n"
      "def get_user()",
      "\"/b\")\n"
      "def get_user_3()",
      "\"/c\")\n"
      "def get_user_2()"}},
    {V3 "paths: {/a: {trace: {operationId: f}, get: {operationId: f}}}",
     {"\"GET\", \"/a\")\n"
      "def f()"}},

    {V3 "paths: {/a: {get: {operationId: 列表}, put: {operationId: 更新}}}",
     {"def get_a()", "def put_a()"}},

    /* Swagger 2.0. */
    {V2 "paths: {/x: {post: {operationId: f, parameters: [{name: n, "
        "in: query, type: array, collectionFormat: pipes}, {name: Pet, "
        "in: body, required: true, schema: {properties: {a: {}}}}]}}}",
     {"body=\"pet\", body_keys=(\"a\",))\n"
      "def f(pet, n=None)",
      "\"style\":\"pipeDelimited\"}", "\"media_type\":\"application/json\""}},
    {V2 "paths: {/x: {post: {operationId: f, parameters: [{name: a, "
        "in: formData, type: file}]}}}",
     {"form=(\"a\",)", "multipart/form-data"}},
    {V2 "paths: {/x: {post: {operationId: f, parameters: [{name: a, "
        "in: formData, type: array, collectionFormat: multi}]}}}",
     {"\"style\":\"form\",\"explode\":true", "x-www-form-urlencoded"}},

    /* OpenAPI 3.2. */
    {V3 "paths: {/x: {query: {}, additionalOperations: {PURGE: "
        "{parameters: [{name: q, in: querystring, content: "
        "{application/json: {}}}]}}}}",
     {"def query_x()",
      "\"PURGE\", \"/x\")\n"
      "def purge_x(q=None)",
      "\"in\":\"querystring\""}},
    {GET("parameters: [{in: querystring, content: {text/plain: {}}}]"),
     {"def f(querystring=None)"}},
    {V3 "paths: {/x: {put: {requestBody: {content: {application/jsonl: "
        "{itemSchema: {properties: {a: {}}}}}}}}}",
     {"json_body: list[PutXBodyItem]"}},

    /* Media types. */
    {GET("requestBody: {content: {text/xml: {}, "
         "application/json-patch+json: {}, "
         "application/merge-patch+json: {schema: {type: object}}}}"),
     {"\"media_type\":\"application/merge-patch+json\""}},
    {GET("requestBody: {content: {\"*/*\": {schema: {format: binary}}}}"),
     {"\"media_type\":\"application/octet-stream\""}},
    {GET("requestBody: {content: {\"a/b\\r\\nX: y\": {schema: {type: "
         "object}}}}"),
     {"\"media_type\":\"application/json\"", "is no media type"}},
    {GET("requestBody: {content: {application/x-www-form-urlencoded: "
         "{schema: {properties: {}}}}}"),
     {"def f()"}},
    {GET("requestBody: {required: true, content: {application/json: {}}}"),
     {"def f(json_body=None)", "The body; sent as application/json"}},
};

static const row_t routes[] = {
    {V3 "paths: {'/<int:a>/<b>/:c.json/<d>/9%/%41': {get: {operationId: f, "
        "parameters: [{name: a, in: path}, {name: b, in: path}, "
        "{name: c, in: path}]}}}",
     {"\"/{a}/{b}/{c}.json/%3Cd%3E/9%25/%41\"", "def f(a, b, c)"}},
    {V3 "paths: {\"/x#one\": {get: {}}, \"/x?a=1&b#two\": {get: {}}}",
     {"\"GET\", \"/x\")", "\"GET\", \"/x?a=1&b\")"}},
    {V3 "paths: {\"/s?q={term}\": {get: {operationId: f}}}",
     {"\"/s\", wire={\"term\": \"q\"})\n"
      "def f(term)"}},
    {V2 "paths: {}\n"
        "x-ms-paths: {\"/b?comp=list&_overload=x\": {get: {parameters: "
        "[{name: comp, in: query, required: true}]}}}",
     {"\"GET\", \"/b\")"}},
    {V3 "paths: {\"x y/é\": {get: {}}, //z: {get: {}}}",
     {"\"/x%20y/%C3%A9\"", "\"GET\", \"/z\""}},
    {V3 "paths: {\"/{proxy+}\": {get: {}}}",
     {"\"/{proxy}\"", "\"allow_reserved\":true"}},
    {V3 "paths: {\"/x/{id:[0-9]{2}}{?a,b}\": {get: {}}}", {"\"/x/{id}\")"}},
    {V3 "paths: {\"/x/:id\": {get: {parameters: [{name: id, in: path}]}}}",
     {"\"/x/{id}\")\n"
      "def get_x_id(id)"}},
    {V3 "paths: {\"/{userId}\": {get: {operationId: f, parameters: "
        "[{name: user_id, in: path, required: false}]}}}",
     {"\"/{user_id}\")\n"
      "def f(user_id)"}},
    {V3 "paths: {'/a{/b}/{/c}{.d}': {get: {}}}", {"\"/a/{b}/{c}.{d}\")"}},
    {V3 "paths: {'/a{.b}': {get: {parameters: [{name: b, in: path, style: "
        "label}]}}}",
     {"\"/a{b}\")"}},
    {V3 "paths: {/*/*b: {get: {parameters: [{name: b, in: path}]}}}",
     {"\"/*/{b}\")", "\"allow_reserved\":true"}},
    {GET("parameters: [{name: gone, in: path, required: true}]"),
     {"def f(gone=None)", "the path has no {gone}"}},
    {V3 "paths: {/ok: {get: {}}, /a/../b: {get: {}}, \"/{a\": {get: {}}, "
        "\"/a\\r\\nb\": {get: {}}, \"http://h/x\": {get: {}}}",
     {"\"functions\":1,", "a dot segment", "without a \\\"}\\\"",
      "a control character", "a whole URL"}},
};

static const row_t flaws[] = {
    {V3 "paths: {'/{a}': {get: {parameters: [{name: '{a}', in: path}]}}}",
     {"\"/{a}\")\ndef get_a(a)"}},
    {V3 "paths: {/a: null, x-b: 1, /c: 2, /d: {get: null, head: [], put: x, "
        "post: {}}, /e: []}",
     {"\"operations\":3,\"functions\":1,", "not a Path Item",
      "not an Operation"}},
    {GET("parameters: null, responses: 3, tags: pets, summary: [], "
         "requestBody: x, servers: {}"),
     {"def f()"}},
    {GET("parameters: [null, 3, {in: query}, {name: a}, {name: \"b c\", "
         "in: header}, {name: d, in: Query, required: \"true\"}]"),
     {"def f(d)", "no usable name", "no valid", "no header can have"}},
    {GET("parameters: [$ref: '#/page', [{name: c, in: query}]]") "page: [{name: a, in: query}, {name: b, in: query}]",
     {"def f(a=None, b=None, c=None)"}},
    {V3 "paths: {/x: {put: {requestBody: {$ref: '#/Pet'}}, post: "
        "{requestBody: {schema: {type: integer}}}}}\n"
        "Pet: {properties: {a: {}}}",
     {"put_x(json_body: Pet |", "post_x(json_body: int |"}},
    {GET("parameters: {name: a, in: query}"), {"def f(a=None)"}},
    {GET("parameters: [{name: a, in: query, style: matrix}]"),
     {"\"style\":\"form\"", "takes the default"}},
    {V3 "paths: {/a: {get: {}, put: {parameters: [{name: a, required: "
        "true}]}}}",
     {"\"functions\":1,", "main.yaml: line 2: the required parameter"}},
    {V3 "paths: {/a: {get: {}, put: {parameters: [$ref: \"#/no\"]}, "
        "post: {requestBody: {$ref: no.yaml}}}, /b: {$ref: \"#/no\"}}",
     {"\"operations\":4,\"functions\":1,",
      "\"PUT /a\",\"reason\":\"a parameter is unknown: main.yaml: line 2",
      "its body is unknown"}},
    {SCHEMA("{$ref: \"#/no\"}"), {"-> Any:", "so that schema takes any value"}},
    {"paths: {/a: {get: {}}}", {"def get_a()"}},
    {V3 "webhooks: {a: {post: {}}}", {"\"operations\":0,"}},
};

static const row_t references[] = {
    {V3 "paths: {/a: {$ref: \"#/x/~1a~1%7Bb%7D~0/0\", put: {}}}\n"
        "x: {\"/a/{b}~\": [{get: {parameters: [$ref: \"#/p\"]}}]}\n"
        "p: {$ref: \"#/q\"}\n"
        "q: {name: n, in: query}",
     {"def get_a(n=None)", "def put_a()"}},
    {V3 "paths: {/a: {get: {$ref: ops/a%20b.yaml}}}\n"
        "p: {name: m, in: query}\n"
        "--- ops/a b.yaml\n"
        "parameters: [$ref: \"../p.json#/n\", $ref: \"#/p\"]\n"
        "--- p.json\n"
        "{\"n\": {\"name\": \"n\", \"in\": \"query\"}}",
     {"def get_a(n=None, m=None)"}},
    {GET("responses: {200: {$ref: \"#/definitions/Pet\"}}") "definitions: {Pet: {properties: {a: {}}}}",
     {"-> Pet:"}},
    {SCHEMA("{$ref: \"#/schemas/A\"}") "schemas: {$ref: s.yaml}\n"
                                       "--- s.yaml\n"
                                       "A: {type: integer}",
     {"-> int:"}},
    {SCHEMA(
         "{anyOf: [$ref: \"#pet\", $ref: \"urn:tag\"]}") "x: [{$anchor: pet, type: integer}, {$id: \"urn:tag\", type: "
                                                         "string}]",
     {"-> int | str:"}},

    /* OpenAPI 3.1 and 3.2: what a schema or a document calls itself. */
    {REF("'#/A'", "A: {$id: 'https://h/s/a', items: {$ref: b}}\n"
                  "B: {$id: 'https://h/s/b', items: {$ref: '#/$defs/C'}, "
                  "$defs: {C: {type: integer}}}"),
     {"-> list[list[int]]:"}},
    {REF("'urn:a#b'", "A: {$id: 'urn:a', x: {$anchor: b, type: integer}}"),
     {"-> int:"}},
    {REF("'https://h/api#/A'", "$self: https://h/api\nA: {type: integer}"),
     {"-> int:"}},

    /* References that are wrong, but plain. */
    {REF("'#/B'", "A: {$defs: {C: {type: string}}}\n"
                  "B: {items: {$ref: '#/$defs/C'}, $defs: {C: {type: int}}}"),
     {"-> list[int]:"}},
    {REF("Pet", "definitions: {Pet: {properties: {a: {}}}}"), {"-> Pet:"}},
    {REF("Pet", "definitions: {Pet: {$ref: Pet}}\n--- Pet\ntype: integer"),
     {"-> int:"}},
    {REF("'#/definitions/A'", "components: {schemas: {A: {type: integer}}}"),
     {"-> int:"}},
    {GET("parameters: [$ref: '#/components/parameters/a']") "parameters: {a: {name: a, in: query}}",
     {"def f(a=None)"}},
    {REF("'#/x/a/b'", "x: {a/b: {type: integer}}"), {"-> int:"}},
    {REF("'#/Page%C2%ABPet%C2%BB'", "Page«Pet»: {properties: {a: {}}}"),
     {"-> PagePet:"}},

    /* Damage costs only the operations that meet it. */
    {V3 "paths: {/a: {get: {}, put: {$ref: '#/x'}, post: {$ref: '#/x'}}}\n"
        "x: {$ref: '#/x'}",
     {"\"functions\":1", "is in a loop of references",
      "\"damage\":\"main.yaml: line 3: "}},
    {V3 "paths: {/a: {get: {}, put: {$ref: ../x}, post: {$ref: '../x#/y'}}}",
     {"\"functions\":1", "#/y\\\" names a file that is refused",
      "/x is outside ref_root"}},
    {V3 "paths: {/a: {get: {}, put: {responses: {200: {$ref: b}}}}}\n"
        "--- b\n"
        "{",
     {"\"functions\":2", "so the response has no type", "b: line 1"}},
    {V3 "paths: {/a: {get: {}, put: {$ref: '#/x/a'}, post: {$ref: '#/x/b'}, "
        "head: {$ref: '#/x/c'}}}\n"
        "x: {}",
     {"\"functions\":1", "seems to be truncated"}},

    /* Neither of these is a reference. */
    {SCHEMA("{properties: {$ref: {type: string}}, example: {$ref: ../out}}"),
     {"\"$ref\": str"}},
};

static const row_t types[] = {
    {SCHEMA(
         "{properties: {current_units: {properties: {a: {}}}, "
         "homeAddress: {$ref: \"#/Address\"}}}") "Address: {properties: {b: {}}}",
     {"class FResponse(TypedDict, total=False):",
      "class FResponseCurrentUnits(", "FResponseHomeaddress = Address"}},
    {SCHEMA("{type: array, items: {properties: {from: {type: string}, "
            "\"@id\": {type: array}}}}"),
     {"-> list[FResponseItem]:", "\"from\": str,", "\"@id\": \"list[Any]\","}},
    {SCHEMA("{properties: {items: {properties: {a: {}}}}}"),
     {"-> FResponse:", "FResponseItem = FResponseItems"}},
    {SCHEMA("{type: [string, integer, \"null\"]}"), {"-> str | int | None:"}},
    {SCHEMA("{oneOf: [const: a, const: b], nullable: true}"),
     {"-> Literal[\"a\", \"b\"] | None:"}},
    {SCHEMA("{additionalProperties: {type: number, enum: [1.5]}}"),
     {"-> dict[str, float]:"}},
    {SCHEMA("{$ref: \"#/Any\"}") "Any: {properties: {a: {}}}", {"-> Any2:"}},

    {SCHEMA("{properties: {a: {anyOf: [{type: string, format: date, "
            "description: Day}, type: 'null']}}}"),
     {"a: str | None  # Day (date)"}},

    /* Cycles through properties, items and allOf. */
    {SCHEMA(
         "{$ref: \"#/A\"}") "A: {allOf: [$ref: \"#/A\", $ref: \"#/B\", properties: {a: {$ref: "
                            "\"#/A\"}}]}\n"
                            "B: {allOf: [$ref: \"#/A\"], required: [l], properties: {l: "
                            "{$ref: \"#/L\"}}}\n"
                            "L: {type: array, items: {$ref: \"#/L\"}}",
     {"class A(TypedDict, total=False):\n"
      "    l: list[Any]  # Required.\n"
      "    a: A\n"}},
    {GET("requestBody: {content: {application/json: {schema: {oneOf: "
         "[properties: {a: {}}, properties: {a: {}, b: {}}]}}}}"),
     {"body_keys=(\"a\", \"b\")"}},
    {GET("requestBody: {content: {application/json: {schema: "
         "{properties: {a: {}}, additionalProperties: true}}}}"),
     {"body=\"json_body\")"}},
};

static const row_t syntax[] = {
    {SCHEMA("{enum: [NO, on, 1_0, 0o7, 2001-01-01, \"3\", 4, True, ~]}"),
     {"Literal[\"NO\", \"on\", \"1_0\", \"0o7\", \"2001-01-01\", \"3\", 4, True] "
      "| None"}},
    {SCHEMA("{type: string, enum: [1.10, 007, true]}"),
     {"Literal[\"1.10\", \"007\", \"true\"]"}},
    {V3 "a: &a {name: a, in: header, required: true}\n"
        "b: &b {name: b, in: query, description: Bee}\n"
        "paths: {/x: {get: {parameters: [{in: cookie, <<: [*a, *b]}]}}}",
     {"{\"name\":\"a\",\"in\":\"cookie\",\"type\":\"str\",\"required\":true",
      "a: Bee"}},
    {V3 "paths: {/a: {get: {operationId: one, operationId: two}}}",
     {"def two()"}},
    {"---\n"
     "...\n"
     "---\n"
     "openapi: 3.0.0\n"
     "paths: {/a: {get: {}}}\n"
     "---\n"
     "[",
     {"def get_a()"}},
    {"\xef\xbb\xbf\r\n"
     "  {\"paths\": {\"/a\": {\"get\": {},},},}\r\n",
     {"def get_a()"}},

    /* What libyaml alone refuses. */
    {V3 "paths:\n"
        "  /a:\n"
        "\t\n"
        "    get:\n"
        "      description: |\n"
        "        \tTabbed\n"
        "        text\177\n"
        "      summary: \"\\ud83d\\ude00\"\n"
        "      tags:\n"
        "      -\tpets\n",
     {"Tabbed\n"
      "    text",
      "\"\"\"😀"}},

    /* What cJSON alone gets wrong. */
    {"{\"paths\": {\"/a\": {\"get\": {\"summary\": "
     "\"a\\u0000b\\ud800c\\\\u0000\\ud83d\\ude00\", \"parameters\": [{\"name\": "
     "\"x\", \"name\": \"n\", \"in\": \"query\", \"schema\": {\"minimum\": -1e3, "
     "\"enum\": [9007199254740993]}}]}}}}",
     {"a�b�c\\\\u0000😀", "n: Literal[9007199254740993]", "min -1e3"}},
};

static const row_t servers[] = {
    {V3 "servers: [{url: \"https://{h}.example:{p}/v{v}/\", variables: "
        "{h: {default: a}, p: {enum: [8443]}, v: {default: 1.10}}}]\n"
        "paths: {}",
     {"\"base_url\":\"https://a.example:8443/v1.10\""}},
    {V3 "servers: [url: \"https://{h}/\", url: \"ws://h\", url: "
        "h.example/v1]\n"
        "paths: {}",
     {"\"base_url\":\"https://h.example/v1\""}},
    {V3 "servers: {url: '{h}/a', variables: {h: {default: h.example}}}\n"
        "paths: {}",
     {"\"base_url\":\"https://h.example/a\""}},
    {V3 "servers: ['localhost:81']\npaths: {}",
     {"\"base_url\":\"https://localhost:81\""}},
    {V3 "servers: [url: v1.2]\npaths: {}", {"\"base_url\":\"/v1.2\""}},
    {V3 "servers: [url: /api/v3/]\n"
        "paths: {}",
     {"\"base_url\":\"/api/v3\""}},
    {V3 "paths: {/a: {servers: [url: \"http://h\"], get: {}}}",
     {"\"base_url\":\"http://h\""}},
    {V2 "host: h:81\n"
        "basePath: v2/\n"
        "schemes: [http, https]\n"
        "paths: {}",
     {"\"base_url\":\"https://h:81/v2\""}},
    {V2 "basePath: \"{{Sub | Escape}}/api\"\n"
        "paths: {}",
     {"\"base_url\":\"/api\""}},
};

static const row_t errors[] = {
    {"", {"main.yaml: line 1: the document is empty"}},
    {"\n"
     "<!DOCTYPE html><p>502",
     {"main.yaml: line 2: this is an HTML"}},
    {"{\"message\": \"Not Found\"}", {"not an OpenAPI description"}},
    {"Bad Gateway", {"not an OpenAPI description"}},
    {"openapi: 4.0.0\n"
     "paths: {}",
     {"the version is not one"}},
    {V3 "info: {title: Cut}\n"
        "pa",
     {"main.yaml: line "}},
    {V3 "info: {}\n", {"is the file truncated?"}},
    {"{\"openapi\": \"3.0.0\",\n"
     "\"paths\": {\"/a",
     {"main.yaml: line 2, column 14: the text ends too early"}},
    {V3 "paths: {/a: {get: {}, put: {$ref: \"#/a\"}, post: {$ref: "
        "\"#/b\"}, head: {$ref: \"#/c\"}}}\n"
        "x: cu",
     {"seems to be truncated"}},
    {V3 "paths:\n"
        "\t/a: {}",
     {"main.yaml: line 3: a tab; YAML is indented with spaces"}},
    {"```yaml\n" V3 "paths: {}\n```", {"line 1: a Markdown fence"}},
    {"Here it is\n\n```yaml\n" V3 "paths: {}\n```",
     {"line 3: a Markdown fence"}},
    {"Here it is:\n~~~\n" V3 "paths: {}\n~~~", {"line 2: a Markdown fence"}},
    {"// exported\n{\"paths\": {}}", {"line 1: ", "such a comment"}},
    {"openapi:\u00a03.0.0\npaths: {}", {"line 1: a no-break space"}},
    {V3 "info:\u00a0{}\npaths: {}", {"line 2: a no-break space"}},
    {V3 "paths:\n  /a:\n  \u00a0 get: {}", {"line 4: a no-break space"}},
    {V3 "paths: *p", {"line 2: an alias without an anchor"}},
    {V3 "paths: &p {/a: *p}", {"line 2: an alias inside its own anchor"}},
    {"a: &a [x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x]\n"
     "b: &b [*a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a]\n"
     "c: &c [*b, *b, *b, *b, *b, *b, *b, *b, *b, *b, *b, *b]\n"
     "d: &d [*c, *c, *c, *c, *c, *c, *c, *c, *c, *c, *c, *c]\n"
     "e: &e [*d, *d, *d, *d, *d, *d, *d, *d, *d, *d, *d, *d]\n"
     "f: &f [*e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e]\n",
     {"main.yaml: line 6: with this alias, the document expands"}},
    {SCHEMA("{$ref: \"#/a\"}") "a: {$ref: \"#/b\"}\n"
                               "b: {$ref: \"#/a\"}\n",
     {"main.yaml: line ", "a loop of references"}},
    {V3 "paths: {/a: {$ref: \"b.yaml\"}}\n"
        "--- b.yaml\n"
        "$ref: \"main.yaml#/paths/~1a\"",
     {"a loop of references"}},
    {V3 "paths: {/a: {$ref: \"#/paths/~1a/x\"}}", {"a loop of references"}},
    {SCHEMA("{$ref: ../x.yaml}"),
     {"main.yaml: line 2: $ref \"../x.yaml\": /x.yaml is outside"}},
    {SCHEMA("{$ref: \"%2e%2e/x.yaml\"}"), {"/x.yaml is outside"}},
    {SCHEMA("{$ref: b.json}") "--- b.json\n"
                              "\n"
                              "{\"a\":",
     {"$ref \"b.json\": b.json: line 2, column 6"}},
    {V3 "paths: {/a: {get: 1}}", {"no operation can be compiled"}},
};

/* Everything that was made, or else the error. */
static void
append_results(mce_buf_t *out, const compiled_t *compiled)
{
    if (compiled->status != MCE_OK) {
        mce_buf_puts(out, compiled->err.message);
        return;
    }

    mce_render_module(out, &compiled->catalog, &MCE_STR("*"), 1, true);
    mce_buf_append(out, mce_buf_str(&compiled->python));
    mce_buf_append(out, mce_buf_str(&compiled->manifest));
    mce_buf_append(out, mce_buf_str(&compiled->output.report));
}

static bool
check(const source_t *source, int status, const char *const *expected)
{
    mce_auto_buf mce_buf_t results = MCE_BUF(64 << 20);
    compiled_t compiled;

    compiled_init(&compiled, source);
    append_results(&results, &compiled);
    compiled_free(&compiled);

    for (size_t i = 0; i < 5 && expected[i] != NULL; i++) {
        if (compiled.status != status || !strstr(results.data, expected[i])) {
            print_error("%.400s\nlacks: %s\n", source->text, expected[i]);
            print_error("%.1000s\n", results.data);
            return false;
        }
    }

    return true;
}

#define EXPECT(...) ((const char *[5]){__VA_ARGS__})

static void
check_rows(const row_t *rows, size_t count, int status)
{
    size_t failures = 0;

    for (size_t i = 0; i < count; i++) {
        failures += !check(&(source_t){.text = rows[i].description}, status,
                           rows[i].expected);
    }

    assert_int_equal(failures, 0);
}

#define TABLE_TEST(rows, status)                                               \
    static void test_##rows(void **state)                                      \
    {                                                                          \
        (void) state;                                                          \
        check_rows(rows, MCE_COUNT(rows), status);                             \
    }

TABLE_TEST(signatures, MCE_OK)
TABLE_TEST(routes, MCE_OK)
TABLE_TEST(flaws, MCE_OK)
TABLE_TEST(references, MCE_OK)
TABLE_TEST(types, MCE_OK)
TABLE_TEST(syntax, MCE_OK)
TABLE_TEST(servers, MCE_OK)
TABLE_TEST(errors, MCE_ERROR)

static void
test_servers_relative_to_a_url(void **state)
{
    source_t source = {.location = "http://h:81/docs/api.yaml?key=k"};

    (void) state;

    source.text = V3 "servers: [url: ../v1]\npaths: {}";
    assert_true(check(&source, MCE_OK, EXPECT("\"http://h:81/v1\"")));

    source.text = V2 "host: g\npaths: {}";
    assert_true(check(&source, MCE_OK, EXPECT("\"http://g\"")));

    source.text = V3 "paths: {}";
    assert_true(check(&source, MCE_OK, EXPECT("\"http://h:81\"")));

    /* The query may be a secret. */
    source.text = "<html>";
    assert_true(check(&source, MCE_ERROR, EXPECT("api.yaml: line 1")));
}

static void
test_credentials_are_optional(void **state)
{
    source_t source = {
        .text = GET("parameters: ["
                    "{name: authorization, in: header, required: true},"
                    "{name: token, in: query, required: true, "
                    "description: Authentication token}, "
                    "{name: access_token, in: query, required: true, "
                    "description: The one to revoke}]"),
    };

    (void) state;

    assert_true(check(&source, MCE_OK,
                      EXPECT("def f(authorization, token, access_token)")));

    source.credentials = "[{\"in\":\"header\",\"name\":\"Authorization\"}]";

    assert_true(
        check(&source, MCE_OK,
              EXPECT("def f(access_token, authorization=None, token=None)",
                     "\"header\",\"type\":\"str\",\"credential\":true",
                     "\"query\",\"type\":\"str\",\"style\"")));
}

static void
test_better_texts_replace_thin_ones(void **state)
{
    source_t source = {
        .text = GET("summary: Old, description: Kept"),
        .texts = "{\"f\":{\"summary\":\"New\"},\"g\":{\"summary\":\"None\"}}",
    };

    (void) state;

    assert_true(check(&source, MCE_OK, EXPECT("\"\"\"New\n\n    Kept\n")));
}

/* Appends "count" copies of a format that may use a number and the next. */
static void
repeat(mce_buf_t *out, const char *fmt, int count)
{
    for (int i = 0; i < count; i++) {
        mce_buf_printf(out, fmt, i, i + 1, i + 1);
    }
}

static const struct {
    const char *head;
    const char *repeated;
    int count;
    const char *tail;
    int status;
    const char *expected;
} large[] = {
    {"a: ", "[", 100000, "", MCE_ERROR, "line 1: nested deeper than 256"},
    {"", "{\"a\":", 100000, "", MCE_ERROR, "nested deeper than 256"},
    {V3 "paths: {/ok: {get: {}}, /x: {get: {parameters: [",
     "{name: p%d, in: query},", 1025, "]}}}", MCE_OK,
     "more than 1024 parameters"},
    {"{\"paths\": {\"/a\": {\"get\": {}}}, \"maximum\": 1", "0", 308, "}",
     MCE_OK, "def get_a()"},
    {V3 "paths:\n", "  /%d: {get: {operationId: same}}\n", 5000, "", MCE_OK,
     "def same_5000()"},

    {V3 "paths:\n  /ok: {get: {}}\n", "  /%d: {$ref: '#/components/a'}\n", 11,
     "", MCE_ERROR, "seems to be truncated"},
    {V3 "paths:\n  /ok: {get: {}}\n", "  /%d: {$ref: '#/components/a'}\n", 11,
     "components: {}\n", MCE_OK, "def get_ok()"},

    /* A chain of objects that recursion could not follow. */
    {SCHEMA("{$ref: '#/S0'}"), "S%d: {properties: {a: {$ref: '#/S%d'}}}\n",
     20000, "", MCE_OK, "class S19999("},

    /* An annotation that would double in length at each step. */
    {SCHEMA("{$ref: '#/S0'}"),
     "S%d: {oneOf: [items: {$ref: '#/S%d'}, "
     "additionalProperties: {$ref: '#/S%d'}]}\n",
     100, "", MCE_OK, "def f()"},
};

static void
test_large_inputs(void **state)
{
    (void) state;

    for (size_t i = 0; i < MCE_COUNT(large); i++) {
        mce_auto_buf mce_buf_t text = MCE_BUF(16 << 20);

        mce_buf_puts(&text, large[i].head);
        repeat(&text, large[i].repeated, large[i].count);
        mce_buf_puts(&text, large[i].tail);

        assert_true(check(&(source_t){.text = text.data}, large[i].status,
                          EXPECT(large[i].expected)));
    }
}

static void
test_size_limit(void **state)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MCE_DESCRIPTION_MAX_BYTES + 1);

    (void) state;

    memset(mce_buf_reserve(&text, text.max_bytes), ' ', text.max_bytes);
    mce_buf_commit(&text, text.max_bytes);

    assert_true(check(&(source_t){.text = text.data}, MCE_ERROR,
                      EXPECT("main.yaml: too large", "128 MiB")));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_signatures),
        cmocka_unit_test(test_routes),
        cmocka_unit_test(test_flaws),
        cmocka_unit_test(test_references),
        cmocka_unit_test(test_types),
        cmocka_unit_test(test_syntax),
        cmocka_unit_test(test_servers),
        cmocka_unit_test(test_errors),
        cmocka_unit_test(test_servers_relative_to_a_url),
        cmocka_unit_test(test_credentials_are_optional),
        cmocka_unit_test(test_better_texts_replace_thin_ones),
        cmocka_unit_test(test_large_inputs),
        cmocka_unit_test(test_size_limit),
    };

    return cmocka_run_group_tests_name("compiler", tests, NULL, NULL);
}
