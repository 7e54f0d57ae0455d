package Test::MCE::Client;

# An HTTP/1.1 client that can stop at any point.

use strict;
use warnings;

use parent 'Test::MCE::Peer';

use IO::Socket::INET;
use Test::MCE;

sub new {
    my ($class) = @_;

    return $class->adopt(
        IO::Socket::INET->new("127.0.0.1:$ENV{TEST_NGINX_SERVER_PORT}"));
}

# The bytes of a POST.  An undefined header is left out.
sub format_post {
    my ($class, $body, %own) = @_;

    my %headers = (
        Host => 'localhost',
        Authorization => 'Bearer ' . key(),
        'Content-Type' => 'application/json',
        'Content-Length' => length $body,
        Accept => 'application/json, text/event-stream',
        %own,
    );
    my $path = delete $headers{path} // '/mcp';

    return join '', "POST $path HTTP/1.1\r\n",
        map({ defined $headers{$_} ? "$_: $headers{$_}\r\n" : () }
            sort keys %headers),
        "\r\n", $body;
}

# These two also work on the class, with a new connection.
sub post {
    my ($self, @request) = @_;

    return (ref $self ? $self : $self->new)->put($self->format_post(@request));
}

sub get {
    my ($self, $path) = @_;

    return (ref $self ? $self : $self->new)
        ->put("GET $path HTTP/1.1\r\nHost: localhost\r\n\r\n");
}

# The status line and headers of the next response.
sub head { $_[0]{head} //= $_[0]->take_through("\r\n\r\n") }

sub status { (split ' ', $_[0]->head)[1] }

# The next chunk of an event stream; empty at its end.
sub chunk {
    my ($self) = @_;

    $self->head;

    my $length = hex($self->take_through("\r\n") =~ s/\r\n//r);

    return substr $self->take($length + 2), 0, $length;
}

# The rest of the response.
sub body {
    my ($self) = @_;
    my $body = '';

    if ($self->head =~ /^Content-Length: (\d+)/m) {
        $body = $self->take($1);

    } else {
        while (length(my $chunk = $self->chunk)) {
            $body .= $chunk;
        }
    }

    delete $self->{head};

    return $body;
}

# The JSON-RPC response, which in a stream is the last event.
sub reply { from_json($_[0]->body =~ s/.*^data: //msr) }

sub result { $_[0]->reply->{result}{structuredContent} }

1;
