//! Leader election on a Lease, in the form that client-go uses, so that it works beside upstream.

#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use nfd_api::{ApiPath, Client, Error, LEASES, Outage};
use nfd_policy::{Config, LeaderElection};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

/// A standby looks at least this often, so that a released Lease is taken within a second.
const POLL: Duration = Duration::from_secs(1);
const RELEASE_DEADLINE: Duration = Duration::from_secs(3);

/// The times that one renewal of the Lease is good for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    /// No request may start after this.
    writes_until: Instant,
    /// Another replica may lead from this on.
    expires: Instant,
}

/// Asked before every write.
#[derive(Clone)]
pub(crate) struct Gate {
    /// `None` without leader election.
    pub(crate) term: Option<watch::Receiver<Option<Term>>>,
    pub(crate) config: watch::Receiver<Arc<Config>>,
}

impl Gate {
    /// It goes by the clock, so it is right even just after the process was frozen.
    pub(crate) fn is_leading(&self) -> bool {
        self.term
            .as_ref()
            .is_none_or(|term| term.borrow().is_some_and(|term| Instant::now() < term.writes_until))
    }

    pub(crate) fn may_write(&self) -> bool {
        self.is_leading() && !self.config.borrow().no_publish
    }

    /// A client whose requests, however many, end before another replica can lead.
    pub(crate) fn limit(&self, client: &Client) -> Client {
        match &self.term {
            Some(term) => {
                client.until(term.borrow().map_or_else(Instant::now, |term| term.expires))
            }
            None => client.clone(),
        }
    }
}

/// What this replica can expect of the election.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prospect {
    /// It leads, or knows of no live leader, and so may lead soon.
    Good,
    /// Another replica keeps renewing the Lease, or this one does not compete.
    Standby,
    /// It cannot read or write the Lease.
    CutOff,
}

pub(crate) struct Elector {
    client: Client,
    config: watch::Receiver<Arc<Config>>,
    identity: String,
    leases: ApiPath,
    /// A reload does not change it, or two Leases could each have a leader.
    lease_name: String,
    term: watch::Sender<Option<Term>>,
    prospect: watch::Sender<Prospect>,
    /// The Lease as this replica last wrote it, while that is believed to be its latest version.
    held: Option<Lease>,
    /// Another holder's last record, and when it was first seen. Clocks of other hosts are not trusted.
    observed: Option<(LeaseSpec, Instant)>,
    /// Whether that record replaced another, and so is not just what a dead leader left.
    has_seen_renewal: bool,
}

