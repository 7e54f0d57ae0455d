package Test::MCE::Client2;

# Enough of HTTP/2 to post, to read a body and to reset a stream.  It connects
# to "listen unix:$TEST_NGINX_DIR/h2.sock http2".

use strict;
use warnings;

use parent 'Test::MCE::Peer';

use IO::Socket::UNIX;
use Test::MCE;

use constant {
    DATA_FRAME => 0,
    HEADERS_FRAME => 1,
    RESET_FRAME => 3,
    SETTINGS_FRAME => 4,

    END_STREAM => 1,
    END_HEADERS => 4,

    CANCEL => 8,
    MAX_FRAME => 16384,
};

sub new {
    my ($class) = @_;

    return $class->adopt(IO::Socket::UNIX->new(folder() . '/h2.sock'))
        ->put("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        ->put_frame(SETTINGS_FRAME, 0, 0, '');
}

sub put_frame {
    my ($self, $type, $flags, $stream, $payload) = @_;

    return $self->put(
        pack('NCN', length($payload) << 8 | $type, $flags, $stream) . $payload);
}

# Returns the stream's number.
sub post {
    my ($self, $body) = @_;
    my $stream = $self->{stream} = ($self->{stream} // -1) + 2;

    # Literal fields, each shorter than 127 bytes.
    my $fields = pack '(x C/a C/a)*',
        ':method' => 'POST',
        ':scheme' => 'http',
        ':path' => '/mcp',
        ':authority' => 'localhost',
        authorization => 'Bearer ' . key(),
        'content-type' => 'application/json',
        accept => 'application/json, text/event-stream';

    $self->put_frame(HEADERS_FRAME, END_HEADERS, $stream, $fields);
    $self->put_frame(DATA_FRAME, 0, $stream, $_)
        for unpack '(a' . MAX_FRAME . ')*', $body;
    $self->put_frame(DATA_FRAME, END_STREAM, $stream, '');

    return $stream;
}

sub cancel {
    my ($self, $stream) = @_;

    $self->put_frame(RESET_FRAME, 0, $stream, pack 'N', CANCEL);
}

# Reads until the stream has ended, or until its body matches the pattern.
sub body {
    my ($self, $stream, $pattern) = @_;

    $self->{bodies}{$stream} //= '';

    until ($self->{ended}{$stream}
           || $pattern && $self->{bodies}{$stream} =~ $pattern)
    {
        my ($length_and_type, $flags, $id) = unpack 'NCN', $self->take(9);
        my $payload = $self->take($length_and_type >> 8);

        if (($length_and_type & 0xff) == DATA_FRAME) {
            $self->{bodies}{$id} .= $payload;
            $self->{ended}{$id} = $flags & END_STREAM;
        }
    }

    return $self->{bodies}{$stream};
}

1;
