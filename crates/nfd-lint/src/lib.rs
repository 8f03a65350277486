//! Reads rule files and feature files as people keep them, and finds the faults in rules.
//!
//! ```
//! let mut files = nfd_lint::RuleFiles::default();
//! files.add(nfd_yaml::Yaml::parse("gpu.yaml", r#"
//! apiVersion: nfd.k8s-sigs.io/v1alpha1
//! kind: NodeFeatureRule
//! metadata: {name: gpu}
//! spec:
//!   rules:
//!     - name: nvidia
//!       labels: {gpu: "true"}
//!       matchFeatures:
//!         - feature: pci.device
//!           matchExpressions:
//!             vendor: {op: In, value: ["0x10DE"]}
//! "#));
//!
//! assert_eq!(files.read().sets[0].rules().len(), 1);
//! let findings = files.lint(&nfd_policy::Config::default()).findings;
//! assert_eq!((findings[0].line, &*findings[0].help), (Some(12), r#"write "10de""#));
//! ```

mod files;
mod finding;
mod findings;
mod lint;
mod nodes;
mod objects;
mod sets;
mod suggest;
mod suite;

pub use files::{Group, RuleFiles, Rules};
pub use finding::{Check, Excerpt, Finding, Severity};
pub use lint::{Lint, lint_terms};
pub use nodes::{NodeFiles, NodeReports};
pub use suite::{Case, Expect, ExpectedTaints, Mismatch, Suite, SuiteFile, SuitePart};
