# The sandbox image.  Build it with scripts/image, which puts the packages and
# the runtime in the build context: a build container may have no network.
ARG BASE=python:3.13-slim
FROM ${BASE}

COPY site-packages /opt/mce/site-packages
COPY prepare.py /opt/mce/

# The runtime makes its filter with libseccomp, which Debian has for apt.
# The root is read-only in a sandbox, so Python could keep no bytecode there.
RUN python3 -c 'import ctypes; ctypes.CDLL("libseccomp.so.2")' \
    && useradd --uid 1000 --user-group --home-dir /tmp --no-create-home \
        --shell /usr/sbin/nologin executor \
    && find / -xdev -type f -perm /6000 -exec chmod a-s {} + \
    && python3 -m compileall -q -x '/(tests?|idlelib|pip)/' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
        /opt/mce/site-packages \
    && python3 /opt/mce/prepare.py /opt/mce/site-packages

USER executor

# Last, so that a change to the runtime repeats no other step.
COPY runtime /opt/mce/runtime
