package Test::MCE::Helper;

# The helper's part, for a scenario to play frame by frame.  It listens for as
# long as the object from listen_as_helper() lives.

use strict;
use warnings;

use parent 'Test::MCE::Peer';

use Exporter 'import';
use IO::Socket::UNIX;
use Test::MCE;

our @EXPORT = qw(listen_as_helper frame);

sub listen_as_helper {
    my ($backlog) = @_;
    my $path = folder() . '/run/worker.sock';

    unlink $path;

    my $self = __PACKAGE__->adopt(
        IO::Socket::UNIX->new(Local => $path, Listen => $backlog // 128));

    chmod 0666, $path;
    $self->{socket}->timeout($ENV{TEST_NGINX_TIMEOUT});

    return $self;
}

sub frame {
    my ($head, $blob) = @_;

    $head = to_json($head);
    $blob //= '';

    return pack('NN', length $head, length $blob) . $head . $blob;
}

# The next connection, with its first frame read.
sub next_call {
    my ($self) = @_;

    return __PACKAGE__->adopt(scalar $self->{socket}->accept)->read_frame;
}

# Sets {head} and {blob}.
sub read_frame {
    my ($self) = @_;
    my ($head_length, $blob_length) = unpack 'NN', $self->take(8);

    $self->{head} = from_json($self->take($head_length));
    $self->{blob} = $self->take($blob_length);

    return $self;
}

sub accepted {
    $_[0]->put(frame({ type => 'accepted', execution_id => 'e1' }));
}

sub succeed {
    my ($self, $data) = @_;

    return $self->put(frame(
        { type => 'result', execution_id => 'e1', verdict => 'success' },
        to_json({ success => \1, data => $data })));
}

1;