impl Elector {
    pub(crate) fn new(client: Client, config: watch::Receiver<Arc<Config>>, host: &str) -> Self {
        let start = config.borrow().clone();
        Self {
            client,
            config,
            identity: format!("{host}_{:032x}", fastrand::u128(..)),
            leases: LEASES.within(&start.namespace),
            lease_name: start.leader_election.lease_name.clone(),
            term: watch::Sender::new(None),
            prospect: watch::Sender::new(Prospect::Good),
            held: None,
            observed: None,
            has_seen_renewal: false,
        }
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<Option<Term>> {
        self.term.subscribe()
    }

    pub(crate) fn prospects(&self) -> watch::Receiver<Prospect> {
        self.prospect.subscribe()
    }

    /// Competes for the Lease until `stop`, and then gives it up.
    pub(crate) async fn run(mut self, stop: CancellationToken) {
        let mut outage = Outage::default();
        while !stop.is_cancelled() {
            let config = self.config.borrow().clone();
            let timing = &config.leader_election;
            let prospect = if config.no_publish {
                // It must not keep a master that does write from leading.
                self.release().await;
                Prospect::Standby
            } else {
                match self.try_to_lead(timing).await {
                    Ok(prospect) => {
                        outage.ended("the Lease can be reached again");
                        prospect
                    }
                    Err(error) if error.is_conflict() => Prospect::Good,
                    Err(error) => {
                        outage.failed(&error);
                        Prospect::CutOff
                    }
                }
            };
            self.prospect.send_if_modified(|old| std::mem::replace(old, prospect) != prospect);
            if self.term.borrow().is_some_and(|term| Instant::now() >= term.writes_until) {
                self.set_term(None, "could not renew the Lease in time; standing by");
            }
            let period = timing.retry_period.to_std();
            stop.run_until_cancelled(sleep(if self.held.is_some() {
                period
            } else {
                period.min(POLL)
            }))
            .await;
        }
        self.release().await;
    }

    async fn try_to_lead(&mut self, timing: &LeaderElection) -> Result<Prospect, Error> {
        let (duration, deadline) = (timing.lease_duration.to_std(), timing.renew_deadline.to_std());
        // Half, so that one request that hangs leaves time for another.
        let client = self.client.with_deadline(deadline / 2);
        let path = self.leases.named(&self.lease_name);
        let mut lease = match self.held.take() {
            Some(lease) => lease,
            None => match client.get(&path).await {
                Err(error) if error.is_not_found() => Lease::default(),
                found => found?,
            },
        };
        let is_new = lease.metadata.resource_version.is_none();
        let spec = lease.spec.get_or_insert_default();
        if let Some((holder, prospect)) = self.other_holder(spec, is_new) {
            self.set_term(None, &format!("{holder} has taken the Lease; standing by"));
            return Ok(prospect);
        }

        let (start, now) = (Instant::now(), MicroTime(jiff::Timestamp::now()));
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(duration.as_secs_f64().ceil() as i32);
        lease.metadata.name = Some(self.lease_name.clone());
        let written = if is_new {
            client.create(&self.leases, &lease).await
        } else {
            client.replace(&path, &lease).await
        }?;
        lease.metadata.resource_version = Some(written.resource_version);
        lease.metadata.managed_fields = None;
        self.held = Some(lease);
        self.observed = None;
        let term = Term { writes_until: start + deadline, expires: start + duration };
        self.set_term(Some(term), &format!("leading, as {}", self.identity));
        Ok(Prospect::Good)
    }

    /// Who else holds the Lease, unless they have been silent for its whole duration. If the Lease
    /// was deleted, its last holder does not know yet, and still counts.
    fn other_holder(&mut self, spec: &LeaseSpec, is_deleted: bool) -> Option<(String, Prospect)> {
        if !is_deleted && self.observed.as_ref().is_none_or(|(seen, _)| seen != spec) {
            self.has_seen_renewal = self.observed.replace((spec.clone(), Instant::now())).is_some();
        }
        let (spec, since) = self.observed.as_ref()?;
        let duration = Duration::from_secs(
            spec.lease_duration_seconds.unwrap_or(0).max(0).unsigned_abs().into(),
        );
        let is_other = |holder: &String| !holder.is_empty() && *holder != self.identity;
        let silence = since.elapsed();
        let holder =
            spec.holder_identity.clone().filter(|one| is_other(one) && silence < duration)?;
        let is_alive = self.has_seen_renewal && silence < duration / 2;
        Some((holder, if is_alive { Prospect::Standby } else { Prospect::Good }))
    }

    fn set_term(&self, term: Option<Term>, on_change: &str) {
        if self.term.send_replace(term).is_some() != term.is_some() {
            tracing::info!("{on_change}");
        }
    }

    async fn release(&mut self) {
        self.set_term(None, "giving up the Lease");
        let Some(mut lease) = self.held.take() else { return };
        let spec = lease.spec.get_or_insert_default();
        spec.holder_identity = Some(String::new());
        spec.lease_duration_seconds = Some(1);
        let (client, path) =
            (self.client.with_deadline(RELEASE_DEADLINE), self.leases.named(&self.lease_name));
        if let Err(error) = client.replace(&path, &lease).await {
            tracing::warn!("{error}; a standby will lead once the Lease has run out");
        }
    }
}
