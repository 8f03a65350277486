//! A certificate authority for tests.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use nfd_tests::Scratch;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// The PEM texts of a TLS Secret.
#[derive(Clone)]
pub struct Secret {
    pub ca: String,
    pub cert: String,
    pub key: String,
}

fn named(common_name: &str, hosts: &[&str]) -> CertificateParams {
    let hosts: Vec<_> = hosts.iter().map(ToString::to_string).collect();
    let mut params = CertificateParams::new(hosts).unwrap();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = named(name, &[]);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn for_master(&self) -> Secret {
        self.sign(named("master", &["127.0.0.1", "nfd-master"]))
    }

    pub fn for_node(&self, node: &str) -> Secret {
        self.sign(named(node, &[]))
    }

    pub fn for_host(&self, host: &str) -> Secret {
        self.sign(named("worker", &[host]))
    }

    pub fn expired(&self, node: &str) -> Secret {
        let mut params = named(node, &[]);
        params.not_after = rcgen::date_time_ymd(2001, 1, 1);
        self.sign(params)
    }

    fn sign(&self, params: CertificateParams) -> Secret {
        let key = KeyPair::generate().unwrap();
        let cert = params.signed_by(&key, &self.0).unwrap().pem();
        Secret { ca: self.0.pem(), cert, key: key.serialize_pem() }
    }
}

/// A Secret as the kubelet mounts it.
pub struct Mounted(Scratch);

impl Secret {
    pub fn mount(&self) -> Mounted {
        let mounted = Mounted(Scratch::new().unwrap());
        mounted.swap(self);
        for name in ["ca", "cert", "key"] {
            symlink(format!("..data/{name}"), mounted.path(name)).unwrap();
        }
        mounted
    }
}

impl Mounted {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn swap(&self, Secret { ca, cert, key }: &Secret) {
        let version = format!("..{}", fs::read_dir(self.0.path()).unwrap().count());
        for (name, text) in [("ca", ca), ("cert", cert), ("key", key)] {
            self.0.write(&format!("{version}/{name}"), text);
        }
        symlink(version, self.path("..next")).unwrap();
        fs::rename(self.path("..next"), self.path("..data")).unwrap();
    }

    /// The flags that give it to one of our daemons.
    pub fn flags(&self) -> [String; 3] {
        ["ca", "cert", "key"].map(|name| format!("-{name}-file={}", self.path(name).display()))
    }
}
