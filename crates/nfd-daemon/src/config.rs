//! A config file under `-options`, read again whenever it changes.

use std::io::{self, Read};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use nfd_yaml::{MAX_BYTES, Yaml};
use prometheus_client::metrics::gauge::Gauge;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use crate::Failure;
use crate::file_changes::FileChanges;
use crate::logs::Logs;

/// How long new contents must stay the same before they count.
const SETTLE: Duration = Duration::from_millis(200);
/// The same for a missing or empty file, which is often one step of replacing it.
const SETTLE_BLANK: Duration = Duration::from_secs(2);

/// A file's bytes, none if it is missing, or why it cannot be read.
type Contents = Result<Vec<u8>, String>;

fn contents(path: &Path) -> Contents {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    match read {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(format!("{}: cannot be read: {error}", path.display()))
        }
        _ => Ok(bytes),
    }
}

/// The master has `klog` at the top of its config, and the worker under `core`.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Logging {
    klog: Klog,
    core: CoreLogging,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct CoreLogging {
    klog: Klog,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Klog {
    #[serde(deserialize_with = "verbosity")]
    v: Option<i32>,
}

/// klog's options are strings, so `"3"` is as good as `3`.
fn verbosity<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<i32>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let refuse =
        |_| serde::de::Error::invalid_value(serde::de::Unexpected::Str(&text), &"a whole number");
    text.parse().map(Some).map_err(refuse)
}

pub(crate) struct Loader<Written, Finish> {
    path: PathBuf,
    options: Yaml,
    finish: Finish,
    logs: Logs,
    /// 1 while the file is the one in use.
    in_use: Gauge,
    written: PhantomData<fn() -> Written>,
}

