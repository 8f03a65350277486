//! Service accounts with chosen permissions.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::scratch::unique;
use crate::{Api, ControlPlane, NAMESPACE, Request, audit, chart, items, must, text, until};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

/// The permissions that the chart gives to one of its service accounts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// nfd-master's.
    Master,
    /// nfd-worker's.
    Worker,
    /// nfd-worker's, when `worker.ownerRefs` has `node`.
    NodeOwnedWorker,
    /// nfd-gc's.
    Gc,
    /// nfd-topology-updater's.
    TopologyUpdater,
    /// Those of the job that runs `nfd-master -prune`.
    Prune,
}

#[derive(Clone, Copy)]
enum Scope {
    Cluster,
    Namespace,
}

impl Role {
    /// Its files in the chart's `rbac` folder.
    fn files(self) -> &'static [(&'static str, Scope)] {
        match self {
            Self::Master => &[("master", Scope::Cluster), ("master-lease", Scope::Namespace)],
            Self::Worker => &[("worker", Scope::Namespace)],
            Self::NodeOwnedWorker => {
                &[("worker", Scope::Namespace), ("worker-node", Scope::Cluster)]
            }
            Self::Gc => &[("gc", Scope::Cluster)],
            Self::TopologyUpdater => &[("topology-updater", Scope::Cluster)],
            Self::Prune => &[("prune", Scope::Cluster)],
        }
    }

    /// The files that `worker.compactFeatures` adds.
    fn compact_files(self) -> &'static [(&'static str, Scope)] {
        match self {
            Self::Master => &[("master-compact", Scope::Namespace)],
            Self::Worker | Self::NodeOwnedWorker => &[("worker-compact", Scope::Namespace)],
            Self::Gc | Self::TopologyUpdater | Self::Prune => &[],
        }
    }
}

/// A service account in [`NAMESPACE`] that no other test uses, and whose requests are recorded.
#[derive(Clone)]
pub struct User {
    name: String,
    api: Api,
    admin: Api,
    kubeconfig: PathBuf,
    audit_log: PathBuf,
}

impl ControlPlane {
    /// A new user with exactly the chart's permissions for `role`.
    #[track_caller]
    pub fn user(&self, role: Role) -> User {
        self.user_from(role.files())
    }

    /// The same with `worker.compactFeatures` on.
    #[track_caller]
    pub fn compact_user(&self, role: Role) -> User {
        self.user_from(&[role.files(), role.compact_files()].concat())
    }

    #[track_caller]
    fn user_from(&self, files: &[(&str, Scope)]) -> User {
        let user = self.new_user();
        for (file, scope) in files {
            let rules = must(std::fs::read_to_string(chart().join(format!("rbac/{file}.yaml"))));
            user.bind(&rules, *scope);
        }
        user
    }

    /// A new user with a list of RBAC rules that hold in every namespace.
    #[track_caller]
    pub fn user_with(&self, rules: Value) -> User {
        let user = self.new_user();
        user.grant(rules);
        user
    }

    #[track_caller]
    fn new_user(&self) -> User {
        let name = format!("user-{}", unique());
        let accounts = format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts");
        self.create(&accounts, json!({"metadata": {"name": name}}));
        let request = json!({"spec": {"expirationSeconds": 365 * 24 * 3600}});
        let issued = self.create(&format!("{accounts}/{name}/token"), request);
        let token = text(&issued["status"]["token"]);
        User {
            name: format!("system:serviceaccount:{NAMESPACE}:{name}"),
            api: self.with_token(token),
            admin: Api::clone(self),
            kubeconfig: self.kubeconfig(token, self.port()),
            audit_log: self.files().path().join("audit.log"),
        }
    }
}

impl User {
    /// Sends requests as this user.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// The path of a kubeconfig for this user.
    pub fn kubeconfig(&self) -> &std::path::Path {
        &self.kubeconfig
    }

    /// Adds RBAC rules that hold in every namespace, and waits until they are in force.
    #[track_caller]
    pub fn grant(&self, rules: Value) {
        self.bind(&format!("  {rules}"), Scope::Cluster);
    }

    /// All of its requests so far, the refused ones too, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        audit::requests(&self.audit_log, &self.name)
    }

    /// How many of its requests had this verb and resource.
    pub fn count(&self, verb: &str, resource: &str) -> usize {
        self.requests().iter().filter(|r| r.verb == verb && r.resource == resource).count()
    }

    /// How many of its requests were [writes](Request::is_write).
    pub fn writes(&self) -> usize {
        self.requests().iter().filter(|request| request.is_write()).count()
    }

    #[track_caller]
    fn bind(&self, rules_yaml: &str, scope: Scope) {
        let name = format!("grant-{}", unique());
        let role = format!("metadata:\n  name: {name}\nrules:\n{rules_yaml}");
        let role = self.admin.create_yaml(&format!("{RBAC}/clusterroles"), &role);
        let bindings = match scope {
            Scope::Cluster => format!("{RBAC}/clusterrolebindings"),
            Scope::Namespace => format!("{RBAC}/namespaces/{NAMESPACE}/rolebindings"),
        };
        let binding = json!({
            "metadata": {"name": name},
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "User", "name": self.name}],
        });
        self.admin.create(&bindings, binding);
        // The authorizer learns of roles and bindings through a watch.
        until("the role is in force", || items(&role["rules"]).iter().all(|rule| self.may(rule)));
    }

    fn may(&self, rule: &Value) -> bool {
        let resource = text(&rule["resources"][0]);
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let review = json!({"spec": {"user": self.name, "resourceAttributes": {
            "namespace": NAMESPACE,
            "group": rule["apiGroups"][0],
            "resource": resource,
            "subresource": subresource,
            "name": rule["resourceNames"][0],
            "verb": rule["verbs"][0],
        }}});
        let answer =
            self.admin.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review);
        answer["status"]["allowed"] == true
    }
}
