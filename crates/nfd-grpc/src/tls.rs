//! Mutual TLS from files that may change at any time.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::SetupError;

/// The PEM files of one side. They are read for each connection, so a change applies at once.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TlsFiles {
    /// The authorities that may sign the other side's certificate.
    pub ca: PathBuf,
    /// This side's certificate, followed by any intermediates.
    pub cert: PathBuf,
    /// This side's private key.
    pub key: PathBuf,
}

/// From the paths of the CA, the certificate and the key, in that order.
impl From<[PathBuf; 3]> for TlsFiles {
    fn from([ca, cert, key]: [PathBuf; 3]) -> Self {
        Self { ca, cert, key }
    }
}

/// The bytes of the CA, certificate and key files, or why each cannot be read.
type Contents = [Result<Vec<u8>, String>; 3];

pub(crate) struct Credentials {
    roots: Arc<RootCertStore>,
    own: Arc<SingleCertAndKey>,
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but needs only a C compiler")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn fault(path: &Path, cause: impl Display) -> SetupError {
    SetupError::File { path: path.to_owned(), cause: cause.to_string() }
}

fn certificates(path: &Path, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, SetupError> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    let all = all.ok().filter(|all| !all.is_empty());
    all.ok_or_else(|| fault(path, "expected one or more whole PEM certificates"))
}

impl TlsFiles {
    fn read(&self) -> Contents {
        [&self.ca, &self.cert, &self.key]
            .map(|path| std::fs::read(path).map_err(|error| error.to_string()))
    }

    fn parse(&self, [ca, cert, key]: &Contents) -> Result<Credentials, SetupError> {
        let ca = ca.as_ref().map_err(|error| fault(&self.ca, error))?;
        let cert = cert.as_ref().map_err(|error| fault(&self.cert, error))?;
        let key = key.as_ref().map_err(|error| fault(&self.key, error))?;
        let mut roots = RootCertStore::empty();
        for authority in certificates(&self.ca, ca)? {
            roots.add(authority).map_err(|error| fault(&self.ca, error))?;
        }
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| fault(&self.key, "expected an unencrypted PEM private key"))?;
        let own = CertifiedKey::from_der(certificates(&self.cert, cert)?, key, &provider());
        let own = own.map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                fault(&self.key, format_args!("this is not the key of {}", self.cert.display()))
            }
            rustls::Error::InvalidCertificate(cause) => {
                fault(&self.cert, format_args!("expected an X.509 version 3 certificate: {cause}"))
            }
            other => fault(&self.key, other),
        })?;
        Ok(Credentials { roots: Arc::new(roots), own: Arc::new(own.into()) })
    }
}

type Configure<Config> = fn(Credentials) -> Result<Config, Box<dyn std::error::Error>>;

pub(crate) const SERVER: Configure<ServerConfig> = |Credentials { roots, own }| {
    let verifier = WebPkiClientVerifier::builder_with_provider(roots, provider()).build()?;
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(own);
    config.alpn_protocols = vec![b"h2".into()];
    // A resumed session would let a certificate outlive its expiry.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(config)
};

pub(crate) const CLIENT: Configure<ClientConfig> = |Credentials { roots, own }| {
    let mut config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_client_cert_resolver(own);
    config.alpn_protocols = vec![b"h2".into()];
    Ok(config)
};

/// The config of the last files that were usable.
pub(crate) struct Reloading<Config> {
    files: TlsFiles,
    configure: Configure<Config>,
    last: Mutex<(Contents, Arc<Config>)>,
}

impl<Config> Reloading<Config> {
    pub(crate) fn new(files: TlsFiles, configure: Configure<Config>) -> Result<Self, SetupError> {
        let contents = files.read();
        let config = load(&files, &contents, configure)?;
        Ok(Self { files, configure, last: Mutex::new((contents, config)) })
    }

    pub(crate) fn current(&self) -> Arc<Config> {
        let (seen, config) = &mut *self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let contents = self.files.read();
        if contents != *seen {
            match load(&self.files, &contents, self.configure) {
                Ok(new) => {
                    tracing::info!("reloaded the TLS certificates");
                    *config = new;
                }
                Err(error) => tracing::error!("keeping the previous TLS certificates: {error}"),
            }
            *seen = contents;
        }
        Arc::clone(config)
    }
}

fn load<Config>(
    files: &TlsFiles,
    contents: &Contents,
    configure: Configure<Config>,
) -> Result<Arc<Config>, SetupError> {
    configure(files.parse(contents)?).map(Arc::new).map_err(|error| fault(&files.ca, error))
}
