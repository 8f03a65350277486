//! Logs on standard error, with a verbosity that can change while running.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Registry, fmt, reload};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

#[derive(Clone)]
pub(crate) struct Logs {
    filter: reload::Handle<Targets, Registry>,
    from_flag: Option<i32>,
}

impl Logs {
    pub(crate) fn start(format: Format, from_flag: Option<i32>) -> Self {
        let (layer, filter) = reload::Layer::new(targets(from_flag.unwrap_or_default()));
        let text = (format == Format::Text).then(|| {
            fmt::layer().with_writer(std::io::stderr).log_internal_errors(false).with_target(false)
        });
        let json = (format == Format::Json).then(|| {
            fmt::layer()
                .with_writer(std::io::stderr)
                .log_internal_errors(false)
                .json()
                .flatten_event(true)
        });
        // An embedder's own subscriber stays in place.
        let _ = tracing::subscriber::set_global_default(
            Registry::default().with(layer).with(text).with(json),
        );
        Self { filter, from_flag }
    }

    /// Applies the config's verbosity, unless `-v` was given.
    pub(crate) fn configure(&self, verbosity: i32) {
        let _ = self.filter.reload(targets(self.from_flag.unwrap_or(verbosity)));
    }
}

/// Libraries are silent by default, since they would repeat on every retry what we report once.
fn targets(verbosity: i32) -> Targets {
    let (ours, libraries) = match verbosity {
        ..=0 => (LevelFilter::INFO, LevelFilter::OFF),
        1..=3 => (LevelFilter::DEBUG, LevelFilter::OFF),
        4..=5 => (LevelFilter::TRACE, LevelFilter::OFF),
        6.. => (LevelFilter::TRACE, LevelFilter::DEBUG),
    };
    Targets::new().with_default(libraries).with_target("nfd", ours)
}
