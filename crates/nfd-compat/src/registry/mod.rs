//! Specs in OCI registries, where each is an artifact that refers to its image.
//!
//! ```no_run
//! use nfd_compat::registry::{Image, Options, Platform};
//!
//! # async fn example() -> Result<(), nfd_compat::registry::Error> {
//! let mut image = Image::open("registry.example.com/app:1.2", Options::default()).await?;
//! println!("{}", image.spec(&Platform::host()).await?.text());
//! # Ok(())
//! # }
//! ```

mod attach;
mod content;
mod credentials;
mod error;
mod image;
mod login;
mod platform;
mod referrers;
mod session;

use std::time::Duration;

pub use credentials::Login;
pub use error::Error;
pub use image::Image;
pub use platform::Platform;

const ARTIFACT_TYPE: &str = "application/vnd.nfd.image-compatibility.v1alpha1";
const LAYER_TYPE: &str = "application/vnd.nfd.image-compatibility.spec.v1alpha1+yaml";

/// How to reach an image.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// Use HTTP instead of HTTPS.
    pub plain_http: bool,
    /// Who to log in as, if the registry asks.
    pub login: Login,
    /// Narrows a multi-platform image to one of its manifests.
    pub platform: Option<Platform>,
    /// How long each call on the [`Image`] may take. The default is 30 s.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            plain_http: false,
            login: Login::Docker,
            platform: None,
            timeout: Duration::from_secs(30),
        }
    }
}
