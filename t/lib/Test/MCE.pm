package Test::MCE;

# Test::Nginx::Socket, set up for the module.  Load this first, and call
# run_mce_tests().  Every block gets "location /mcp { mce; }" on a compiled
# folder, and may have these sections besides the usual ones:
#
#   location   more directives for that location
#   server     more for the server
#   rpc        the body to POST there; by default a ping
#   headers    more request headers; they replace those of the same name, and
#              one without a value only removes
#   scenario   Perl that runs before the block's request, playing the client,
#              the helper or the operator
#
# Whenever nginx is to restart it must first quit gracefully, and leave no
# alert, no sanitizer's report and no key in its log.

use strict;
use warnings;

use Exporter 'import';
use File::Temp 'tempdir';
use JSON::PP ();
use Time::HiRes qw(sleep time);

our @EXPORT = qw(
    run_mce_tests mce folder key reader_key write_file read_file to_json
    from_json request call execute modern large_script wait_for error_log
    access_log master_pid worker_pids signal_nginx
);

my ($root, $key, $reader_key, $running);

BEGIN {
    # Workers may run as nobody.
    umask 022;
    $root = tempdir('mce-XXXXXX', TMPDIR => 1, CLEANUP => 1);
    chmod 0755, $root;
    $ENV{MCE_WORKER_USERS} = 'nobody';

    $ENV{TEST_NGINX_SERVROOT} = "$root/nginx";
    $ENV{TEST_NGINX_DIR} = "$root/mce";
    $ENV{TEST_NGINX_LOG_LEVEL} = 'info';
    $ENV{TEST_NGINX_TIMEOUT} //= 20;
    $ENV{TEST_NGINX_MASTER_PROCESS} = 'on';
    $ENV{TEST_NGINX_FORCE_RESTART_ON_TEST} = 0;
    $ENV{TEST_NGINX_NO_SHUFFLE} = 1;
}

use Test::Nginx::Util ();

my $json = JSON::PP->new->canonical->allow_nonref->ascii;

sub to_json { $json->encode($_[0]) }
sub from_json { JSON::PP->new->utf8->decode($_[0]) }

sub folder { $ENV{TEST_NGINX_DIR} }
sub key { $key }
sub reader_key { $reader_key }

sub write_file {
    my ($path, $text) = @_;

    open my $file, '>', $path or die "$path: $!";
    print $file $text;
    close $file or die "$path: $!";
}

sub read_file {
    open my $file, '<', $_[0] or return '';

    return join '', <$file>;
}

sub error_log { read_file("$root/nginx/logs/error.log") }
sub access_log { read_file("$root/nginx/logs/mce.log") }
sub master_pid { (split ' ', read_file("$root/nginx/logs/nginx.pid"))[0] }
sub signal_nginx { kill $_[0], master_pid() }

sub worker_pids {
    my $pid = master_pid();

    return split ' ', read_file("/proc/$pid/task/$pid/children");
}

sub wait_for {
    my ($condition) = @_;
    my $deadline = time + $ENV{TEST_NGINX_TIMEOUT};

    until ($condition->()) {
        return 0 if time > $deadline;
        sleep 0.005;
    }

    return 1;
}

# Runs the mce program on the folder, and gives its output.
sub mce {
    my $output = `build/mce @_ --dir ${\ folder()} 2> $root/stderr`;

    die "mce @_: " . read_file("$root/stderr") if $?;
    chomp $output;

    return $output;
}

sub request {
    my ($method, $params, $id) = @_;

    return to_json({
        jsonrpc => '2.0',
        id => $id // 1,
        method => $method,
        params => $params // {},
    });
}

sub call {
    my ($name, $arguments, %more) = @_;

    return request('tools/call',
                   { name => $name, arguments => $arguments, %more });
}

sub execute {
    my ($code, %more) = @_;

    return call('execute_code', { code => $code, description => 'd' }, %more);
}

sub modern {
    my ($method, $params) = @_;

    return request($method, {
        %{ $params // {} },
        _meta => {
            'io.modelcontextprotocol/protocolVersion' => '2026-07-28',
            'io.modelcontextprotocol/clientCapabilities' => {},
        },
    });
}

# Just under the size limit; the guard needs tens of milliseconds for it.
sub large_script { "x=[1,2]\n" x 8000 }

sub make_folder {
    mkdir $_ or die "$_: $!" for folder(), folder() . '/run';

    write_file(folder() . '/shop.yaml', <<'END');
openapi: 3.0.3
info: {title: Shop, version: "1"}
paths:
  /items:
    get: {operationId: listItems, summary: List items}
    post: {operationId: createItem, summary: Create an item}
END

    write_file(folder() . '/swaggers.yaml', <<'END');
servers:
  - name: shop
    swagger_url: shop.yaml
    base_url: http://shop.invalid
    top_level_functions: [listItems]
END

    $key = mce('key add tester');
    $reader_key = mce('key add reader --read-only');
    mce('compile');
}

sub stop_nginx {
    my $pid = master_pid();

    return if !defined $running;

    if ($pid) {
        kill 'QUIT', $pid;
        Test::More::ok(wait_for(sub { !master_pid() }),
                       "$running - nginx quits");
    }

    my $trouble = qr/\[(?:alert|crit)\]|Sanitizer|runtime error|\Q$key\E/;
    my $log = error_log();

    Test::More::ok($log !~ $trouble, "$running - a clean log")
        or Test::More::diag($log);

    undef $running;
}

sub headers_of {
    my ($block) = @_;
    my @own = split /\n/, $block->headers // '';
    my %replaced = map { lc((split /:/)[0]) => 1 } @own;

    my @usual = grep { !$replaced{ lc((split /:/)[0]) } }
        "Authorization: Bearer $key",
        'Content-Type: application/json',
        'Accept: application/json, text/event-stream';

    return join '', map { "$_\n" } @usual, grep { !/:\s*$/ } @own;
}

sub config_of {
    my ($block) = @_;

    # Test::Nginx restarts nginx only when this text changes.
    my $alone = grep { defined $block->$_ }
        qw(scenario main_config http_config must_die);

    return join "\n",
        $alone ? '# ' . $block->name : '',
        'mce_dir ' . folder() . ';',
        'location /mcp { mce; ' . ($block->location // '') . ' }',
        $block->server // '';
}

sub prepare_block {
    my ($block) = @_;
    my $config = config_of($block);

    our $last_config;

    stop_nginx() if $config ne ($last_config // '');
    $last_config = $config;
    $running = $block->name;

    $block->set_value(config => $config);
    $block->set_value(more_headers => headers_of($block));

    if (!defined $block->request && !defined $block->raw_request) {
        $block->set_value(
            request => "POST /mcp\n" . ($block->rpc // request('ping')));
    }

    if (defined $block->scenario) {
        $block->set_value(init => 'package main; ' . $block->scenario);
    }
}

sub run_mce_tests {
    local $SIG{PIPE} = 'IGNORE';

    make_folder();

    Test::Nginx::Util::no_long_string();
    Test::Nginx::Util::worker_connections(256);
    Test::Nginx::Util::add_block_preprocessor(\&prepare_block);
    Test::Nginx::Util::run_tests();

    stop_nginx();
}

1;
