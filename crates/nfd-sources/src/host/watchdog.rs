//! Going on without a read that hangs, as sysfs does on a dying device.
//!
//! Nothing can interrupt such a read. So a job runs on a thread of its own, which is left behind if
//! it hangs, and the job starts again on a host where that one read fails at once.

use std::io;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::{Files, Host};

/// How long one read may take.
const PATIENCE: Duration = Duration::from_secs(2);
/// Patience is counted in looks, so that a pause of the whole process uses up only one.
const LOOKS: u32 = 8;
/// With this many threads left behind, every read fails until one of them has returned.
const MOST_HUNG: usize = 3;

/// Runs one job again and again.
pub(crate) struct Watchdog {
    patience: Duration,
    /// The threads that were left behind, each with what it reads.
    hung: Vec<(PathBuf, JoinHandle<()>)>,
}

/// The reads of one attempt.
#[derive(Debug)]
pub(super) struct Reads {
    hung_before: Vec<PathBuf>,
    progress: Mutex<Progress>,
}

#[derive(Debug, Default)]
struct Progress {
    begun: u64,
    current: Option<PathBuf>,
    is_abandoned: bool,
}

impl Default for Watchdog {
    fn default() -> Self {
        Self { patience: PATIENCE, hung: Vec::new() }
    }
}

impl Watchdog {
    /// Gives the result of the first attempt that does not hang.
    pub(crate) fn run<T, Job>(&mut self, host: &Host, mut attempt: impl FnMut() -> Job) -> T
    where
        T: Send + 'static,
        Job: FnOnce(&Host) -> T + Send + 'static,
    {
        if matches!(*host.files, Files::Memory(_)) {
            return attempt()(host);
        }
        // Not between attempts: two slow reads could take turns for ever.
        self.hung.retain(|(_, thread)| !thread.is_finished());
        loop {
            let hung_before = self.hung.iter().map(|(path, _)| path.clone()).collect();
            let reads = Arc::new(Reads { hung_before, progress: Mutex::default() });
            let watched = || Host { reads: Some(reads.clone()), ..host.clone() };
            let (job, its_host, (sender, result)) = (attempt(), watched(), sync_channel(1));
            let work = move || drop(sender.send(job(&its_host)));
            let Ok(thread) = thread::Builder::new().name("discovery".into()).spawn(work) else {
                // At the limit of processes, reading unguarded beats not reading.
                return attempt()(&watched());
            };
            let (mut last_begun, mut looks) = (0, 0);
            let path = loop {
                match result.recv_timeout(self.patience / LOOKS) {
                    Ok(result) => return result,
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => {
                        resume_unwind(thread.join().err().unwrap_or_else(|| Box::new(())))
                    }
                }
                let mut progress = reads.progress();
                looks = if progress.begun == last_begun { looks + 1 } else { 1 };
                last_begun = progress.begun;
                if looks >= LOOKS
                    && let Some(path) = progress.current.take()
                {
                    progress.is_abandoned = true;
                    break path;
                }
            };
            self.hung.push((path, thread));
        }
    }
}

impl Reads {
    /// Does one read, unless it is known to hang.
    pub(super) fn watch<T>(
        &self,
        path: &Path,
        read: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        let refuse = |why: &str| Err(io::Error::new(io::ErrorKind::TimedOut, why));
        if self.hung_before.iter().any(|hung| hung == path) {
            return refuse("the read hangs");
        }
        if self.hung_before.len() >= MOST_HUNG {
            let paths = self.hung_before.iter().map(|path| Path::new("/").join(path));
            return refuse(&format!("too many other reads hang: {:?}", Vec::from_iter(paths)));
        }
        {
            let mut progress = self.progress();
            if progress.is_abandoned {
                return refuse("an earlier read took too long");
            }
            progress.begun += 1;
            progress.current = Some(path.to_owned());
        }
        let result = read();
        self.progress().current = None;
        result
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::RwLock;

    use super::*;

    /// Reads one file for each letter. A capital one hangs while `gate` is locked, and `-` stands
    /// for a read that failed.
    fn read(watchdog: &mut Watchdog, gate: &Arc<RwLock<()>>, names: &'static str) -> String {
        watchdog.run(&Host::open("/").unwrap(), || {
            let gate = gate.clone();
            move |host: &Host| {
                let one = |name: char| {
                    let read = host.watched(Path::new(&name.to_string()), || {
                        drop(name.is_uppercase().then(|| gate.read()));
                        Ok(name)
                    });
                    read.unwrap_or('-')
                };
                names.chars().map(one).collect()
            }
        })
    }

    fn impatient() -> Watchdog {
        Watchdog { patience: Duration::from_millis(400), hung: Vec::new() }
    }

    fn wait_for_threads(watchdog: &Watchdog) {
        while watchdog.hung.iter().any(|(_, thread)| !thread.is_finished()) {
            thread::yield_now();
        }
    }

    #[test]
    fn a_read_that_hangs_fails_alone_and_takes_one_thread_until_it_returns() {
        let (mut watchdog, gate) = (impatient(), Arc::<RwLock<()>>::default());
        let closed = gate.write().unwrap();
        for _ in 0..3 {
            assert_eq!(read(&mut watchdog, &gate, "aBc"), "a-c");
            assert_eq!(watchdog.hung.len(), 1);
        }
        drop(closed);
        wait_for_threads(&watchdog);
        assert_eq!(read(&mut watchdog, &gate, "aBc"), "aBc");
        assert!(watchdog.hung.is_empty());
    }

    #[test]
    fn past_the_limit_no_further_thread_is_risked() {
        let (mut watchdog, gate) = (impatient(), Arc::<RwLock<()>>::default());
        let closed = gate.write().unwrap();
        assert_eq!(read(&mut watchdog, &gate, "aBCDEFg"), "-------");
        assert_eq!(watchdog.hung.len(), MOST_HUNG);
        drop(closed);
        wait_for_threads(&watchdog);
        assert_eq!(read(&mut watchdog, &gate, "aBCDEFg"), "aBCDEFg");
    }

    #[test]
    fn a_long_job_of_short_reads_is_no_hang() {
        let mut watchdog = impatient();
        let step = watchdog.patience / 20;
        let job = move |host: &Host| {
            let read = || {
                thread::sleep(step);
                Ok(())
            };
            (0..40).all(|_| host.watched(Path::new("same"), read).is_ok())
        };
        assert!(watchdog.run(&Host::open("/").unwrap(), || job));
        assert!(watchdog.hung.is_empty());
    }
}
