//! The images of a run on real nodes.

use anyhow::{Context, Result, bail, ensure};

use crate::docker;
use crate::step::step;

pub const IMAGE: &str = "node-feature-discovery:e2e";

/// The images that replace the public ones.
#[derive(Debug, Default, PartialEq)]
pub struct Images<'a> {
    pub builder: Option<&'a str>,
    pub node: Option<&'a str>,
    /// Ours, built already.
    pub nfd: Option<&'a str>,
}

impl<'a> Images<'a> {
    pub fn from_flags(flags: &[&'a str]) -> Result<Self> {
        let mut images = Self::default();
        let mut flags = flags.iter().copied();
        while let Some(flag) = flags.next() {
            let image = match flag {
                "--builder-image" => &mut images.builder,
                "--node-image" => &mut images.node,
                "--image" => &mut images.nfd,
                _ => bail!("e2e has no option {flag}; see `cargo xtask help`"),
            };
            let name = flags.next().filter(|name| !name.starts_with('-'));
            *image = Some(name.with_context(|| format!("{flag} needs the name of an image"))?);
        }
        ensure!(
            images.builder.is_none() || images.nfd.is_none(),
            "--builder-image has no use with --image, which builds nothing"
        );
        Ok(images)
    }

    /// The name of ours, which is built now unless it was given.
    pub fn build(&self) -> Result<&'a str> {
        docker::require()?;
        if self.nfd.is_none() {
            step("build the image", || docker::build(IMAGE, self.builder))?;
        }
        Ok(self.nfd.unwrap_or(IMAGE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_name_images() {
        assert_eq!(Images::from_flags(&[]).unwrap(), Images::default());
        let images = Images::from_flags(&["--node-image", "n", "--builder-image", "b"]).unwrap();
        assert_eq!(images, Images { builder: Some("b"), node: Some("n"), nfd: None });
    }

    #[test]
    fn a_mistake_in_the_flags_is_named() {
        for (flags, expected) in [
            (&["--nodes", "3"][..], "no option --nodes"),
            (&["--image"], "--image needs"),
            (&["--node-image", "--image", "i"], "--node-image needs"),
            (&["--image", "i", "--builder-image", "b"], "builds nothing"),
        ] {
            let error = Images::from_flags(flags).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
