//! Sending reports.

use std::error::Error;

use hyper::Uri;
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tonic::{Code, Status};

use crate::tls::{self, Reloading};
use crate::wire::SetLabelsRequest;
use crate::wire::labeler_client::LabelerClient;
use crate::{CALL_TIME, HANDSHAKE_TIME, LabelerReport, SetupError, TlsFiles};

/// Calls a Labeler. Each call has its own connection, so a repeated call may reach another replica.
pub struct Client {
    address: String,
    origin: Uri,
    tls: Option<(Reloading<ClientConfig>, ServerName<'static>)>,
}

/// Why a report had no effect, or is not known to have had one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The server was not reached, or did not answer.
    #[error("no answer from {address}: {cause}")]
    Connection {
        /// The server.
        address: String,
        /// What went wrong.
        cause: String,
    },
    /// This replica does not take reports now.
    #[error("the master is unavailable: {0}")]
    Unavailable(String),
    /// The server refused the report.
    #[error("the master refused the report: {0}")]
    Refused(String),
}

impl Client {
    /// A client for the server at `host:port`, without TLS.
    pub fn plaintext(address: &str) -> Result<Self, SetupError> {
        let origin = origin("http", address)?;
        tracing::warn!("gRPC to {address} is without TLS; set -ca-file, -cert-file and -key-file");
        Ok(Self { address: address.into(), origin, tls: None })
    }

    /// A client with mutual TLS. The server's certificate must be for `server_name`, or else for
    /// the host of `address`.
    pub fn with_tls(
        address: &str,
        files: TlsFiles,
        server_name: Option<&str>,
    ) -> Result<Self, SetupError> {
        let origin = origin("https", address)?;
        let name = server_name.or(origin.host()).unwrap_or_default().trim_matches(['[', ']']);
        let name = ServerName::try_from(name.to_owned())
            .map_err(|_| SetupError::ServerName(name.into()))?;
        Ok(Self {
            address: address.into(),
            origin,
            tls: Some((Reloading::new(files, tls::CLIENT)?, name)),
        })
    }

    /// Returns once the master has written the node.
    pub async fn send(&self, report: &LabelerReport) -> Result<(), CallError> {
        let lost = |cause: &dyn Error| CallError::Connection {
            address: self.address.clone(),
            cause: innermost(cause),
        };
        let stream = timeout(HANDSHAKE_TIME, self.connect()).await.map_err(|error| lost(&error))?;
        let stream = TokioIo::new(stream.map_err(|error| lost(&error))?);
        let call = timeout(CALL_TIME + HANDSHAKE_TIME, self.call(stream, report)).await;
        call.map_err(|error| lost(&error))?.map_err(|status| {
            match (status.source(), status.code()) {
                (Some(cause), _) => lost(cause),
                (None, Code::Unavailable) => CallError::Unavailable(status.message().into()),
                (None, _) => CallError::Refused(status.message().into()),
            }
        })
    }

    async fn connect(&self) -> std::io::Result<Box<dyn Stream>> {
        let stream = TcpStream::connect(&self.address).await?;
        stream.set_nodelay(true)?;
        Ok(match &self.tls {
            Some((config, name)) => {
                Box::new(TlsConnector::from(config.current()).connect(name.clone(), stream).await?)
            }
            None => Box::new(stream),
        })
    }

    async fn call(
        &self,
        stream: TokioIo<Box<dyn Stream>>,
        report: &LabelerReport,
    ) -> Result<(), Status> {
        let broken = |error: hyper::Error| Status::from_error(error.into());
        let (sender, connection) =
            hyper::client::conn::http2::handshake(hyper_util::rt::TokioExecutor::new(), stream)
                .await
                .map_err(broken)?;
        let service = tower::service_fn(move |request: hyper::Request<tonic::body::Body>| {
            sender.clone().send_request(request)
        });
        let mut client = LabelerClient::with_origin(service, self.origin.clone());
        tokio::select! {
            biased;
            reply = client.set_labels(SetLabelsRequest::from(report)) => reply.map(drop),
            Err(error) = connection => Err(broken(error)),
        }
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

fn origin(scheme: &str, address: &str) -> Result<Uri, SetupError> {
    let uri = Uri::builder().scheme(scheme).authority(address).path_and_query("/").build();
    uri.ok().filter(|uri| uri.port().is_some()).ok_or_else(|| SetupError::Address(address.into()))
}

/// The outer errors of a failed connection only say that it failed.
fn innermost(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), innermost)
}
