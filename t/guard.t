# The guard as a guest: it holds up neither the worker nor another caller.

use Test::MCE;
use Test::MCE::Client;
use Test::MCE::Helper;
use Test::Nginx::Socket 'no_plan';

run_mce_tests();

__DATA__

=== a flood from one caller
--- main_config: thread_pool mce threads=2;
--- location: mce_thread_pool mce; client_body_buffer_size 128k;
--- scenario
my $request = Test::MCE::Client->format_post(execute(large_script()),
                                             Accept => 'application/json');
my $last = chop $request;
my @flood = map { Test::MCE::Client->new->put($request) } 1 .. 60;

$_->put($last) for @flood;

is(Test::MCE::Client->get('/')->status, 200, 'a static file is served');

my $other = Test::MCE::Client->post(execute('import os'),
                                    Authorization => 'Bearer ' . reader_key());

is($other->result->{error_type}, 'security', 'another caller is guarded');
ok(scalar(grep { !$_->has_input } @flood), 'while the flood still waits');

wait_for(sub { 30 < grep { $_->has_input } @flood });

my @busy = grep { $_->has_input && $_->result->{error_type} eq 'busy' } @flood;

cmp_ok(scalar @busy, '>', 10, 'what exceeds its share is turned away');

sub niceness { (split ' ', read_file("$_[0]/stat") =~ s/.*\)//sr)[16] }

my ($worker) = worker_pids();
my $usual = niceness("/proc/$worker");

sub humble {
    grep { (niceness($_) // $usual) > $usual } glob "/proc/$worker/task/*";
}

my $large = Test::MCE::Client->post(execute(large_script()),
                                    Authorization => 'Bearer ' . reader_key());

ok($usual == 19 || wait_for(\&humble), 'large scripts yield the processor');

$_->hang_up for @flood, $large;
ok(wait_for(sub { !humble() }), "and the pool's own threads stay as they were");

=== a check that is late does not run its script
--- location: mce_guard_timeout 1ms;
--- scenario
my $helper = listen_as_helper();
my $result = Test::MCE::Client->post(execute(large_script()))->result;

is($result->{error_type}, 'busy');
like($result->{error}, qr/mce_guard_timeout/);
ok(!$helper->has_input, 'the helper heard nothing');

=== nor does one for which the pool has no room
--- main_config: thread_pool tiny threads=1 max_queue=0;
--- location: mce_thread_pool tiny; client_body_buffer_size 128k;
--- scenario
my @clients = map {
    my $request = Test::MCE::Client->format_post(execute(large_script()),
                                                 Authorization => "Bearer $_");

    Test::MCE::Client->new->put(substr $request, 0, -1);
} key(), reader_key();

Test::MCE::Client->get('/')->body;

kill 'STOP', worker_pids();
$_->put('}') for @clients;
kill 'CONT', worker_pids();

like(join(' ', map { $_->result->{error} } @clients), qr/thread pool is full/);
