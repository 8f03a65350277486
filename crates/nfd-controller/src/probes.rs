//! Asking the API server whether something is gone because somebody wanted it so.

use nfd_api::{
    ApiPath, Client, DecodeError, Decoder, Error, Meta, MetaDecoder, NAMESPACES, NODE_FEATURE_RULES,
};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// The list of NFD's resources, which every user may read.
const DISCOVERY: ApiPath = ApiPath::new("/apis/nfd.k8s-sigs.io", "v1alpha1");

#[derive(Deserialize)]
struct Resources {
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    name: String,
    verbs: Vec<String>,
}

/// A CRD that is being deleted still serves lists, but loses the verb `create`.
async fn takes_new_objects(client: &Client, plural: &str) -> Result<bool, Error> {
    match client.get::<Resources>(&DISCOVERY).await {
        Ok(Resources { resources }) => Ok(resources
            .iter()
            .any(|one| one.name == plural && one.verbs.iter().any(|verb| verb == "create"))),
        Err(error) if error.is_not_found() => Ok(false),
        Err(error) if error.is_forbidden() => Ok(true),
        Err(error) => Err(error),
    }
}

fn only(collection: &ApiPath, name: &str) -> ApiPath {
    collection.with("fieldSelector", format_args!("metadata.name={name}"))
}

/// Whether a deleted rule object still counts: it is back, or it went with its CRD.
pub(crate) async fn rule_object_counts(client: &Client, name: &str) -> Result<bool, Error> {
    // A list, unlike a get, tells a missing object from a missing kind.
    let found = client.list(&only(&NODE_FEATURE_RULES, name), &mut MetaDecoder(drop)).await?;
    Ok(!found.is_empty() || !takes_new_objects(client, "nodefeaturerules").await?)
}

/// Whether workers can create their NodeFeatures. What may not be asked is taken to be fine.
pub(crate) async fn workers_can_publish(client: &Client, namespace: &str) -> Result<bool, Error> {
    let is_active = match client.list(&only(&NAMESPACES, namespace), &mut IsActive).await {
        Ok(found) => found.contains(&true) || namespace.is_empty(),
        Err(error) if error.is_forbidden() => true,
        Err(error) => return Err(error),
    };
    Ok(is_active && takes_new_objects(client, "nodefeatures").await?)
}

struct IsActive;

#[derive(Default, Deserialize)]
#[serde(default)]
struct NamespaceStatus {
    phase: String,
}

impl Decoder for IsActive {
    type Spec<'a> = IgnoredAny;
    type Status<'a> = NamespaceStatus;
    type Output = bool;

    fn decode(
        &mut self,
        _: Meta,
        body: Result<(IgnoredAny, NamespaceStatus), DecodeError>,
    ) -> bool {
        !body.is_ok_and(|(_, status)| status.phase == "Terminating")
    }
}
