"""Starting, stopping and killing workers, and telling who holds a writer lock."""

import ctypes
import os
import re
import signal
import time
import traceback
from pathlib import Path

import worker
from rules import Violation, require

import ticktable as tt

NODE_WORKER = Path(__file__).parent / "node" / "worker.mjs"
PATIENCE_SECONDS = 120
PR_SET_PDEATHSIG = 1
prctl = ctypes.CDLL(None).prctl


def die_with(parent):
    """Workers never end by themselves, so none may outlive the run, however that ends."""
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def lock_holder(table):
    """The process that is inside a commit. `table` must have a `write_timeout` of zero."""
    try:
        table.transaction(if_version=2**62).commit()
    except tt.Timeout as timeout:
        return int(re.search(r"process (\d+) holds the writer lock", str(timeout))[1])
    except tt.Conflict:
        return None


class Worker:
    """A child process. A Python one is a fork of this process, which is far quicker to start."""

    def __init__(self, rust_program, language, role, table, seed, source):
        self.name = f"the {language} worker {role!r} on {table!r}"
        path = Path(os.environ["TICKTABLE_DIR"], f"{source}.tally")
        self.tally_file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC)
        self.status, parent = None, os.getpid()
        self.pid = os.fork()
        if self.pid:
            return
        try:
            die_with(parent)
            if language == "python":
                worker.work(role, table, seed, source, path)
            program = [rust_program] if language == "rust" else ["node", NODE_WORKER]
            os.execvp(program[0], [*program, role, table, str(seed), source, path])
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.status is None:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        os.close(self.tally_file)

    def tally(self):
        """Its steps, or -1 until it has opened its table; and how often it was lapped."""
        steps, laps = os.pread(self.tally_file, 40, 0).split() or (-1, 0)
        return int(steps), int(laps)

    def wait_for_steps(self, steps, give_up=lambda: False):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.tally()[0] < steps and not give_up():
            self.expect_alive()
            require(time.monotonic() < deadline, f"{self.name} is stuck at {self.tally()}")
            time.sleep(0.004)

    def stop(self):
        os.kill(self.pid, signal.SIGSTOP)
        self.expect_alive(os.WUNTRACED)

    def resume(self):
        os.kill(self.pid, signal.SIGCONT)

    def stop_inside_commit(self, table, dice, tries):
        """Leaves it stopped, and says whether that is with the writer lock."""
        self.stop()
        for _ in range(tries):
            if lock_holder(table) == self.pid:
                return True
            self.resume()
            time.sleep(dice.uniform(0, 0.001))
            self.stop()
        return lock_holder(table) == self.pid

    def kill(self, meanwhile=lambda: None):
        os.kill(self.pid, signal.SIGKILL)
        meanwhile()
        self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        require(self.status == -signal.SIGKILL, f"{self.name} ended with status {self.status}")

    def expect_alive(self, options=os.WNOHANG):
        pid, status = os.waitpid(self.pid, options)
        if pid and not os.WIFSTOPPED(status):
            self.status = os.waitstatus_to_exitcode(status)
            raise Violation(f"{self.name} ended with status {self.status}")
