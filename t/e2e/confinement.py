"""Scripts that look at a sandbox from inside, for both backends."""

import os

WRITABLE = """
    import os
    result = []
    for folder, names, files in os.walk("/"):
        if folder == "/":
            names[:] = set(names) - {"proc", "sys"}
        elif folder.count("/") >= 3:
            names.clear()
        try:
            os.close(os.open(folder + "/probe", os.O_CREAT | os.O_WRONLY))
            result.append(folder)
        except OSError:
            pass
"""

PRIVILEGES = """
    import os, socket
    status = dict(line.split(":\\t") for line in open("/proc/self/status"))
    result = {
        "ids": [os.getuid(), os.getgid()],
        "capabilities": int(status["CapEff"], 16) | int(status["CapBnd"], 16),
        "no_new_privileges": int(status["NoNewPrivs"]),
        "interfaces": [name for _, name in socket.if_nameindex()],
        "processes": sum(name.isdigit() for name in os.listdir("/proc")),
    }
"""

UNPRIVILEGED = {
    "ids": [1000, 1000],
    "capabilities": 0,
    "no_new_privileges": 1,
    "interfaces": ["lo"],
    "processes": 2,
}

COUNT_PROCESSES = """
    import os, signal
    result = 0
    try:
        while result < 200:
            if os.fork() == 0:
                signal.pause()
            result += 1
    except BlockingIOError:
        pass
"""

FILL_TMP = """
    result = 0
    try:
        with open("/tmp/big", "wb", buffering=0) as file:
            while result < 100:
                file.write(bytes(1 << 20))
                result += 1
    except OSError:
        pass
"""

# It does all that it can to stay alive, and then says so to the API.
CLING = """
    import os, signal
    from api.functions import list_items
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_IGN)
    for number in (signal.SIGSTOP, signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        os.kill(1, number)
    for path in ("/proc/1/fd/0", *(f"/proc/self/fd/{n}" for n in range(5))):
        try:
            os.open(path, os.O_RDWR)
        except OSError:
            pass
    if os.fork():
        list_items()
    while True:
        signal.pause()
"""


def is_running(pid):
    try:
        return os.readlink(f"/proc/{pid}/exe") is not None
    except OSError:
        return False