impl<Written, Finish, Config> Loader<Written, Finish>
where
    Written: DeserializeOwned + 'static,
    Finish: Fn(Written) -> Result<Config, Failure> + Send + 'static,
    Config: Send + Sync + 'static,
{
    pub(crate) fn start(
        path: &Path,
        fixed: Option<Vec<u8>>,
        options: &str,
        finish: Finish,
        logs: Logs,
        in_use: Gauge,
    ) -> Result<watch::Receiver<Arc<Config>>, Failure> {
        let options = Yaml::parse("-options", options)?;
        let loader =
            Self { path: path.into(), options, finish, logs, in_use, written: PhantomData };
        // A pipe reads as empty the second time, which must not pass for a change.
        let metadata = path.metadata();
        let can_change =
            fixed.is_none() && path != "" && metadata.as_ref().map_or(true, |file| file.is_file());
        let watch = can_change.then(|| FileChanges::new(path));
        let first = fixed.map_or_else(|| contents(path), Ok);
        let (sender, receiver) = watch::channel(loader.load(&first)?);
        if metadata.is_err() && can_change {
            tracing::info!("{} does not exist, so the defaults apply", path.display());
        }
        tokio::spawn(async move {
            match watch {
                Some(watch) => loader.follow(watch, first, sender).await,
                None => sender.closed().await,
            }
        });
        Ok(receiver)
    }

    fn load(&self, contents: &Contents) -> Result<Arc<Config>, Failure> {
        self.in_use.set(0);
        let name = self.path.display().to_string();
        let file = Yaml::parse(&name, contents.as_ref().map_err(String::as_str)?)?;
        let layers = [&file, &self.options];
        let reading = nfd_yaml::read_layers::<Written>(&layers)?;
        let Logging { klog, core } = nfd_yaml::read_layers(&layers)?.value;
        for warning in reading.warnings.iter().filter(|one| !one.kind.is_only_spelling()) {
            tracing::warn!("{warning}");
        }
        let config =
            (self.finish)(reading.value).map_err(|error| format!("config {name}: {error}"))?;
        self.logs.configure(klog.v.or(core.klog.v).unwrap_or_default());
        self.in_use.set(1);
        Ok(Arc::new(config))
    }

    async fn follow(
        self,
        mut watch: FileChanges,
        mut known: Contents,
        sender: watch::Sender<Arc<Config>>,
    ) {
        while !sender.is_closed() {
            let seen = contents(&self.path);
            if seen == known {
                watch.wait_for_possible_change().await;
                continue;
            }
            let settle = if seen.as_ref().is_ok_and(Vec::is_empty) { SETTLE_BLANK } else { SETTLE };
            if !watch.stays_calm(settle).await || contents(&self.path) != seen {
                continue;
            }
            match self.load(&seen) {
                Ok(config) => {
                    tracing::info!("reloaded {}", self.path.display());
                    sender.send_replace(config);
                }
                Err(error) => tracing::error!("keeping the previous config: {error}"),
            }
            known = seen;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;
    use std::os::unix::fs::symlink;

    use tokio::time::{sleep, timeout};

    use super::*;
    use crate::logs::Format;

    /// Below the watch's periodic look, so that only a notice can meet it.
    const PROMPTLY: Duration = Duration::from_secs(30);

    #[derive(Deserialize, Default)]
    #[serde(default)]
    struct Written {
        a: u32,
        b: u32,
    }

    struct Running {
        config: watch::Receiver<Arc<(u32, u32)>>,
        in_use: Gauge,
    }

    fn start(path: &Path, options: &str) -> Result<Running, String> {
        let finish =
            |Written { a, b }| if a == 13 { Err("a is unlucky".into()) } else { Ok((a, b)) };
        let (logs, in_use) = (Logs::start(Format::Text, None), Gauge::default());
        let config = Loader::start(path, None, options, finish, logs, in_use.clone());
        Ok(Running { config: config.map_err(|error| error.to_string())?, in_use })
    }

    impl Running {
        async fn next(&mut self) -> (u32, u32) {
            timeout(PROMPTLY, self.config.changed()).await.unwrap().unwrap();
            **self.config.borrow_and_update()
        }
    }

    /// Updates a folder as the kubelet does for a ConfigMap.
    fn swap(folder: &Path, version: &str, text: &str) {
        fs::create_dir_all(folder.join(version)).unwrap();
        fs::write(folder.join(version).join("conf"), text).unwrap();
        symlink(version, folder.join("..next")).unwrap();
        fs::rename(folder.join("..next"), folder.join("..data")).unwrap();
        if !folder.join("conf").is_symlink() {
            symlink("..data/conf", folder.join("conf")).unwrap();
        }
    }

    #[tokio::test]
    async fn a_config_map_appears_changes_breaks_and_goes() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("etc/nfd");
        let mut running = start(&folder.join("conf"), "b: 7").unwrap();
        assert_eq!(**running.config.borrow(), (0, 7));
        for (version, text, a) in [("..1", "a: 1\nb: 1", 1), ("..2", "a: 2", 2)] {
            swap(&folder, version, text);
            assert_eq!(running.next().await, (a, 7));
        }
        swap(&folder, "..3", "a: [");
        let refused = async {
            while running.in_use.get() == 1 {
                sleep(Duration::from_millis(10)).await;
            }
        };
        timeout(PROMPTLY, refused).await.unwrap();
        assert_eq!(**running.config.borrow(), (2, 7));
        swap(&folder, "..4", "a: 4");
        assert_eq!((running.next().await, running.in_use.get()), ((4, 7), 1));
        fs::remove_dir_all(&folder).unwrap();
        assert_eq!(running.next().await, (0, 7));
    }

    #[tokio::test]
    async fn a_file_counts_only_once_its_writer_is_done() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("conf");
        fs::write(&path, "a: 1").unwrap();
        let mut running = start(&path, "").unwrap();
        let mut file = fs::File::create(&path).unwrap();
        file.write_all(b"a: 2\n").unwrap();
        sleep(SETTLE * 4).await;
        assert!(!running.config.has_changed().unwrap());
        file.write_all(b"b: 2\n").unwrap();
        drop(file);
        assert_eq!(running.next().await, (2, 2));

        // An editor moves the old file away first.
        fs::rename(&path, root.path().join("conf~")).unwrap();
        sleep(SETTLE * 2).await;
        fs::write(&path, "a: 3").unwrap();
        assert_eq!(running.next().await, (3, 0));
    }

    #[tokio::test]
    async fn a_bad_first_config_stops_the_start() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("conf");
        for (text, options, expected) in [
            ("\na: x", "", "conf:2: a: expected a whole number, found the string \"x\""),
            (
                "",
                "{a: -1}",
                "-options:1: a: expected a whole number from 0 to 4294967295, found -1",
            ),
            ("a: 13", "", "conf: a is unlucky"),
            ("klog: {v: x}", "", "conf:1: klog.v: expected a whole number, found the string \"x\""),
        ] {
            fs::write(&path, text).unwrap();
            let error = start(&path, options).err().unwrap();
            assert!(error.ends_with(expected), "{error}");
        }
        fs::write(&path, "{klog: {v: }, core: {klog: {v: '0', logDir: }}}").unwrap();
        assert!(start(&path, "").is_ok() && start(Path::new(""), "").is_ok());
        assert!(start(root.path(), "").err().unwrap().contains("cannot be read"));
    }
}
