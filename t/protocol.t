# HTTP and JSON-RPC on the wire.  t/unit/test_mcp.c has the finer cases.

use Test::MCE;
use Test::Nginx::Socket 'no_plan';

run_mce_tests();

__DATA__

=== initialize, with no session
--- rpc eval: ::request('initialize', { protocolVersion => '2025-06-18' }, 0)
--- response_headers
Content-Type: application/json
!Mcp-Session-Id
--- response_body_like: ^\{"jsonrpc":"2.0","id":0,"result":\{"protocolVersion":"2025-06-18"

=== a notification
--- rpc: {"jsonrpc":"2.0","method":"notifications/initialized"}
--- error_code: 202
--- response_headers
Content-Length: 0
!Content-Type
--- response_body:

=== a modern request
--- headers
MCP-Protocol-Version: 2026-07-28
mcp-method: tools/call
Mcp-Name: =?base64?bGlzdF9zZXJ2ZXJz?=
--- rpc eval: ::modern('tools/call', { name => 'list_servers' })
--- response_body_like: shop\.list_items\(\).*"resultType":"complete"

=== a modern request without its headers
--- rpc eval: ::modern('tools/list')
--- error_code: 400
--- response_body_like: "id":1,"error":\{"code":-32020

=== a header that contradicts itself
--- headers
MCP-Protocol-Version: 2026-07-28
Mcp-Method: tools/list
Mcp-Method: tools/call
--- rpc eval: ::modern('tools/list')
--- error_code: 400
--- response_body_like: -32020

=== an unknown modern method
--- headers
MCP-Protocol-Version: 2026-07-28
Mcp-Method: ping
--- rpc eval: ::modern('ping')
--- error_code: 404
--- response_body_like: "id":1,"error":\{"code":-32601

=== subscriptions/listen acknowledges, and ends
--- headers
MCP-Protocol-Version: 2026-07-28
Mcp-Method: subscriptions/listen
--- rpc eval: ::modern('subscriptions/listen', { notifications => {} })
--- response_headers
Content-Type: text/event-stream
Cache-Control: no-cache
X-Accel-Buffering: no
--- response_body_like: ^event: message\ndata: [^\n]*acknowledged[^\n]*\n\nevent: message\ndata: [^\n]*"id":1,"result"[^\n]*\n\n$

=== a batch
--- rpc eval: '[' . ::request('ping', {}, 'a') . ',7,' . ::request('ping', {}, 2) . ']'
--- response_body_like: ^\[\{[^\[]*"id":"a","result".*-32600.*"id":2,"result":\{\}\}\]$

=== a body that is not JSON
--- rpc: {"jsonrpc":
--- error_code: 400
--- response_body_like: -32700.*line 1, column 12

=== another content type
--- headers
Content-Type: text/plain
--- error_code: 415

=== a content type with parameters, and no Accept
--- headers
Content-Type: Application/JSON; charset=utf-8
Accept:
--- response_body_like: "result":\{\}

=== a client that takes only events
--- headers
Accept: text/event-stream
--- response_body
event: message
data: {"jsonrpc":"2.0","id":1,"result":{}}

--- response_body_filters eval
sub { $_[0] =~ s/\n\n\z/\n/r }

=== a condition does not replace the reply
--- headers
If-Match: "x"
--- response_body_like: "result":\{\}

=== GET
--- request: GET /mcp
--- error_code: 405
--- response_headers
Allow: POST

=== DELETE
--- request: DELETE /mcp
--- error_code: 405

=== no key
--- headers
Authorization:
--- error_code: 401
--- response_headers
WWW-Authenticate: Bearer realm="mce"
--- response_body_like: mce key add.*mce_anonymous\\" is off

=== a wrong key
--- headers
Authorization: Bearer mce_wrong
--- error_code: 401
--- response_headers
WWW-Authenticate: Bearer realm="mce", error="invalid_token"
--- no_error_log
mce_wrong

=== a foreign origin, even if Host agrees, and before the key
--- headers
Host: rebound.example
Origin: http://rebound.example
Authorization:
--- error_code: 403
--- response_headers
!Access-Control-Allow-Origin

=== a loopback origin can read a refusal
--- headers
Origin: http://localhost:6274
Authorization:
--- error_code: 401
--- response_headers
Access-Control-Allow-Origin: http://localhost:6274
Access-Control-Expose-Headers: WWW-Authenticate, Mcp-Session-Id
Vary: Origin

=== a preflight needs no key
--- request: OPTIONS /mcp
--- headers
Origin: http://127.0.0.1:3000
Authorization:
--- error_code: 204
--- response_headers_like
Access-Control-Allow-Origin: http://127.0.0.1:3000
Access-Control-Allow-Headers: Authorization, Content-Type, MCP-Protocol-Version, Mcp-Method, Mcp-Name.*

=== a listed origin
--- location: mce_origin https://a.example https://b.example;
--- headers
Origin: https://b.example
--- response_headers
Access-Control-Allow-Origin: https://b.example

=== a list replaces loopback
--- location: mce_origin https://a.example https://b.example;
--- headers
Origin: http://localhost
--- error_code: 403

=== the directive alone admits nobody
--- location: mce_anonymous on;
--- headers
Authorization:
--- error_code: 401
--- response_body_like: MCE_ANONYMOUS_SCOPE
