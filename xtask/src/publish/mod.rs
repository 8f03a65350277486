//! Publishing the crates one by one, at the registry's pace. A second run goes on where one stopped.

mod refusal;
mod workspace;

use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use nfd_tests::output;

use self::refusal::Refusal;
use self::workspace::Package;
use crate::cargo;

const MOST_TRIES: usize = 6;
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

pub fn run(registry: &str, manifest: &Path) -> Result<()> {
    let manifest = std::path::absolute(manifest)?;
    let packages = workspace::in_order(&manifest)?;
    for (done, package) in packages.iter().enumerate() {
        println!("[{}/{}] {} {}", done + 1, packages.len(), package.name, package.version);
        publish(package, registry, &manifest).with_context(|| {
            format!("stopped at {}; the same command goes on from there", package.name)
        })?;
    }
    Ok(())
}

fn publish(package: &Package, registry: &str, manifest: &Path) -> Result<()> {
    let mut command = cargo::command();
    command.args(["publish", "--locked", "--color=never", "--registry", registry]);
    command.args(["--package", &package.name, "--manifest-path"]).arg(manifest);
    let mut tries = 0;
    loop {
        let Err(error) = output(&mut command) else {
            println!("  published");
            return Ok(());
        };
        tries += 1;
        match Refusal::of(&error.to_string(), SystemTime::now()) {
            Refusal::Exists => {
                check_is_ours(package, registry)?;
                println!("  is there already");
                return Ok(());
            }
            Refusal::TooSoon(wait) if tries < MOST_TRIES && wait <= LONGEST_WAIT => {
                println!("  the registry asks to wait for {} s", wait.as_secs());
                std::thread::sleep(wait);
            }
            Refusal::TooSoon(_) | Refusal::Other => bail!(error),
        }
    }
}

/// If someone else has the name and the version, our later crates would depend on theirs.
fn check_is_ours(package: &Package, registry: &str) -> Result<()> {
    let spec = format!("{}@{}", package.name, package.version);
    let theirs = output(cargo::command().args(["info", "--registry", registry, &spec]))?;
    let is_ours = package.description.as_ref().is_some_and(|ours| theirs.contains(ours));
    ensure!(is_ours, "the registry's {spec} is not ours, by its description:\n{theirs}");
    Ok(())
}
