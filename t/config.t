# Directives, phases and variables.

use Test::MCE;
use Test::MCE::Client;
use Test::MCE::Helper;
use Test::Nginx::Socket 'no_plan';

run_mce_tests();

__DATA__

=== an origin with a path
--- location: mce_origin https://a.example/app;
--- must_die
--- suppress_stderr
--- error_log eval: ["[emerg]", qr{invalid origin "https://a.example/app".* in .*nginx.conf:\d+}]

=== an unknown thread pool
--- location: mce_thread_pool nowhere;
--- must_die
--- suppress_stderr
--- error_log eval: ["[emerg]", qr{unknown thread pool "nowhere" in .*nginx.conf:\d+}]

=== two handlers in one location
--- location: mce_health;
--- must_die
--- suppress_stderr
--- error_log eval: ["[emerg]", qr{"mce_health" directive needs a location of its own}]

=== a time of zero
--- location: mce_stream_keepalive 0;
--- must_die
--- suppress_stderr
--- error_log eval: ["[emerg]", qr{must be more than zero in .*nginx.conf:\d+}]

=== a missing folder stops no nginx, and its path is not told
--- location: mce_dir /nonexistent/mce;
--- error_code: 503
--- response_body_like: ^(?!.*nonexistent).*start mce-helper
--- error_log
/nonexistent/mce/view

=== the access phase runs first
--- location: deny all;
--- error_code: 403

=== "satisfy any" does not replace the key
--- location: satisfy any; allow all;
--- headers
Authorization:
--- error_code: 401

=== limit_except keeps the handler
--- location: limit_except GET { allow all; }
--- response_body_like: "result":\{\}

=== so does "if"
--- location: if ($request_method = POST) { add_header X-If yes; }
--- response_headers
X-If: yes
--- response_body_like: "result":\{\}

=== an internal redirect reaches it
--- server: location /old { try_files /nonexistent /mcp; }
--- request eval: "POST /old\n" . ::request('ping')
--- response_body_like: "result":\{\}

=== a mirror does not run a script again
--- location: mirror /mcp;
--- scenario
my $helper = listen_as_helper();
my $client = Test::MCE::Client->post(execute('result = 1'));

$helper->next_call->accepted->succeed(1);
is($client->result->{data}, 1, 'the script ran');
ok(!$helper->has_input, 'once');
like(error_log(), qr/a subrequest cannot be served/, 'and the log says why');

=== limit_req by caller
--- http_config: limit_req_zone $mce_caller zone=callers:32k rate=1r/m;
--- location: limit_req zone=callers;
--- scenario
my @request = (request('ping'), Authorization => 'Bearer ' . reader_key());

is(Test::MCE::Client->post(@request)->status, 200, 'the first');
is(Test::MCE::Client->post(@request)->status, 503, 'the second');
--- response_body_like: "result":\{\}

=== variables
--- http_config
log_format mce escape=none
    '$status|$mce_method|$mce_tool|$mce_caller|$mce_verdict|$mce_execution_id|$mce_duration_ms';
--- location: access_log logs/mce.log mce;
--- scenario
my $helper = listen_as_helper();
my $client = Test::MCE::Client->post(execute('result = 1'));

$helper->next_call->accepted->succeed(1);
$client->body;
$client->post(call("a\n\e[2J\"b", {}))->body;
$client->post(request('x' x 5000))->body;
$client->post(request('ping'), Authorization => 'Bearer wrong')->body;

$client->post(execute('result = 1'));
my $call = $helper->next_call;
$client->hang_up;

wait_for(sub { access_log() =~ /^499/m });
is(access_log() =~ s/\|\d+$/|N/mgr, <<'END', 'each request');
200|tools/call|execute_code|tester|success|e1|N
200|tools/call|a???2J?b|tester|invalid||N
200|||tester|invalid||N
401||||unauthorized||N
499|tools/call|execute_code|tester|cancelled||N
END

=== health and metrics
--- server
location /health { mce_health; }
location /metrics { mce_metrics; }
--- scenario
my $client = Test::MCE::Client->get('/health');

is($client->status, 503, 'unhealthy without a helper');
like($client->body, qr/"healthy":false,"reason":"mce-helper is not running/);
like($client->get('/metrics')->body, qr/^mce_helper_up 0$/m);

my $helper = listen_as_helper();

sub answer { $helper->next_call->put(frame({ type => 'health', @_ }, "n 7\n")) }

$client->get('/health');
answer(healthy => \1);
is($client->body, qq({"healthy":true}\n), 'healthy');

$client->get('/health');
answer(healthy => \0, reason => 'no engine');
is($client->status, 503, 'the helper is ill');
like($client->body, qr/"reason":"no engine"/);

$client->get('/metrics');
answer(healthy => \1);
like($client->body, qr/^mce_helper_up 1\nn 7\n\z/m);

$client->put("GET /health HTTP/1.1\r\nHost: h\r\nContent-Length: 4\r\n\r\nab");
answer(healthy => \1);
is($client->body, qq({"healthy":true}\n), 'with half a body to discard');

$client->put('cd')->get('/health');
my $call = $helper->next_call;
$client->hang_up;
ok($call->is_closed, 'a probe that gives up frees its connection');
--- request: POST /health
--- error_code: 405
