//! Child processes, and the means to end or stop them at a chosen step.

use std::cell::Cell;
use std::ffi::CString;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Command;

use ticktable::crash::{self, Point};

const ALONE: &str = "TICKTABLE_TEST_ALONE";

/// Runs the calling test again in a process with one thread, where it is safe to fork.
pub fn alone<F: FnOnce()>(test: F) {
    alone_under(&[], test);
}

/// As `alone`, through a command such as `unshare`.
pub fn alone_under<F: FnOnce()>(wrapper: &[&str], test: F) {
    if std::env::var_os(ALONE).is_some() {
        return test();
    }
    let name = std::any::type_name::<F>().trim_start_matches("faults::");
    let output = Command::new("env")
        .args(wrapper)
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", name.trim_end_matches("::{{closure}}")])
        .args(["--test-threads=1", "--nocapture"])
        .env(ALONE, "1")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    println!("{printed}");
    assert!(output.status.success() && printed.contains(" 1 passed"));
}

#[track_caller]
pub fn succeed(result: impl Into<i64>) {
    assert_ne!(result.into(), -1, "{}", io::Error::last_os_error());
}

/// Keeps a parent and its child in step.
pub struct Line(UnixStream);

impl Line {
    pub fn say(&self) {
        (&self.0).write_all(&[0]).unwrap();
    }

    #[track_caller]
    pub fn hear(&self) {
        (&self.0)
            .read_exact(&mut [0])
            .expect("the other side ended");
    }

    pub fn wait_for_hang_up(&self) {
        let _ = (&self.0).read(&mut [0]);
    }

    /// Says that all is set up, and waits to be killed.
    pub fn linger(&self) {
        self.say();
        self.hear();
    }
}

/// It is killed when this is dropped.
pub struct Child {
    pub pid: libc::pid_t,
    pub line: Line,
    has_ended: bool,
}

#[derive(Debug, PartialEq)]
pub enum Status {
    Finished,
    Killed,
    Stopped,
}

/// The child ends with no clean-up of what it inherited, and dies if its parent does.
pub fn fork(work: impl FnOnce(&Line)) -> Child {
    assert!(
        std::env::var_os(ALONE).is_some(),
        "fork only within `alone`"
    );
    let (ours, theirs) = UnixStream::pair().unwrap();
    // SAFETY: The process has no other thread that is doing anything.
    let pid = unsafe { libc::fork() };
    succeed(pid);
    if pid == 0 {
        drop(ours);
        die_with_parent(true);
        let outcome = catch_unwind(AssertUnwindSafe(|| work(&Line(theirs))));
        // SAFETY: It only ends the process.
        unsafe { libc::_exit(outcome.is_err().into()) }
    }
    Child {
        pid,
        line: Line(ours),
        has_ended: false,
    }
}

pub fn die_with_parent(dies: bool) {
    let signal = dies.then_some(rustix::process::Signal::KILL);
    rustix::process::set_parent_process_death_signal(signal).unwrap();
}

impl Child {
    pub fn signal(&self, signal: i32) {
        // SAFETY: The process is our child, and has not been reaped.
        succeed(unsafe { libc::kill(self.pid, signal) });
    }

    #[track_caller]
    pub fn wait(&mut self) -> Status {
        let mut status = 0;
        // SAFETY: `status` outlives the call.
        succeed(unsafe { libc::waitpid(self.pid, &mut status, libc::WUNTRACED) });
        self.has_ended = !libc::WIFSTOPPED(status);
        match status {
            0 => Status::Finished,
            libc::SIGKILL => Status::Killed,
            _ if !self.has_ended => Status::Stopped,
            _ => panic!("a child failed, with status {status:#x}"),
        }
    }

    #[track_caller]
    pub fn join(mut self) {
        assert_eq!(self.wait(), Status::Finished);
    }

