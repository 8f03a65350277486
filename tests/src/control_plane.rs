//! etcd and kube-apiserver on loopback.

use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result};
use serde_json::json;

use crate::api::http_post;
use crate::scratch::unique;
use crate::tools::{ETCD, KUBE_APISERVER};
use crate::{Api, Process, Scratch, Signal, chart, free_port, http_get, lock, must, run};

/// A control plane of its own, with nothing installed. It ends on drop.
/// It dereferences to the administrator's [`Api`]. Tests share one through [`crate::Cluster`].
pub struct ControlPlane {
    admin: Api,
    flags: &'static [&'static str],
    // Dropped in this order.
    api_server: Mutex<Option<Process>>,
    etcd: Mutex<Etcd>,
    files: Scratch,
}

struct Etcd {
    process: Process,
    url: String,
}

impl ControlPlane {
    /// Starts both servers, after installing them if need be, and waits until they answer.
    pub fn start() -> Result<Self> {
        Self::start_with(&[])
    }

    /// The same, with more flags for the API server.
    pub fn start_with(flags: &'static [&'static str]) -> Result<Self> {
        let files = Scratch::new()?;
        // The second is the address of its Service, which pods in emulated guests call.
        let serving =
            rcgen::generate_simple_self_signed(["127.0.0.1", "10.0.0.1"].map(String::from))?;
        files.write("serving.crt", serving.cert.pem());
        files.write("serving.key", serving.signing_key.serialize_pem());
        let accounts = rcgen::KeyPair::generate()?;
        files.write("accounts.key", accounts.serialize_pem());
        files.write("accounts.pub", accounts.public_key_pem());
        let token = secret()?;
        files.write("tokens.csv", format!("{token},admin,admin,system:masters\n"));
        files.write("audit.json", crate::audit::policy().to_string());

        let admin = Api::new(free_port(), &serving.cert.pem(), &token)?;
        let etcd = Mutex::new(start_etcd(&files)?);
        let plane = Self { admin, flags, api_server: Mutex::new(None), etcd, files };
        plane.try_start_api_server()?;
        Ok(plane)
    }

    /// The folder with its keys and logs, where tests may put files too.
    pub fn files(&self) -> &Scratch {
        &self.files
    }

    /// Reads something of the API server's process, if it runs.
    pub fn of_api_server<T>(&self, read: impl FnOnce(&Process) -> T) -> Option<T> {
        lock(&self.api_server).as_ref().map(read)
    }

    /// Reads something of etcd's process.
    pub fn of_etcd<T>(&self, read: impl FnOnce(&Process) -> T) -> T {
        read(&lock(&self.etcd).process)
    }

    /// Installs the chart's CRDs, and waits until they are served.
    pub fn install_crds(&self) -> Result<()> {
        let folder = chart().join("crds");
        for file in std::fs::read_dir(&folder).with_context(|| folder.display().to_string())? {
            let documents = std::fs::read_to_string(file?.path())?;
            let definitions = documents.split("\n---").filter(|part| part.contains("apiVersion"));
            definitions.for_each(|definition| self.add_crd(definition));
        }
        Ok(())
    }

    /// Writes a kubeconfig for the administrator, whose requests are not recorded.
    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.kubeconfig(self.admin.token(), self.port())
    }

    /// Writes a kubeconfig that presents `token` to a port of 127.0.0.1.
    pub fn kubeconfig(&self, token: &str, port: u16) -> PathBuf {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "local",
            "clusters": [{"name": "local", "cluster": {
                "server": format!("https://127.0.0.1:{port}"),
                "certificate-authority": self.files.path().join("serving.crt"),
            }}],
            "users": [{"name": "local", "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
        });
        self.files.write(&format!("kubeconfig-{}", unique()), config.to_string())
    }

    /// Kills the API server. etcd keeps the objects.
    pub fn stop_api_server(&self) {
        *lock(&self.api_server) = None;
    }

    /// Starts the API server again on the same port, and waits until it is ready.
    #[track_caller]
    pub fn start_api_server(&self) {
        must(self.try_start_api_server());
    }

    /// Stops and starts the API server, which ends all watches and empties its watch cache.
    #[track_caller]
    pub fn restart_api_server(&self) {
        self.stop_api_server();
        self.start_api_server();
    }

    /// Drops etcd's history, so that older continue tokens expire. The API server still resumes
    /// watches from its own cache; to end those too, restart it.
    #[track_caller]
    pub fn compact_etcd(&self) {
        let url = lock(&self.etcd).url.clone();
        let now = must(http_post(&format!("{url}/v3/kv/range"), &json!({"key": "AA=="})));
        let request = json!({"revision": now["header"]["revision"], "physical": true});
        must(http_post(&format!("{url}/v3/kv/compaction"), &request));
    }

    /// Copies etcd's data, for [`restore_etcd`](Self::restore_etcd).
    #[track_caller]
    pub fn back_up_etcd(&self) {
        let etcd = lock(&self.etcd);
        etcd.process.signal(Signal::SIGSTOP);
        must(run(Command::new("cp").args(["-R", "etcd", "backup"]).current_dir(self.files.path())));
        etcd.process.signal(Signal::SIGCONT);
    }

    /// Stops both servers, and starts them on the backup. Resource versions go back with it.
    #[track_caller]
    pub fn restore_etcd(&self) {
        self.stop_api_server();
        lock(&self.etcd).process.kill();
        let data = self.files.path().join("etcd");
        must(std::fs::remove_dir_all(&data));
        must(std::fs::rename(self.files.path().join("backup"), data));
        *lock(&self.etcd) = must(start_etcd(&self.files));
        self.start_api_server();
    }

    fn try_start_api_server(&self) -> Result<()> {
        let mut command = Command::new(KUBE_APISERVER.path()?);
        command.current_dir(self.files.path()).env_clear().args([
            &format!("--etcd-servers={}", lock(&self.etcd).url),
            &format!("--secure-port={}", self.port()),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=serving.crt",
            "--tls-private-key-file=serving.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.0.0.0/24",
            // With no controller to lift it, every new Node would keep a not-ready taint.
            "--disable-admission-plugins=TaintNodesByCondition",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--allow-privileged=true",
            "--audit-policy-file=audit.json",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=4000",
        ]);
        command.args(self.flags);
        // Trades memory for a quicker start.
        command.env("GOGC", "300");
        let server = Process::spawn(command, self.files.path())?;
        server.until_up(|| self.send("GET", "/readyz", "", "").is_ok_and(|r| r.status == 200))?;
        *lock(&self.api_server) = Some(server);
        Ok(())
    }
}

impl Deref for ControlPlane {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.admin
    }
}

fn start_etcd(files: &Scratch) -> Result<Etcd> {
    let [url, peer] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
    let mut command = Command::new(ETCD.path()?);
    command.current_dir(files.path()).env_clear().args([
        "--data-dir=etcd",
        &format!("--listen-client-urls={url}"),
        &format!("--advertise-client-urls={url}"),
        &format!("--listen-peer-urls={peer}"),
        &format!("--initial-advertise-peer-urls={peer}"),
        &format!("--initial-cluster=default={peer}"),
        "--quota-backend-bytes=8589934592",
    ]);
    // Unlike a flag, a variable is ignored by a version that does not know it.
    command.env("ETCD_UNSAFE_NO_FSYNC", "true");
    let etcd = Process::spawn(command, files.path())?;
    etcd.until_up(|| http_get(&format!("{url}/health")).is_ok_and(|reply| reply.status == 200))?;
    Ok(Etcd { process: etcd, url })
}

fn secret() -> Result<String> {
    let mut bytes = [0; 16];
    std::io::Read::read_exact(&mut std::fs::File::open("/dev/urandom")?, &mut bytes)?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}
