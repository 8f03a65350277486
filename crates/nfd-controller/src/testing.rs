//! What several modules' tests need.

use std::net::TcpListener;
use std::time::Duration;

use nfd_api::Client;
use serde_json::json;

/// A client whose every request times out, for as long as the listener is kept.
pub(crate) async fn unanswered_client() -> (Client, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", listener.local_addr().unwrap());
    let config = json!({
        "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config.to_string()).unwrap();
    let client = Client::connect(Some(file.path()), None).await.unwrap();
    (client.with_deadline(Duration::from_millis(1)), listener)
}
