//! From a kubeconfig or a pod's service account to a connection.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kube::client::ConfigExt;
use kube::config::{Cluster, KubeConfigOptions, Kubeconfig, KubeconfigError};
use tower::BoxError;

use crate::bearer::Bearer;
use crate::connections::Connections;
use crate::route::route;
use crate::tls_advice::with_advice;
use crate::{Client, proxy};

/// Why there is no client. Nothing has been sent yet, so retrying does not help.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The named kubeconfig is unusable.
    #[error("kubeconfig {}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// No kubeconfig was named, and neither the default one nor a service account works.
    #[error("no cluster to talk to: not in a pod, and no usable kubeconfig: {0}")]
    NoCluster(String),
    /// The certificates, credentials or proxy in the config are unusable.
    #[error("cannot set up the connection to the API server: {0}")]
    Setup(String),
}

impl Client {
    /// Prepares a client; no request is sent.
    ///
    /// Without a path, it uses `$KUBECONFIG` or `~/.kube/config`, and failing those the pod's
    /// service account. Tokens are read again as they rotate.
    pub async fn connect(
        kubeconfig: Option<&Path>,
        context: Option<&str>,
    ) -> Result<Self, ConnectError> {
        let config = match kubeconfig.filter(|path| !path.as_os_str().is_empty()) {
            Some(path) => select(Kubeconfig::read_from(path), context).await.map_err(|cause| {
                ConnectError::File { path: path.to_owned(), cause: cause.to_string() }
            })?,
            None => match select(Kubeconfig::read(), context).await {
                Ok(config) => config,
                Err(cause) => match (kube::Config::incluster(), context) {
                    (Ok(config), None) => config,
                    _ => return Err(ConnectError::NoCluster(cause.to_string())),
                },
            },
        };
        log_in(config).await.map_err(|cause| ConnectError::Setup(with_advice(cause.to_string())))
    }
}

/// The settings of one context, with the proxy that kubectl would use.
async fn select(
    file: Result<Kubeconfig, KubeconfigError>,
    context: Option<&str>,
) -> Result<kube::Config, BoxError> {
    let mut file = file?;
    // kube refuses some values of the proxy variables, and reads them unless the cluster has a URL.
    let proxy_url = cluster_of(&mut file, context)
        .and_then(|cluster| cluster.proxy_url.replace("http://unused.invalid".into()));
    let options = KubeConfigOptions { context: context.map(str::to_owned), ..Default::default() };
    let mut config = kube::Config::from_custom_kubeconfig(file, &options).await?;
    config.proxy_url =
        proxy::choose(&config.cluster_url, proxy_url.as_deref(), |name| std::env::var(name).ok())?;
    if let Some(told) = config.auth_info.exec.as_mut().and_then(|exec| exec.cluster.as_mut()) {
        told.proxy_url = proxy_url;
    }
    Ok(config)
}

fn cluster_of<'a>(file: &'a mut Kubeconfig, context: Option<&str>) -> Option<&'a mut Cluster> {
    let name = context.or(file.current_context.as_deref())?;
    let context = file.contexts.iter().find(|entry| entry.name == name)?.context.as_ref()?;
    file.clusters.iter_mut().find(|entry| entry.name == context.cluster)?.cluster.as_mut()
}

/// Not kube's own stack, which retries by itself, has no keepalive, and holds one copy of the HTTP
/// client's code for each kind of proxy. Retries belong to the caller, who may have lost its Lease.
async fn log_in(mut config: kube::Config) -> Result<Client, BoxError> {
    let bearer = Bearer::take_from(&mut config.auth_info).await?;
    let connections =
        Connections::new(config.rustls_https_connector_with_connector(route(&config)?)?);
    let pool = connections.clone();
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service_fn(move |request| pool.send(request));
    let mut client = Client::over(kube::Client::new(service, config.default_namespace));
    client.bearer = bearer.map(Arc::new);
    client.connections = Some(connections);
    Ok(client)
}
