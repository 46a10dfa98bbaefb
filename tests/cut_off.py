"""Run a stage or a command under a limit on the size of its files.

Past the limit the system fails the write, as on a full disk; or, with the signal left on, kills the process.
"""

import io
import multiprocessing
import os
import resource
import runpy
import signal
import sys

from coverslip.commands.main import main

CHILDREN = multiprocessing.get_context("forkserver")  # which imports the slow libraries once
CHILDREN.set_forkserver_preload(["coverslip.training.fit", "coverslip.reporting.figures.gallery", "torch._dynamo"])
PLAIN_ERROR = 3


def exit_code(folder, command, limit=resource.RLIM_INFINITY, killed=False):
    child = CHILDREN.Process(target=_run, args=(folder, command.split(), limit, killed))
    child.start()
    child.join()
    return child.exitcode


def _run(folder, words, limit, killed):
    os.chdir(folder)
    sys.argv, sys.dont_write_bytecode = words, True
    if limit != resource.RLIM_INFINITY:
        sys.stdout = sys.stderr = io.StringIO()  # pytest sends both to a file, which the limit would hit first
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    try:
        main() if words[0] == "coverslip" else runpy.run_path(f"stages/{words[0]}.py", run_name="__main__")
    except SystemExit as stop:
        sys.exit(PLAIN_ERROR if str(stop).startswith("error:") else 1)
