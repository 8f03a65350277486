//! The control planes that the tests of one process take turns on.

use std::ops::Deref;
use std::sync::{Condvar, Mutex, PoisonError};

use anyhow::Result;
use serde_json::Value;

use crate::wipe::{crd_versions, wipe};
use crate::{ControlPlane, NAMESPACE, lock, must};

/// A control plane that one test has to itself, with our CRDs, our namespace and no Node.
///
/// A start costs many seconds of processor time, so it is handed on to the next test, wiped.
/// `NFD_TEST_CLUSTERS` says how many may run at once; the default is one.
pub struct Cluster(Option<Prepared>);

struct Prepared {
    plane: ControlPlane,
    crds: Vec<Value>,
}

struct Pool {
    idle: Vec<Prepared>,
    taken: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { idle: Vec::new(), taken: 0 });
static RETURNED: Condvar = Condvar::new();

impl Cluster {
    /// Waits for this test's turn. A test must not hold two at once.
    #[track_caller]
    pub fn take() -> Self {
        let limit = std::env::var("NFD_TEST_CLUSTERS").ok().and_then(|count| count.parse().ok());
        let used = {
            let waited =
                RETURNED.wait_while(lock(&POOL), |pool| pool.taken >= limit.unwrap_or(1).max(1));
            let mut pool = waited.unwrap_or_else(PoisonError::into_inner);
            pool.taken += 1;
            pool.idle.pop()
        };
        // From here on a panic gives the turn back.
        let mut cluster = Self(None);
        // One that cannot be wiped, say because its API server was left stopped, is replaced.
        let wiped = used.and_then(|used| used.wiped().ok());
        cluster.0 = Some(must(wiped.map_or_else(Prepared::start, Ok)));
        cluster
    }
}

impl Prepared {
    fn start() -> Result<Self> {
        let plane = ControlPlane::start()?;
        plane.add_namespace(NAMESPACE);
        plane.install_crds()?;
        Ok(Self { crds: crd_versions(&plane)?, plane })
    }

    fn wiped(mut self) -> Result<Self> {
        wipe(&self.plane, &self.crds)?;
        self.crds = crd_versions(&self.plane)?;
        Ok(self)
    }
}

impl Deref for Cluster {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.0.as_ref().expect("`take` has filled it").plane
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let mut pool = lock(&POOL);
        pool.taken -= 1;
        pool.idle.extend(self.0.take());
        RETURNED.notify_one();
    }
}
