//! Rules that match a node's features and give labels, annotations, extended resources and taints.
//!
//! Compile each [`Rule`] once, then run the compiled rules in order in one [`Evaluation`] per node.
//!
//! ```
//! use nfd_features::{Features, InstanceSet};
//! use nfd_rules::{CompiledRule, Evaluation};
//!
//! let rule = CompiledRule::new(serde_json::from_str(r#"{
//!     "name": "nvidia",
//!     "labels": {"gpu": "true"},
//!     "matchFeatures": [{
//!         "feature": "pci.device",
//!         "matchExpressions": {"vendor": {"op": "In", "value": ["10de"]}}
//!     }]
//! }"#)?);
//! let mut features = Features::default();
//! features.instances.insert("pci.device".into(), InstanceSet::from_iter([[("vendor", "10de")]]));
//!
//! let outputs = Evaluation::new(&features).run(&rule)?.expect("the rule matches");
//! assert_eq!(outputs.labels.get("gpu"), Some("true"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod budget;
mod error;
mod evaluation;
mod explain;
mod expression;
mod matched;
mod memo;
mod node;
mod quantity;
mod resource;
mod rule;
mod scope;
mod spec;
mod spelling;
mod taint;
mod term;
#[cfg(test)]
mod tests;

pub use error::{ExpressionError, RuleError};
pub use evaluation::Evaluation;
pub use explain::{Actual, Explanation, ExpressionReport, NameReport, TermReport, Verdict};
pub use node::any_reads_of_node;
pub use quantity::parse_quantity;
pub use resource::Resource;
pub use rule::{CompiledRule, Outputs};
pub use scope::RULE_MATCHED;
pub use spec::{
    Branch, COUNT, Expression, GroupRule, NODE_INFO, NODE_LABEL, Op, Rule, TemplateField, Term,
    ValueType,
};
pub use taint::{Effect, Taint};

/// Gives an enum of names its string form. A name that is not listed is kept in `Unknown`, so that
/// it fails one rule and not the whole object.
macro_rules! open_enum {
    ($type:ident { $($variant:ident = $name:literal),* $(,)? }) => {
        impl $type {
            /// The name, as written in a rule.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Unknown(name) => name,
                }
            }
        }

        impl From<String> for $type {
            fn from(name: String) -> Self {
                match name.as_str() {
                    $($name => Self::$variant,)*
                    _ => Self::Unknown(name),
                }
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.as_str().to_owned()
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(crate) use open_enum;
