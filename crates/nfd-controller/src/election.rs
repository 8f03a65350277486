//! Leader election on a Lease, in the form that client-go uses, so that it works beside upstream.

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

    /// A client whose requests end before another replica can lead.
    pub(crate) fn limit(&self, client: &Client) -> Client {
        match self.term.as_ref().and_then(|term| *term.borrow()) {
            Some(term) => {
                client.with_deadline(term.expires.saturating_duration_since(Instant::now()))
            }
            None => client.clone(),
        }
    }
}

pub(crate) struct Elector {
    client: Client,
    config: watch::Receiver<Arc<Config>>,
    identity: String,
    leases: ApiPath,
    /// A reload does not change it, or two Leases could each have a leader.
    lease_name: String,
    term: watch::Sender<Option<Term>>,
    /// The Lease as this replica last wrote it, while that is believed to be its latest version.
    held: Option<Lease>,
    /// Another holder's last record, and when it was first seen. Clocks of other hosts are not trusted.
    observed: Option<(LeaseSpec, Instant)>,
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
            held: None,
            observed: None,
        }
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<Option<Term>> {
        self.term.subscribe()
    }

    /// Competes for the Lease until `stop`, and then gives it up.
    pub(crate) async fn run(mut self, stop: CancellationToken) {
        let mut outage = Outage::default();
        while !stop.is_cancelled() {
            let config = self.config.borrow().clone();
            let timing = &config.leader_election;
            if config.no_publish {
                // It must not keep a master that does write from leading.
                self.release().await;
            } else {
                match self.try_to_lead(timing).await {
                    Ok(()) => outage.ended("the Lease can be reached again"),
                    Err(error) if error.is_conflict() => {}
                    Err(error) => outage.failed(&error),
                }
            }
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

    async fn try_to_lead(&mut self, timing: &LeaderElection) -> Result<(), Error> {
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
        if let Some(holder) = self.other_holder(spec, is_new) {
            self.set_term(None, &format!("{holder} has taken the Lease; standing by"));
            return Ok(());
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
        Ok(())
    }

    /// Who else holds the Lease, unless they have been silent for its whole duration. If the Lease
    /// was deleted, its last holder does not know yet, and still counts.
    fn other_holder(&mut self, spec: &LeaseSpec, is_deleted: bool) -> Option<String> {
        if !is_deleted && self.observed.as_ref().is_none_or(|(seen, _)| seen != spec) {
            self.observed = Some((spec.clone(), Instant::now()));
        }
        let (spec, since) = self.observed.as_ref()?;
        let duration = Duration::from_secs(
            spec.lease_duration_seconds.unwrap_or(0).max(0).unsigned_abs().into(),
        );
        let is_other = |holder: &String| !holder.is_empty() && *holder != self.identity;
        spec.holder_identity.clone().filter(|holder| is_other(holder) && since.elapsed() < duration)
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