    #[track_caller]
    pub fn kill(mut self) {
        self.signal(libc::SIGKILL);
        assert_eq!(self.wait(), Status::Killed);
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.has_ended {
            self.signal(libc::SIGKILL);
            // SAFETY: The status may be null.
            unsafe { libc::waitpid(self.pid, std::ptr::null_mut(), 0) };
        }
    }
}

/// A moment in the life of a process.
#[derive(Clone, Copy, Debug)]
pub enum When {
    /// After this many steps.
    Step(usize),
    At(Point),
}

thread_local! {
    static TRAP: Cell<(When, i32)> = const { Cell::new((When::Step(0), 0)) };
    static TRACE: Cell<Vec<Option<Point>>> = const { Cell::new(Vec::new()) };
}

/// Makes this process send itself `signal`, once.
pub fn raise_at(when: When, signal: i32) {
    TRAP.set((when, signal));
    crash::observe(Some(|point| match TRAP.get() {
        (When::Step(left @ 1..), signal) => TRAP.set((When::Step(left - 1), signal)),
        (When::At(wanted), _) if point != Some(wanted) => {}
        (_, signal) => {
            crash::observe(None);
            // SAFETY: The signals that tests send have no handlers.
            unsafe { libc::raise(signal) };
        }
    }));
}

/// Runs `work` in a child that is killed at `when`. False if it finished first.
pub fn dies(when: When, work: impl FnOnce()) -> bool {
    let mut child = fork(|_| {
        raise_at(when, libc::SIGKILL);
        work();
    });
    child.wait() == Status::Killed
}

/// The steps that `work` takes.
pub fn trace(work: impl FnOnce()) -> Vec<Option<Point>> {
    crash::observe(Some(|point| {
        let mut steps = TRACE.take();
        steps.push(point);
        TRACE.set(steps);
    }));
    work();
    crash::observe(None);
    TRACE.take()
}

/// Each named point of a trace, and about `count` of its steps.
pub fn moments(steps: &[Option<Point>], count: usize) -> Vec<When> {
    let named: std::collections::BTreeSet<_> = steps.iter().flatten().collect();
    // An odd stride does not keep falling on the same one of a journal entry's four stores.
    let spread = (0..steps.len()).step_by((steps.len() / count) | 1);
    let spread = spread.filter(|_| !crate::is_under_memcheck());
    let named = named.into_iter().map(|&point| When::At(point));
    named.chain(spread.map(When::Step)).collect()
}

/// Enters new namespaces; within a new user namespace if that is what it takes.
pub fn unshare(flags: i32) {
    // SAFETY: None of these calls takes a pointer.
    let (user, group, result) = unsafe { (libc::geteuid(), libc::getegid(), libc::unshare(flags)) };
    if result != 0 {
        // SAFETY: As above.
        let result = unsafe { libc::unshare(flags | libc::CLONE_NEWUSER) };
        assert_eq!(result, 0, "this test needs root or user namespaces");
        std::fs::write("/proc/self/setgroups", "deny").unwrap();
        std::fs::write("/proc/self/uid_map", format!("{user} {user} 1")).unwrap();
        std::fs::write("/proc/self/gid_map", format!("{group} {group} 1")).unwrap();
    }
}

/// Covers `path` with a tmpfs of 64 MB that only this process and its children see.
pub fn mount_private_tmpfs(path: &Path) {
    unshare(libc::CLONE_NEWNS);
    let path = CString::new(path.as_os_str().as_bytes()).unwrap();
    let (none, tmpfs) = (c"".as_ptr(), c"tmpfs".as_ptr());
    let (private, options) = (libc::MS_REC | libc::MS_PRIVATE, c"size=64m,mode=700");
    // SAFETY: The strings outlive the calls.
    unsafe {
        succeed(libc::mount(none, c"/".as_ptr(), none, private, none.cast()));
        succeed(libc::mount(
            tmpfs,
            path.as_ptr(),
            tmpfs,
            0,
            options.as_ptr().cast(),
        ));
    }
}
