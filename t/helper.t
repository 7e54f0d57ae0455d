# The worker and the helper: the frames, and each way in which they can fail.

use Test::MCE;
use Test::MCE::Client;
use Test::MCE::Helper;
use Test::Nginx::Socket 'no_plan';

run_mce_tests();

__DATA__

=== what the helper is told
--- scenario
my $trace = '00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01';
my $helper = listen_as_helper();
my $client = Test::MCE::Client->post(execute('x = 1'), traceparent => $trace);
my $call = $helper->next_call;

is_deeply($call->{head}, { type => 'execute', version => 2, key => key(),
                           description => 'd', traceparent => $trace,
                           endpoint => 'http://localhost/mcp',
                           timeout_seconds => 0, background => JSON::PP::false,
                           dry_run => JSON::PP::false });
is($call->{blob}, 'x = 1');

$call->accepted->succeed('ok');
is($client->result->{data}, 'ok');
ok($call->is_closed, 'one connection is one call');

$client->post(call('list_items', { q => 1 }), traceparent => 'nonsense');
is_deeply($helper->next_call->{head},
          { type => 'call', version => 2, key => key(), server => 'shop',
            function => 'list_items', args => { q => 1 } });

=== a cached script is guarded again
--- scenario
my $helper = listen_as_helper();
my $client = Test::MCE::Client->new;

for (['result = n', 'execute'], ['import os', 'refused']) {
    my ($code, $next) = @$_;

    $client->post(call('run_cached_code', { cache_id => 'c1' }));

    my $call = $helper->next_call;

    is($call->{head}{type}, 'fetch');
    $call->put(frame({ type => 'source', description => 'old' }, $code));
    $call->read_frame;
    is("$call->{head}{type}: $call->{blob}", "$next: $code");
    $call->succeed(1);

    is($client->result->{error_type}, $next eq 'refused' ? 'security' : undef);
}

=== no helper
--- scenario
my $client = Test::MCE::Client->new;
my $result = $client->post(execute('x = 1'))->result;

is($result->{error_type}, 'unavailable');
like($result->{error}, qr/should start it/, 'with a hint');
unlike($result->{error}, qr/may have written/, 'nothing can have run');

is($client->post(execute('import os'))->result->{error_type}, 'security');
is($client->post(execute('def ('))->result->{error_type}, 'syntax');
--- rpc eval: ::call('search_functions', { query => 'make an item' })
--- response_body_like: shop\.create_item

=== frames that come a byte at a time, and large ones
--- location: mce_connect_timeout 60s;
--- scenario
my $helper = listen_as_helper();
my $large = 'x' x 500_000;
my $client = Test::MCE::Client->post(call('list_items', { q => $large }));

# While its write is stuck, the worker serves others.
wait_for(sub { $helper->has_input });
is(Test::MCE::Client->get('/')->status, 200);

my $call = $helper->next_call;

ok($call->{head}{args}{q} eq $large, 'the request is whole');

for (split //, frame({ type => 'accepted', execution_id => 'e1' })) {
    $call->put($_);
    Test::MCE::Client->get('/')->body;
}

$call->succeed($large);
ok($client->result->{data} eq $large, 'and so is the result');

=== a helper that misbehaves
--- scenario
my $helper = listen_as_helper();
my $client = Test::MCE::Client->new;
my $result = { type => 'result', verdict => 'success' };
my $accepted = frame({ type => 'accepted', execution_id => 'e1' });

for (
    ['dies', 'unavailable', qr/closed.*resume="e1"/, $accepted, 'close'],
    ['dies in a frame', 'unavailable', qr/closed/, "\0\0\0\x20\0\0", 'close'],
    ['sends too much', 'internal', qr/over the limit/, "\xff" x 8],
    ['sends no JSON', 'internal', qr/not JSON/, pack('NN', 1, 0) . '{'],
    ['sends half a result', 'internal', qr/not a JSON/, frame($result, '{"a"')],
    ['repeats itself', 'internal', qr/out of turn/, $accepted x 2],
    ['offers a script', 'internal', qr/out of turn/, frame({ type => 'source' })],
) {
    my ($name, $type, $error, $bytes, $close) = @$_;

    $client->post(execute('x = 1'));

    my $call = $helper->next_call->put($bytes);

    $call->hang_up if $close;

    my $got = $client->result;

    is($got->{error_type}, $type, "it $name");
    like($got->{error}, $error);
    like($got->{error}, qr/may have written already/);
}

=== a helper that says nothing
--- location: mce_connect_timeout 100ms;
--- scenario
my $helper = listen_as_helper();
my $result = Test::MCE::Client->post(execute('x = 1'))->result;

is($result->{error_type}, 'unavailable');
like($result->{error}, qr/no answer in 0.1 s.*Check before repeating/);

=== a helper that accepts a script and then hangs
--- location: mce_helper_timeout 50ms;
--- scenario
write_file(folder() . '/.env',
           "MCE_EXECUTION_TIMEOUT_SECONDS=1\nMCE_APPROVAL_WAIT_SECONDS=1\n");
mce('compile');

my $helper = listen_as_helper();
my $client = Test::MCE::Client->post(execute('x = 1'));
my $call = $helper->next_call->accepted;

like($client->result->{error}, qr/no answer in 2.[01] s/);
ok($call->is_closed, 'which cancels it');

unlink folder() . '/.env';
mce('compile');

=== a full backlog at the helper's socket
--- scenario
my $helper = listen_as_helper(1);
my @waiting = map { Test::MCE::Client->post(call('list_items', {})) } 1 .. 4;

ok(wait_for(sub { 2 == grep { $_->has_input } @waiting }), 'two are answered');
is($_->result->{error_type}, 'busy') for grep { $_->has_input } @waiting;

=== a long call turns into a stream
--- location: mce_stream_after 20ms; mce_stream_keepalive 20ms;
--- scenario
my $helper = listen_as_helper();
my $client = Test::MCE::Client->post(execute('x = 1'));
my $call = $helper->next_call->accepted;

like($client->head, qr{^Content-Type: text/event-stream\r$}m);
is($client->chunk, ": keep-alive\n\n") for 1 .. 2;

$call->put(frame({ type => 'result', verdict => 'success' }, "{\n\"a\": 1}"));
is_deeply($client->result, { a => 1 }, 'the event is one line');

$client->post(execute('x = 1', _meta => { progressToken => 'p' }));
$call = $helper->next_call->accepted;
$call->put(frame({ type => 'progress', message => 'waits for approval' }));

my ($params, $count);

do {
    $params = from_json($client->chunk =~ s/.*data: //sr)->{params};
    is("$params->{progressToken} $params->{progress}", 'p ' . ++$count);
} until $params->{message} eq 'waits for approval';

$call->hang_up;
is($client->result->{error_type}, 'unavailable', 'it ends with a response');

=== but not for a client that does not ask for one
--- location: mce_stream_after 1ms; mce_connect_timeout 100ms;
--- scenario
my $helper = listen_as_helper();
my $client = Test::MCE::Client->post(execute('x = 1'), Accept => '*/*');

like($client->head, qr{^Content-Type: application/json\r$}m);

=== a batch runs its calls in turn
--- location: mce_stream_after 20ms;
--- scenario
my $helper = listen_as_helper();
my $client = Test::MCE::Client->post(
    '[' . join(',', execute('x = 1'), request('ping'), execute('x = 2')) . ']');

$client->head;
$helper->next_call->accepted->succeed($_) for 'first', 'second';

like($client->body, qr/^data: .*first.*\n\n.*\n.*"result":\{\}.*\n\n.*\n.*second/m);
