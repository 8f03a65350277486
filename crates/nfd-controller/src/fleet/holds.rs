//! What the guards hold, in words, with the command that ends it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use nfd_api::GuardStatus;
use nfd_policy::names::{ALLOW_EVICTION, ALLOW_REMOVAL, without_prefix};
use nfd_policy::{Kind, mention};
use serde::Serialize;

use super::Fleet;
use super::node::Node;
use super::trials::Change;
use crate::events::{Cause, Notice, Target, listed};
use crate::guards::{Key, MassLoss, Memory, Scope, Standing};
use crate::name::Name;

/// The most keys that one command lists. The rest are named once those are released.
const MOST_KEYS: usize = 200;
const SECOND: std::time::Duration = std::time::Duration::from_secs(1);

/// A `NoExecute` taint of one rule object that the eviction guard holds back.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeldTaint {
    /// The taint's key.
    pub key: String,
    /// The NodeFeatureRule that gives it.
    pub object: Name,
    /// The pool that it would hit too hard, unless that is the whole cluster.
    pub pool: Option<Name>,
    /// The nodes that would have been hit within the window.
    pub node_count: usize,
    /// The size of the pool or cluster.
    pub out_of: usize,
    /// The value of the object's annotation that releases it, and keeps what is allowed already.
    pub release: String,
}

/// A change that the loss guard holds back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HeldLoss {
    /// What waits.
    pub change: HeldChange,
    /// The NodeFeatureRule that was edited, or that gives the items.
    pub object: Option<Name>,
    /// What would go, each as its kind and name.
    pub items: Vec<(Kind, Name)>,
    /// The pool that it would hit too hard, unless that is the whole cluster.
    pub pool: Option<Name>,
    /// The nodes that would have lost the worst hit item within the window.
    pub node_count: usize,
    /// The nodes that had it.
    pub out_of: usize,
    /// When the wait ends by itself, if it does.
    pub until: Option<String>,
    /// The command that ends it at once. There is none without a rule object to annotate.
    pub release: Option<String>,
}

/// What the loss guard can hold back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum HeldChange {
    /// A new version of a rule object.
    Edit {
        /// The generation that stays in force; 0 for an object that is new.
        in_force: i64,
    },
    /// A reloaded config, or a change in the namespaces that it selects.
    Config,
    /// What nodes report, or what a master found when it started.
    Input,
}

impl HeldLoss {
    fn subject(&self) -> String {
        let change = match self.change {
            HeldChange::Edit { in_force: 0 } => "the new object is held back".into(),
            HeldChange::Edit { in_force } => {
                format!("the edit is held back, and generation {in_force} stays in force")
            }
            HeldChange::Config => "the new config is held back".into(),
            HeldChange::Input => {
                "the nodes' new features or labels, or the master's new config, are held back"
                    .into()
            }
        };
        let items =
            self.items.iter().map(|(kind, name)| format!("{kind} {}", without_prefix(name)));
        format!("{change}, for the loss of {}", listed(items).unwrap_or_default())
    }

    fn reach(&self) -> String {
        let Self { node_count, out_of, .. } = self;
        let until = self.until.as_ref().map(|time| format!(" until {time}")).unwrap_or_default();
        let pool = in_pool(self.pool.as_ref());
        format!(
            "that would hit {node_count} of {out_of} nodes{pool}. Unless it is undone, it waits{until}"
        )
    }

    /// What ends the wait at once.
    pub fn remedy(&self) -> &str {
        self.release.as_deref().unwrap_or("set guards.lossDelay to 0 in the master's config")
    }
}

impl fmt::Display for HeldLoss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.subject(), self.reach())
    }
}

fn in_pool(pool: Option<&Name>) -> String {
    pool.map(|pool| format!(" in the pool {pool}")).unwrap_or_default()
}

impl Fleet {
    pub(super) fn held_taints(&self) -> Vec<HeldTaint> {
        let mut held = Vec::new();
        for taint in self.eviction_guard.held() {
            held.extend(taint.objects.iter().filter_map(|object| {
                let allowed = &self.rules.entries.get(object)?.allowed.evictions;
                Some(HeldTaint {
                    key: taint.key.clone(),
                    object: object.clone(),
                    pool: taint.scope.pool().cloned(),
                    node_count: taint.hit,
                    out_of: taint.size,
                    release: [allowed.as_slice(), std::slice::from_ref(&taint.key)]
                        .concat()
                        .join(","),
                })
            }));
        }
        held
    }

    pub(super) fn held_losses(&self) -> Vec<HeldLoss> {
        let mut held = Vec::new();
        let of_reports = Vec::from_iter(self.held_reports.iter().filter(|one| one.is_held()));
        held.extend(self.by_object(HeldChange::Input, &of_reports));
        for (change, mass) in &self.trials.held {
            let mass = Vec::from_iter(mass);
            match change {
                Change::Policy => held.extend(self.by_object(HeldChange::Config, &mass)),
                Change::Object(name) => {
                    let in_force = self.in_force.objects.get(name).map_or(0, |one| one.generation);
                    let change = HeldChange::Edit { in_force };
                    held.extend(self.held_loss(change, Some(name), &mass, &mass));
                }
            }
        }
        held
    }

