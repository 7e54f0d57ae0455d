/* A non-blocking connection to the helper, which carries frames. */

#include "http/ngx_http_mce_module.h"


#define NGX_HTTP_MCE_MAX_FRAME (64 * 1024 * 1024)
#define NGX_HTTP_MCE_READ_SIZE 4096


static void      ngx_http_mce_helper_explain(mce_err_t *err);
static void      ngx_http_mce_helper_write_handler(ngx_event_t *wev);
static void      ngx_http_mce_helper_read_handler(ngx_event_t *rev);
static ngx_int_t ngx_http_mce_helper_read(ngx_http_mce_helper_t *h,
                                          mce_err_t             *err);
static ngx_int_t ngx_http_mce_helper_receive(ngx_http_mce_helper_t *h,
                                             size_t frame_size, mce_err_t *err);


ngx_int_t
ngx_http_mce_helper_connect(ngx_http_mce_helper_t *h, mce_err_t *err)
{
    ngx_log_t               *log;
    ngx_socket_t             s;
    ngx_connection_t        *c;
    ngx_http_mce_loc_conf_t *mlcf;

    mlcf = ngx_http_get_module_loc_conf(h->request, ngx_http_mce_module);
    log = h->request->connection->log;

    /* Not ngx_event_connect_peer(): the path may outgrow a sockaddr_un. */

    s = mce_unix_connect(mlcf->folder->paths.worker_socket, err);

    if (s == -1) {
        ngx_log_error(NGX_LOG_INFO, log, 0, "mce: %s", err->message);
        ngx_http_mce_helper_explain(err);
        return NGX_ERROR;
    }

    c = NULL;

    if (ngx_cycle->free_connection_n || ngx_cycle->reusable_connections_n) {
        c = ngx_get_connection(s, log);
    }

    if (c == NULL) {
        mce_fd_close(&s);
        mce_err_set(err, MCE_E_BUSY,
                    "nginx has run out of \"worker_connections\", and nothing "
                    "ran; try again shortly");
        return NGX_ERROR;
    }

    c->data = h;
    c->type = SOCK_STREAM;
    c->recv = ngx_recv;
    c->send = ngx_send;
    c->log_error = NGX_ERROR_INFO;
    c->number = ngx_atomic_fetch_add(ngx_connection_counter, 1);

    c->read->handler = ngx_http_mce_helper_read_handler;
    c->read->log = log;
    c->write->handler = ngx_http_mce_helper_write_handler;
    c->write->log = log;
    c->write->ready = 1;

    h->connection = c;
    h->out = MCE_BUF_SECRET(NGX_HTTP_MCE_MAX_FRAME);
    h->in = MCE_BUF(NGX_HTTP_MCE_MAX_FRAME + NGX_HTTP_MCE_READ_SIZE);
    h->sent = 0;

    if (ngx_handle_read_event(c->read, 0) != NGX_OK) {
        ngx_http_mce_helper_close(h);
        mce_err_set(err, MCE_E_INTERNAL, "nginx cannot watch a socket");
        return NGX_ERROR;
    }

    return NGX_OK;
}


/* Replaces the failure of a connect() with a hint, and without the path. */
static void
ngx_http_mce_helper_explain(mce_err_t *err)
{
    int saved_errno = err->saved_errno;

    switch (saved_errno) {

    case NGX_EAGAIN:
    case NGX_EMFILE:
    case NGX_ENFILE:
        mce_err_set(err, MCE_E_BUSY,
                    "too many calls are under way, and this one did not run; "
                    "try again shortly");
        break;

    case NGX_EACCES:
        mce_err_set(err, MCE_E_UNAVAILABLE,
                    "nginx's workers may not open mce-helper's socket; \"mce "
                    "doctor\" tells the operator what to change");
        break;

    default:
        mce_err_set(err, MCE_E_UNAVAILABLE,
                    "mce-helper is not running; the operator should start it "
                    "(\"systemctl start mce-helper\", or \"mce up\") and check "
                    "with \"mce doctor\"");
    }

    err->saved_errno = saved_errno;
}


/*
 * A failure to write is left for the reader to report, as the helper may have
 * said why before it closed.  At worst the read times out.
 */
