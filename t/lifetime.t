# The life of a request: keep-alive, clients that leave, reload and shutdown.

use Test::MCE;
use Test::MCE::Client;
use Test::MCE::Client2;
use Test::MCE::Helper;
use Test::Nginx::Socket 'no_plan';

run_mce_tests();

__DATA__

=== pipelined requests, waiting or not, are each finalized once
--- scenario
my $helper = listen_as_helper();
my $client = Test::MCE::Client->new;

$client->put(join '', map { Test::MCE::Client->format_post($_) }
    execute('x = 1'), request('ping'), '{', execute('x = 2'));

$helper->next_call->accepted->succeed($_) for 1, 2;

is($client->result->{data}, 1);
is_deeply($client->reply->{result}, {});
is($client->reply->{error}{code}, -32700);
is($client->result->{data}, 2);

=== a client that hangs up cancels its call
--- location: mce_stream_after 200ms;
--- scenario
my $helper = listen_as_helper();

for my $streaming (0, 1) {
    my $client = Test::MCE::Client->post(execute('x = 1'));
    my $call = $helper->next_call->accepted;

    $client->chunk if $streaming;
    $client->hang_up;
    ok($call->is_closed, $streaming ? 'in a stream' : 'before any reply');
}

=== even if it was gone when its request was read
--- location: mce_connect_timeout 60s; mce_stream_after 60s;
--- scenario
my $helper = listen_as_helper();

Test::MCE::Client->get('/')->body;

kill 'STOP', worker_pids();
Test::MCE::Client->post(call('list_items', {}))->hang_up;
kill 'CONT', worker_pids();

ok($helper->next_call->is_closed, 'cancelled');

=== even if post_action keeps its request alive
--- location: post_action /after;
--- server eval
'location /after { proxy_ignore_client_abort on; proxy_pass http://unix:'
    . ::folder() . '/run/worker.sock; }'
--- scenario
my $helper = listen_as_helper();
my $client = Test::MCE::Client->post(execute('x = 1'));
my $call = $helper->next_call->accepted;

$client->hang_up;
ok($call->is_closed, 'cancelled');
--- request: GET /

=== or leaves while the guard runs, or in the middle of a batch
--- scenario
my $batch = '[' . join(',', (request('ping')) x 100) . ']';

for my $body ((execute(large_script()), $batch) x 3) {
    my $client = Test::MCE::Client->post($body);

    Test::MCE::Client->get('/')->body for 1 .. 3;
    $client->hang_up;
}

is(Test::MCE::Client->post(execute('import os'))->result->{error_type},
   'security', 'the guard goes on');

=== HTTP/2: a reset cancels one stream, and no other
--- location: mce_stream_after 100ms;
--- server eval: 'listen unix:' . ::folder() . '/h2.sock http2;'
--- suppress_stderr
--- scenario
my $helper = listen_as_helper();
my $client = Test::MCE::Client2->new;
my (@streams, @calls);

for (0 .. 3) {
    push @streams, $client->post(execute("x = $_"));
    push @calls, $helper->next_call->accepted;
}

$client->cancel($streams[0]);
ok($calls[0]->is_closed, 'reset at once');

$client->body($streams[1], qr/keep-alive/);
$client->cancel($streams[1]);
ok($calls[1]->is_closed, 'reset in a stream');

$client->cancel($client->post(execute("x=[1,2]\n" x 3000)));

$calls[2]->succeed('kept');
like($client->body($streams[2]), qr/"data":"kept"/, 'the others go on');

$client->hang_up;
ok($calls[3]->is_closed, 'until the connection goes');

=== a client that does not read its reply is dropped
--- location: send_timeout 100ms;
--- scenario
my $helper = listen_as_helper();
my $client = Test::MCE::Client->post(execute('x = 1'));

$helper->next_call->accepted->succeed('x' x 8_000_000);
ok(wait_for(sub { error_log() =~ /client timed out/ }), 'by send_timeout');

=== a call outlives a reload, and then its old worker goes
--- location: mce_stream_after 20ms; mce_stream_keepalive 20ms;
--- scenario
my $helper = listen_as_helper();
my $client = Test::MCE::Client->post(execute('x = 1'));
my $call = $helper->next_call->accepted;
my ($old) = worker_pids();

signal_nginx('HUP');
wait_for(sub { error_log() =~ /gracefully shutting down/ });

is(Test::MCE::Client->post(request('ping'))->status, 200, 'the new one serves');
is($client->chunk, ": keep-alive\n\n") for 1 .. 10;

$call->succeed('old');
is($client->result->{data}, 'old', 'the old one answers');
ok(wait_for(sub { !grep { $_ == $old } worker_pids() }), 'and exits');

=== so does a script that is still with the guard, and a batch
--- scenario
my @clients = map { Test::MCE::Client->post(execute(large_script())) } 1 .. 3;
my $batch = Test::MCE::Client->post(
    '[' . join(',', (request('ping')) x 100) . ']');

Test::MCE::Client->get('/')->body;
signal_nginx('HUP');

is($_->result->{error_type}, 'unavailable') for @clients;
is(scalar @{ $batch->reply }, 100);

=== worker_shutdown_timeout ends a call that would hold the old worker
--- main_config: worker_shutdown_timeout 50ms;
--- scenario
my $helper = listen_as_helper();
my $client = Test::MCE::Client->post(execute('x = 1'));
my $call = $helper->next_call->accepted;

signal_nginx('HUP');
ok($call->is_closed, 'cancelled');

=== a rejected configuration changes nothing
--- scenario
my $path = server_root() . '/conf/nginx.conf';

Test::MCE::Client->get('/')->body;
write_file($path, read_file($path) =~ s/mce;/mce; mce_thread_pool none;/r);
signal_nginx('HUP');

ok(wait_for(sub { error_log() =~ /unknown thread pool/ }), 'rejected');
--- error_log
[emerg]
--- response_body_like: "result":\{\}
