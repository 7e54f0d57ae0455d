package Test::MCE::Peer;

# One end of a connection to nginx.  Whatever waits here dies at a deadline.

use strict;
use warnings;

use IO::Select;

sub adopt {
    my ($class, $socket) = @_;

    die "no connection: $!" if !$socket;

    return bless { socket => $socket, input => '' }, $class;
}

sub put {
    my ($self, $bytes) = @_;

    $self->{socket}->print($bytes) or die "write: $!";

    return $self;
}

sub has_input {
    my ($self) = @_;

    return scalar IO::Select->new($self->{socket})->can_read(0);
}

# Reads some more; false at the end.
sub fill {
    my ($self) = @_;

    IO::Select->new($self->{socket})->can_read($ENV{TEST_NGINX_TIMEOUT})
        or die "nginx sent nothing after: $self->{input}";

    return sysread $self->{socket}, $self->{input}, 65536,
        length $self->{input};
}

sub take {
    my ($self, $length) = @_;

    while (length $self->{input} < $length) {
        $self->fill or die "nginx closed the connection after: $self->{input}";
    }

    return substr $self->{input}, 0, $length, '';
}

sub take_through {
    my ($self, $end) = @_;

    while (index($self->{input}, $end) < 0) {
        $self->fill or die "nginx closed the connection after: $self->{input}";
    }

    return $self->take(index($self->{input}, $end) + length $end);
}

# Waits for nginx to close the connection; true unless it first sent more.
sub is_closed {
    my ($self) = @_;

    1 while $self->fill;

    return $self->{input} eq '';
}

sub hang_up { close $_[0]{socket} }

1;
