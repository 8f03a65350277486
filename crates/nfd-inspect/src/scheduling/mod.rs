//! What pods need of nodes, and so who depends on what NFD writes.
//!
//! Pods are many, so each is looked at as it arrives and then dropped. What is kept of them is a
//! tally by owner, of bounded size.

mod decode;
mod impact;
mod placement;
mod pod;
mod read;
mod tally;
#[cfg(test)]
mod tests;
mod uses;

pub use decode::{PodSource, PodSourceDecoder, WorkloadKind, WorkloadName};
pub use impact::{Harm, Hit, Impact};
pub use pod::{Demand, DemandKind, Miss, NearMiss, PodExplanation};
pub use tally::Survey;
pub use uses::{Reliance, RuleUse, Use, Uses};
