//! The flags that say where a spec is, and how to get at a registry.

use std::io;
use std::path::PathBuf;

use clap::ArgGroup;
use nfd_compat::registry::{self, Image, Login, Platform};
use nfd_compat::{Checker, Spec};
use nfd_terminal::Format;

use super::error::Error;

#[derive(clap::Args)]
#[command(next_help_heading = "Registry", group = ArgGroup::new("secret"))]
pub(super) struct Registry {
    /// One build of a multi-platform image, as OS[/ARCH[/VARIANT]][:OS_VERSION]
    #[arg(long)]
    platform: Option<String>,
    /// Use HTTP instead of HTTPS
    #[arg(long)]
    plain_http: bool,
    /// Log in as this user [default: as Docker's config file or credential helper says]
    #[arg(long, value_name = "NAME", requires = "secret")]
    registry_username: Option<String>,
    /// Read the user's password from standard input
    #[arg(long, group = "secret", requires = "registry_username")]
    registry_password_stdin: bool,
    /// Read a bearer token from standard input
    #[arg(long, group = "secret")]
    registry_token_stdin: bool,
    /// How long to wait for the image, and again for its spec
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    timeout: nfd_yaml::Duration,
}

impl Registry {
    pub(super) async fn open(&self, image: &str) -> Result<Image, Error> {
        let mut options = registry::Options::default();
        options.plain_http = self.plain_http;
        options.platform =
            self.platform.as_deref().filter(|text| !text.is_empty()).map(str::parse).transpose()?;
        options.timeout = self.timeout.positive().unwrap_or(std::time::Duration::MAX);
        if self.registry_token_stdin {
            options.login = Login::Token(secret()?);
        } else if let (Some(user), true) = (&self.registry_username, self.registry_password_stdin) {
            options.login = Login::Password(user.clone(), secret()?);
        }
        Ok(Image::open(image, options).await?)
    }
}

fn secret() -> Result<String, Error> {
    let text = io::read_to_string(io::stdin())?;
    let secret = text.trim_end_matches(['\r', '\n']);
    if secret.is_empty() { Err(Error::NoSecret) } else { Ok(secret.into()) }
}

/// What the two checking commands share.
#[derive(clap::Args)]
pub(super) struct Source {
    /// The image whose spec is checked
    #[arg(long, value_name = "REF", required_unless_present = "spec")]
    image: Option<String>,
    /// Check this spec instead, with no registry
    #[arg(long, value_name = "FILE", conflicts_with = "image")]
    spec: Option<PathBuf>,
    /// Check only the sets that have one of these tags
    #[arg(long, value_name = "TAG,...", value_delimiter = ',')]
    tags: Vec<String>,
    /// Print JSON
    #[arg(long)]
    output_json: bool,
    #[command(flatten)]
    registry: Registry,
}

impl Source {
    /// The image, unless the spec is in a file.
    pub(super) async fn image(&self) -> Result<Option<Image>, Error> {
        match &self.image {
            Some(name) => self.registry.open(name).await.map(Some),
            None => Ok(None),
        }
    }

    /// The selected sets of the spec for a platform. Its faults are printed as warnings.
    pub(super) async fn checker(
        &self,
        image: Option<&mut Image>,
        platform: &Platform,
    ) -> Result<Checker, Error> {
        let spec = match image {
            Some(image) => image.spec(platform).await?,
            None => Spec::open(&self.spec.clone().unwrap_or_default())?,
        };
        spec.faults().iter().for_each(nfd_terminal::warn);
        Ok(spec.select(if self.tags == [""] { &[] } else { &self.tags })?)
    }

    pub(super) fn format(&self) -> Format {
        if self.output_json { Format::Json } else { Format::Text }
    }
}
