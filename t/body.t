# Request bodies, in every form that nginx hands over.

use Test::MCE;
use Test::MCE::Client;
use Test::MCE::Helper;
use Test::Nginx::Socket 'no_plan';

run_mce_tests();

__DATA__

=== none
--- request: POST /mcp
--- error_code: 400
--- response_body_like: -32700

=== in chunks of one byte
--- scenario
my $chunks = join '', map { "1\r\n$_\r\n" } split //, request('ping');
my $client = Test::MCE::Client->post("${chunks}0\r\n\r\n",
    'Content-Length' => undef, 'Transfer-Encoding' => 'chunked');

is_deeply($client->reply->{result}, {}, 'read whole');

=== in memory, in two buffers, and in a file
--- location: client_body_buffer_size 8k;
--- scenario
my $helper = listen_as_helper();
my $client = Test::MCE::Client->new;

for my $lines (1, 300, 3000) {
    my $code = join '', map { "x$_ = 'line'\n" } 1 .. $lines;

    $client->post(execute($code));

    my $call = $helper->next_call;

    ok($call->{blob} eq $code, "$lines lines arrive as they were sent");
    $call->accepted->succeed($lines);
    is($client->result->{data}, $lines);
}

like(error_log(), qr/buffered to a temporary file/, 'one was on disk');

=== only ever in a file
--- location: client_body_in_file_only clean;
--- response_body_like: "result":\{\}

=== code far over the limit gets a result, and only its start is audited
--- scenario
my $helper = listen_as_helper();
my $client = Test::MCE::Client->post(execute('#' x 3_000_000));
my $call = $helper->next_call;

is($call->{head}{type}, 'refused');
is(length $call->{blob}, 65536);
$call->hang_up;

my $result = $client->result;

is($result->{error_type}, 'security');
like($result->{error}, qr/MCE_MAX_CODE_SIZE_BYTES/);

=== over the module's own ceiling
--- location: client_max_body_size 0;
--- scenario
my $size = 16 * 1024 * 1024 + 1;

is(Test::MCE::Client->post('', 'Content-Length' => $size)->status, 413,
   'refused unread');

is(Test::MCE::Client->post(sprintf("%x\r\n%s\r\n0\r\n\r\n", $size, ' ' x $size),
       'Content-Length' => undef, 'Transfer-Encoding' => 'chunked')->status,
   413, 'and when its size is not told');

=== a refused body is discarded, and the connection goes on
--- scenario
my $client = Test::MCE::Client->post(' ' x 100_000, Authorization => undef);

is($client->status, 401);
$client->body;
is($client->post(request('ping'))->status, 200);

=== the client leaves in the middle of it
--- scenario
Test::MCE::Client->post('{"jsonrpc"', 'Content-Length' => 100)->hang_up;

ok(wait_for(sub { error_log() =~ /client prematurely closed/ }), 'noticed');
