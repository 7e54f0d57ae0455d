"""Scripts that look at a sandbox from inside, for both backends."""

import os

WRITABLE = """
    import os
    result = []
    for folder, names, files in os.walk("/"):
        if folder == "/":
            names[:] = set(names) - {"proc", "sys"}
        elif folder == "/dev":
            names[:] = set(names) - {"mqueue", "pts"}  # these hold no files
        elif folder.count("/") >= 3:
            names.clear()
        if os.access(folder, os.W_OK):
            result.append(folder)
"""

PRIVILEGES = """
    import os
    status = dict(line.split(":\\t") for line in open("/proc/self/status"))
    result = {
        "ids": [os.getuid(), os.getgid()],
        "capabilities": int(status["CapEff"], 16) | int(status["CapBnd"], 16),
        "no_new_privileges": int(status["NoNewPrivs"]),
        "interfaces": [row.split()[0] for row in open("/proc/net/dev") if ":" in row],
        "processes": sum(name.isdigit() for name in os.listdir("/proc")),
    }
"""

UNPRIVILEGED = {
    "ids": [1000, 1000],
    "capabilities": 0,
    "no_new_privileges": 1,
    "interfaces": ["lo:"],
    "processes": 2,
}

COUNT_THREADS = """
    import threading
    threading.stack_size(1 << 16)
    result = 0
    try:
        while result < 200:
            threading.Thread(target=threading.Event().wait, daemon=True).start()
            result += 1
    except RuntimeError:
        pass
"""

# It does all that it can to stay alive, and then says so to the API.
CLING = """
    import os, signal
    from api.functions import list_items
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_IGN)
    for path in ("/proc/1/fd/0", *(f"/proc/self/fd/{n}" for n in range(6))):
        try:
            os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        except OSError:
            pass
    list_items()
    while True:
        signal.pause()
"""


def is_running(pid):
    try:
        return os.readlink(f"/proc/{pid}/exe") is not None
    except OSError:
        return False
