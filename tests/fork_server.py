"""Start the command and its workers as forks of a process that has already imported vidcheck.

The imports take longer than most tests' checks. A fork is still a process of its own, with its own folder,
variables, descriptors and module state, and it is a true child of whoever asked for it. Loaders always start
in a new Python, since what they import is under test.
"""

import ctypes
import fcntl
import functools
import gc
import importlib
import inspect
import os
import pickle
import pkgutil
import runpy
import socket
import subprocess
import sys
import threading

SERVER_VARIABLES = dict(os.environ)

_PR_SET_CHILD_SUBREAPER = 36
_MAX_REQUEST_BYTES = 1 << 20
_MAX_DESCRIPTORS = 253  # the most that Linux passes in one message

_Popen = subprocess.Popen
_prctl = ctypes.CDLL(None).prctl
_one_request = threading.Lock()


class ForkedProcess(_Popen):
    """A `Popen` of `python -m MODULE` or `python -c SCRIPT`, whose process comes from a fork server."""

    def __init__(self, server, command, **options):
        self._server = server
        super().__init__(command, **options)

    def _execute_child(self, *arguments):
        given = inspect.signature(super()._execute_child).bind(*arguments).arguments
        streams = [given["p2cread"], given["c2pwrite"], given["errwrite"]]
        descriptors = {number: number if stream == -1 else stream for number, stream in enumerate(streams)}
        descriptors |= {number: number for number in given["pass_fds"]}
        request = {
            "command": given["args"],
            "folder": os.path.abspath(given["cwd"] or "."),
            "variables": dict(os.environ if given["env"] is None else given["env"]),
            "numbers": list(descriptors),
            "starts_session": given["start_new_session"],
        }
        with _one_request:
            # The server leaves the fork an orphan, and for this moment we adopt our descendants' orphans.
            _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            try:
                socket.send_fds(self._server, [pickle.dumps(request)], list(descriptors.values()))
                self.pid = int(self._server.recv(32))
            finally:
                _prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
        self._child_created = True
        pipe_ends = ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite")
        self._close_pipe_fds(*(given[name] for name in pipe_ends))


@functools.cache
def running_server():
    """Returns this process's server: its socket, and its process, which ends when ours does."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        # Python fits `sys.stdout` to the kind of file that it starts with, and the forks get pipes.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = [sys.executable, "-P", __file__, str(theirs.fileno())]
        process = _Popen(command, pass_fds=[theirs.fileno()], env=SERVER_VARIABLES, **pipes)
    return ours, process


def _serve(connection):
    """Forks for each request, and returns only in a fork, with the command that it is to run."""
    while True:
        message, descriptors, _, _ = socket.recv_fds(connection, _MAX_REQUEST_BYTES, _MAX_DESCRIPTORS)
        if not message:
            os._exit(0)
        request = pickle.loads(message)
        pid_reader, pid_writer = os.pipe()
        if (go_between := os.fork()) == 0:
            if os.fork():
                os._exit(0)
            if request["starts_session"]:
                os.setsid()
            os.write(pid_writer, b"%d" % os.getpid())
            for descriptor in (pid_reader, pid_writer, connection.detach()):
                os.close(descriptor)
            _take_over(request, descriptors)
            return request["command"]
        for descriptor in (pid_writer, *descriptors):
            os.close(descriptor)
        os.waitpid(go_between, 0)
        connection.send(os.read(pid_reader, 32))
        os.close(pid_reader)


def _take_over(request, descriptors):
    """Gives this process the descriptors, the folder and the variables that were asked for."""
    out_of_the_way = [fcntl.fcntl(one, fcntl.F_DUPFD, max(request["numbers"]) + 1) for one in descriptors]
    for descriptor in descriptors:
        os.close(descriptor)
    for descriptor, number in zip(out_of_the_way, request["numbers"], strict=True):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["variables"])


def _start_process(server, command, **options):
    """Stands in for `Popen` in the command: a worker is forked, and any other program starts as usual."""
    is_worker = command[:2] == [sys.executable, "-c"] and "\nfrom vidcheck." in command[2]
    return ForkedProcess(server, command, **options) if is_worker else _Popen(command, **options)


def main():
    cli = importlib.import_module("vidcheck.cli")
    for module in pkgutil.iter_modules(cli.__path__, "vidcheck.cli."):
        importlib.import_module(module.name)
    importlib.import_module("vidcheck.run.worker_main")
    importlib.import_module("chardet").detect(b"caf\xe9")  # which loads its models
    gc.freeze()  # or each fork's collector would copy every page

    _, _, module, *arguments = _serve(socket.socket(fileno=int(sys.argv[1])))
    # The workers come from a server of the command's own, made before the command has any state.
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    if os.fork() == 0:
        ours.close()
        _, _, script, *arguments = _serve(theirs)
        sys.argv = ["-c", *arguments]
        exec(script, {"__name__": "__main__"})
        return
    theirs.close()

    class Popen(_Popen):
        def __new__(cls, command, **options):
            return _start_process(ours, command, **options)

    subprocess.Popen = Popen
    sys.argv = [module, *arguments]
    sys.path.insert(0, os.getcwd())
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
