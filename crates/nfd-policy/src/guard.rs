//! The settings of the guards, and when a change hits too many nodes.

use nfd_yaml::Duration;
use serde::Deserialize;

/// A taint on this many nodes is never held back, so that tiny clusters are not in the way.
const FEW_EVICTIONS: usize = 2;
/// The same for a loss.
const FEW_LOSSES: usize = 5;

/// What is held back when it would hit too many nodes.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Guards {
    /// The share of the nodes that may newly get a `NoExecute` taint within the window.
    pub eviction_share: Share,
    /// The share of the nodes with a label, resource or taint that may lose it within the window.
    pub loss_share: Share,
    /// How long a larger loss waits.
    pub loss_delay: LossDelay,
    /// How long evictions and losses add up.
    pub window: Duration,
    /// Each group of nodes that share these labels' values is also judged by itself.
    pub pool_labels: Vec<String>,
}

impl Default for Guards {
    fn default() -> Self {
        Self {
            eviction_share: Share(0.5),
            loss_share: Share(0.5),
            loss_delay: LossDelay::For(Duration::from_secs(600)),
            window: Duration::from_secs(600),
            pool_labels: Vec::new(),
        }
    }
}

impl Guards {
    /// Whether it is a mass eviction if `hit` of so many nodes newly get a `NoExecute` taint.
    pub fn is_mass_eviction(&self, hit: usize, nodes: usize) -> bool {
        hit > FEW_EVICTIONS && self.eviction_share.is_passed(hit, nodes)
    }

    /// Whether it is a mass loss if `hit` of so many nodes that have something lose it.
    pub fn is_mass_loss(&self, hit: usize, nodes: usize) -> bool {
        hit > FEW_LOSSES && self.loss_share.is_passed(hit, nodes)
    }
}

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schemars", schemars(extend("minimum" = 0, "maximum" = 1)))]
#[serde(try_from = "f64")]
pub struct Share(f64);

impl Share {
    /// A hold does not count nodes that joined into `whole`, so `part` can be the larger one.
    fn is_passed(self, part: usize, whole: usize) -> bool {
        part.min(whole) as f64 > self.0 * whole as f64
    }
}

impl TryFrom<f64> for Share {
    type Error = &'static str;

    fn try_from(share: f64) -> Result<Self, Self::Error> {
        if (0.0..=1.0).contains(&share) {
            Ok(Self(share))
        } else {
            Err("expected a share from 0 to 1")
        }
    }
}

/// How long a mass loss waits: a duration, `0` or `never`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(try_from = "WrittenDelay")]
#[non_exhaustive]
pub enum LossDelay {
    /// This long. Zero turns the guard off.
    For(Duration),
    /// Until someone releases it.
    Never,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected a duration such as 10m, 0 or never")]
enum WrittenDelay {
    Text(String),
    Number(i64),
}

impl TryFrom<WrittenDelay> for LossDelay {
    type Error = String;

    fn try_from(written: WrittenDelay) -> Result<Self, String> {
        let text = match written {
            WrittenDelay::Text(text) => text,
            // Read as nanoseconds, as elsewhere, `600` would turn the guard off unnoticed.
            WrittenDelay::Number(number) => number.to_string(),
        };
        match text.parse() {
            Ok(delay) if delay >= Duration::ZERO => Ok(Self::For(delay)),
            _ if text == "never" => Ok(Self::Never),
            _ => Err(format!("expected a duration such as 10m, 0 or never, found {text:?}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_on_more_than_half_and_more_than_five_is_a_mass_loss() {
        for (hit, nodes, expected) in [(5, 5, false), (6, 6, true), (6, 11, true), (6, 12, false)] {
            assert_eq!(Guards::default().is_mass_loss(hit, nodes), expected, "{hit} of {nodes}");
        }
    }

    #[test]
    fn a_loss_delay_is_a_duration_zero_or_never() {
        let seconds = |count| Some(LossDelay::For(Duration::from_secs(count)));
        for (json, expected) in [
            (r#""90s""#, seconds(90)),
            ("0", seconds(0)),
            (r#""0""#, seconds(0)),
            (r#""never""#, Some(LossDelay::Never)),
            ("600", None),
            (r#""-1m""#, None),
            ("false", None),
        ] {
            assert_eq!(serde_json::from_str(json).ok(), expected, "{json}");
        }
    }
}
