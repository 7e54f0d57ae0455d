# A worker follows the published view, with no reload and no helper.

use Test::MCE;
use Test::MCE::Client;
use Test::MCE::Helper;
use Test::Nginx::Socket 'no_plan';

run_mce_tests();

__DATA__

=== a new key works at once, and a revoked one stops
--- scenario
my $client = Test::MCE::Client->new;

sub status_with {
    my $status = $client->post(request('ping'), Authorization => "Bearer $_[0]")
        ->status;

    $client->body;

    return $status;
}

is(status_with(key()), 200);

my $key = mce('key add newcomer');

is(status_with($key), 200, 'on its first use');

mce('key revoke newcomer');
ok(wait_for(sub { status_with($key) == 401 }), 'revoked');

=== so does a new server, in discovery and in the guard
--- scenario
my $client = Test::MCE::Client->new;
my $path = folder() . '/swaggers.yaml';

sub add_server {
    write_file($path, read_file($path) . "  - {name: $_[0], swagger_url: "
                      . "shop.yaml, base_url: 'http://shop.invalid'}\n");
    $client->post(request('ping'))->body;
    mce('compile');
}

add_server('depot');
like($client->post(call('list_servers', { server => 'depot' }))->body,
     qr/depot\.list_items/);

my $helper = listen_as_helper();

add_server('store');
$client->post(execute('from store.functions import list_items'));
is($helper->next_call->{head}{type}, 'execute');

=== a view that cannot be read admits nobody, until it can
--- server: location /health { mce_health; }
--- scenario
my $current = folder() . '/view/current';

sub status { Test::MCE::Client->post(request('ping'))->status }

is(status(), 200);

rename $current, "$current.good";
write_file($current, 'damaged');
ok(wait_for(sub { status() == 503 }), 'the old generation is not trusted');

my $helper = listen_as_helper();
my $probe = Test::MCE::Client->get('/health');

$helper->next_call->put(frame({ type => 'health', healthy => \1 }));
is($probe->status, 503, 'which the health check shows');

rename "$current.good", $current;
ok(wait_for(sub { status() == 200 }), 'service returns');
