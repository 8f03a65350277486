//! Child processes that never outlive us.

use std::fs::{self, File};
use std::io;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, Mutex, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{SigHandler, Signal, kill, signal};
use nix::unistd::Pid;

use crate::scratch::unique;
use crate::wait::poll;
use crate::{PATIENCE, lock, must, until, until_some};

/// A running program. It is killed on drop, and by the kernel when this process dies.
/// If it is dropped by a failing test, the end of its log is shown.
#[must_use = "the process is killed when this is dropped"]
pub struct Process {
    name: String,
    child: Mutex<Child>,
    log: PathBuf,
}

impl Process {
    /// Starts `command`, with its output going to a new file in `log_folder`.
    pub fn spawn(mut command: Command, log_folder: &Path) -> Result<Self> {
        let program = Path::new(command.get_program()).to_owned();
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let log = log_folder.join(format!("{name}-{}.log", unique()));
        let file = File::create(&log)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let child = spawn_tethered(command)?
            .with_context(|| format!("cannot run {}", program.display()))?;
        Ok(Self { name, child: Mutex::new(child), log })
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        lock(&self.child).id()
    }

    /// How it ended, or `None` while it runs.
    pub fn status(&self) -> Option<ExitStatus> {
        must(lock(&self.child).try_wait())
    }

    /// Whether it still runs.
    pub fn is_running(&self) -> bool {
        self.status().is_none()
    }

    /// Sends a signal, unless it has ended.
    pub fn signal(&self, signal: Signal) {
        if self.is_running() {
            must(kill(Pid::from_raw(self.id().cast_signed()), signal));
        }
    }

    /// Waits until it ends by itself.
    #[track_caller]
    pub fn wait(&self) -> ExitStatus {
        until_some(&format!("{} exits", self.name), || self.status())
    }

    /// Sends SIGTERM and waits until it has ended.
    #[track_caller]
    pub fn terminate(&self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.wait()
    }

    /// Ends it as a crash would.
    pub fn kill(&self) {
        let mut child = lock(&self.child);
        let _ = child.kill();
        let _ = child.wait();
    }

    /// All that it has printed so far, to either stream.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Waits until it has printed `text`.
    #[track_caller]
    pub fn until_logged(&self, text: &str) {
        until(&format!("{} logs {text:?}", self.name), || self.log().contains(text));
    }

    /// Waits until `is_up` holds. It is an error if the program ends first.
    pub fn until_up(&self, mut is_up: impl FnMut() -> bool) -> Result<()> {
        let outcome = poll(2 * PATIENCE, || match self.status() {
            Some(status) => Some(Err(status)),
            None => is_up().then_some(Ok(())),
        });
        match outcome {
            Some(Ok(())) => Ok(()),
            Some(Err(status)) => bail!("{} ended with {status}\n{}", self.name, self.log_tail()),
            None => bail!("{} did not get ready\n{}", self.name, self.log_tail()),
        }
    }

    /// The processor time of its live threads.
    pub fn cpu_time(&self) -> Duration {
        let threads = must(fs::read_dir(format!("/proc/{}/task", self.id())));
        let nanoseconds = threads.flatten().filter_map(|thread| {
            let stat = fs::read_to_string(thread.path().join("schedstat")).ok()?;
            stat.split(' ').next()?.parse::<u64>().ok()
        });
        Duration::from_nanos(nanoseconds.sum())
    }

    /// The most memory that it has had resident, in bytes.
    pub fn peak_memory(&self) -> u64 {
        let status = must(fs::read_to_string(format!("/proc/{}/status", self.id())));
        let field = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kib = must(field.context("the process has ended")).trim_end_matches("kB").trim();
        must(kib.parse::<u64>()) * 1024
    }

    fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(50)..].join("\n");
        format!("---- the end of the log of {} ----\n{tail}", self.name)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("{}", self.log_tail());
        }
    }
}

/// The kernel sends the parent-death signal when the *thread* that forked ends, and a cluster
/// outlives the test that started it. So one thread, which never ends, does all the forking.
fn spawn_tethered(mut command: Command) -> Result<io::Result<Child>> {
    type Job = (Command, mpsc::Sender<io::Result<Child>>);
    static FORKER: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
        let (sender, jobs) = mpsc::channel::<Job>();
        std::thread::spawn(move || {
            for (mut command, reply) in jobs {
                let _ = reply.send(command.spawn());
            }
        });
        sender
    });

    #[allow(unsafe_code)]
    // SAFETY: the hook makes only system calls, and neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| {
            // A shell that runs us in the background has us ignore it, and children inherit that.
            signal(Signal::SIGINT, SigHandler::SigDfl)?;
            Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?)
        });
    }
    let (reply, child) = mpsc::channel();
    FORKER.send((command, reply)).ok().context("the forking thread has ended")?;
    Ok(child.recv()?)
}

/// Runs a command whose output the user should see.
pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} ended with {status}");
    Ok(())
}

/// Runs `command` to its end and returns its standard output. A failure carries its error output.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let done = command.output().with_context(|| format!("cannot run {program}"))?;
    let (stdout, stderr) = (String::from_utf8(done.stdout)?, String::from_utf8_lossy(&done.stderr));
    ensure!(done.status.success(), "{program} ended with {}:\n{stdout}{stderr}", done.status);
    Ok(stdout)
}

/// A TCP port that nobody listens on. It lies below the ports that the kernel gives to outgoing
/// connections, so it is still free when a server comes back after a restart.
pub fn free_port() -> u16 {
    let start = std::process::id().wrapping_mul(7919) % 20_000;
    loop {
        let port = 12_000 + ((start + unique()) % 20_000) as u16;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}