void
ngx_http_mce_helper_send(ngx_http_mce_helper_t *h)
{
    ssize_t           n;
    ngx_connection_t *c;

    c = h->connection;

    while (h->sent < h->out.len && !c->write->error) {
        n = c->send(c, (u_char *) h->out.data + h->sent, h->out.len - h->sent);

        if (n <= 0) {
            (void) ngx_handle_write_event(c->write, 0);
            return;
        }

        h->sent += n;
    }
}


void
ngx_http_mce_helper_expect(ngx_http_mce_helper_t *h, ngx_msec_t timeout)
{
    h->timeout = timeout;

    ngx_add_timer(h->connection->read, timeout);
}


void
ngx_http_mce_helper_close(ngx_http_mce_helper_t *h)
{
    if (h->connection) {
        ngx_close_connection(h->connection);
        h->connection = NULL;
    }

    mce_buf_free(&h->out);
    mce_buf_free(&h->in);
}


static void
ngx_http_mce_helper_write_handler(ngx_event_t *wev)
{
    ngx_connection_t *c = wev->data;

    ngx_http_mce_helper_send(c->data);
}


static void
ngx_http_mce_helper_read_handler(ngx_event_t *rev)
{
    mce_err_t              err;
    ngx_connection_t      *c, *client;
    ngx_http_mce_helper_t *h;

    c = rev->data;
    h = c->data;
    client = h->request->connection;

    ngx_http_set_log_request(client->log, h->request);

    if (rev->timedout) {
        mce_err_set(&err, MCE_E_UNAVAILABLE,
                    "mce-helper gave no answer in %.1f s; the operator should "
                    "check it with \"mce doctor\"",
                    (double) h->timeout / 1000);
        h->error_handler(h->request, &err);

    } else if (ngx_http_mce_helper_read(h, &err) == NGX_ERROR) {
        h->error_handler(h->request, &err);
    }

    ngx_http_run_posted_requests(client);
}


static ngx_int_t
ngx_http_mce_helper_read(ngx_http_mce_helper_t *h, mce_err_t *err)
{
    ngx_int_t   rc;
    mce_frame_t frame;

    for (;;) {
        switch (mce_frame_parse(mce_buf_str(&h->in), NGX_HTTP_MCE_MAX_FRAME,
                                &frame, err))
        {
        case MCE_OK:
            if (h->connection->read->timer_set) {
                ngx_del_timer(h->connection->read);
            }

            if (h->frame_handler(h->request, &frame) != NGX_AGAIN) {
                return NGX_DONE;
            }

            mce_buf_consume(&h->in, frame.size);
            break;

        case MCE_AGAIN:
            rc = ngx_http_mce_helper_receive(h, frame.size, err);

            if (rc != NGX_OK) {
                return rc;
            }

            break;

        default:
            err->code = MCE_E_INTERNAL;
            mce_err_prefix(err, "read mce-helper's answer");
            return NGX_ERROR;
        }
    }
}


static ngx_int_t
ngx_http_mce_helper_receive(ngx_http_mce_helper_t *h, size_t frame_size,
                            mce_err_t *err)
{
    char             *p;
    size_t            size;
    ssize_t           n;
    ngx_connection_t *c;

    c = h->connection;
    size = frame_size ? frame_size - h->in.len : 0;
    size = ngx_max(size, NGX_HTTP_MCE_READ_SIZE);

    p = mce_buf_reserve(&h->in, size);
    if (p == NULL) {
        mce_err_set(err, MCE_E_INTERNAL, "out of memory");
        return NGX_ERROR;
    }

    n = c->recv(c, (u_char *) p, size);

    if (n > 0) {
        mce_buf_commit(&h->in, (size_t) n);
        return NGX_OK;
    }

    if (n == NGX_AGAIN && ngx_handle_read_event(c->read, 0) == NGX_OK) {
        return NGX_AGAIN;
    }

    mce_err_set(err, MCE_E_UNAVAILABLE,
                "mce-helper closed the connection before it had answered; if "
                "it does not come back, the operator should read its log");

    return NGX_ERROR;
}