    fn by_object(&self, change: HeldChange, mass: &[&MassLoss]) -> Vec<HeldLoss> {
        let objects: BTreeSet<&Option<Name>> = mass.iter().flat_map(|one| &one.objects).collect();
        let held = objects.into_iter().filter_map(|object| {
            let own = mass.iter().copied().filter(|one| one.objects.contains(object));
            self.held_loss(change, object.as_ref(), &own.collect::<Vec<_>>(), mass)
        });
        held.collect()
    }

    /// A change waits for all of its losses, so the command names all.
    fn held_loss(
        &self,
        change: HeldChange,
        object: Option<&Name>,
        own: &[&MassLoss],
        all: &[&MassLoss],
    ) -> Option<HeldLoss> {
        let worst = own.iter().max_by_key(|one| (one.scope == Scope::Cluster, one.hit))?;
        let items: BTreeSet<_> =
            own.iter().map(|one| (one.key.kind, one.key.name.clone())).collect();
        let mut objects = self.rules.present();
        let annotated = objects.clone().find(|(name, _)| Some(*name) == object).or(objects.next());
        let release = annotated.map(|(name, entry)| {
            let keys: BTreeSet<&str> =
                all.iter().map(|one| without_prefix(one.key.listed())).collect();
            let allowed = entry.allowed.removals.iter().map(String::as_str);
            let keys = Vec::from_iter(allowed.chain(keys.into_iter().take(MOST_KEYS)));
            format!("kubectl annotate --overwrite nfr {name} {ALLOW_REMOVAL}={}", keys.join(","))
        });
        Some(HeldLoss {
            change,
            object: object.cloned(),
            items: items.into_iter().collect(),
            pool: worst.scope.pool().cloned(),
            node_count: worst.hit.min(worst.hold.out_of),
            out_of: worst.hold.out_of,
            until: match all.iter().map(|one| one.standing).max()? {
                Standing::HeldUntil(time) => Some(time.rounded_up(SECOND).to_string()),
                _ => None,
            },
            release,
        })
    }

    pub(super) fn holds_loss_on(&self, node: &Node) -> bool {
        let tried = self.trials.joint.as_ref().and_then(|trial| trial.nodes.get(node.state.name()));
        node.doubt.is_some() || tried.is_some_and(|tried| !tried.losses.is_empty())
    }

    /// By rule object. What concerns none is told on one of the Nodes.
    pub(super) fn hold_notices(&self) -> BTreeMap<Option<Name>, Vec<Notice>> {
        let mut notices: BTreeMap<Option<Name>, Vec<Notice>> = BTreeMap::new();
        let target_of = |object: &Name| Some(self.rules.entries.get(object)?.target.clone());
        for HeldTaint { key, object, pool, node_count, out_of, release } in self.held_taints() {
            let subject =
                format!("the NoExecute taint {key} is held back{}", in_pool(pool.as_ref()));
            let detail = format!(
                "it could evict pods from {node_count} of {out_of} nodes. To release it: \
                 kubectl annotate --overwrite nfr {object} {ALLOW_EVICTION}={release}"
            );
            let notice = |target| Notice::new(target, Cause::EvictionHeld, &subject, &detail);
            let notice = target_of(&object).map(notice);
            notices.entry(Some(object)).or_default().extend(notice);
        }
        for held in self.held_losses() {
            let detail = format!("{}. To release it: {}", held.reach(), held.remedy());
            let any_node = || self.nodes.values().find(|node| self.holds_loss_on(node));
            let target =
                held.object.as_ref().map_or_else(|| any_node().map(Node::target), target_of);
            let notice = |target| Notice::new(target, Cause::LossHeld, &held.subject(), &detail);
            notices.entry(held.object.clone()).or_default().extend(target.map(notice));
        }
        notices
    }

    /// What each object's status keeps for the guards. What no rule speaks of goes to the first.
    pub(super) fn memories(&self) -> BTreeMap<&Name, GuardStatus> {
        let mut memory = Memory::default();
        self.eviction_guard.save(&mut memory);
        self.loss_guard.save(&mut memory);
        let mut homes: BTreeMap<Key, Option<&Name>> = BTreeMap::new();
        memory.write(|key| {
            *homes.entry(key.clone()).or_insert_with(|| {
                let giving = self.rules.present().find(|(_, entry)| {
                    let mut rules = entry.in_force.iter().flat_map(|one| one.all_rules());
                    rules.any(|rule| mention(rule.spec(), &key.name).is_some())
                });
                giving.or(self.rules.present().next()).map(|(name, _)| name)
            })
        })
    }

    pub(super) fn selector_warning(&self) -> Option<Notice> {
        let (selected, own) = (self.policy.namespaces.as_ref()?, &self.config.namespace);
        let subject = match selected.is_empty() {
            true => "picks no namespace, so no NodeFeature counts",
            false if selected.contains(own) || self.serves_grpc => return None,
            false => "does not pick the master's own namespace, so no worker's NodeFeature counts",
        };
        let subject = format!("restrictions.nodeFeatureNamespaceSelector {subject}");
        let (name, namespace, uid) = (own.clone(), String::new(), String::new());
        let target = Target { kind: "Namespace", namespace, name, uid };
        let advice =
            format!("mend the selector, or give the namespace {own} the labels that it asks for");
        Some(Notice::new(target, Cause::NamespaceNotSelected, &subject, &advice))
    }
}
