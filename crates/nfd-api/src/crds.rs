//! The CustomResourceDefinitions, made from the Rust types.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition as Column, CustomResourceDefinition,
    CustomResourceDefinitionNames, CustomResourceDefinitionSpec, CustomResourceDefinitionVersion,
    CustomResourceSubresourceStatus, CustomResourceSubresources, CustomResourceValidation,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use nfd_policy::names::{NODE_NAME, WORKER_VERSION};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::json;

use crate::{NodeFeature, NodeFeatureGroup, NodeFeatureRule, NodeFeatureSet};

/// The definitions of NodeFeature, NodeFeatureRule and NodeFeatureGroup.
pub fn crds() -> Result<[CustomResourceDefinition; 3], serde_json::Error> {
    Ok([
        crd::<NodeFeature>("Namespaced", None, Some(feature_columns()))?,
        crd::<NodeFeatureRule>("Cluster", Some("nfr"), Some(status_columns()))?,
        crd::<NodeFeatureGroup>("Namespaced", Some("nfg"), Some(status_columns()))?,
    ])
}

/// These sets are small, so the compact form has them too.
fn feature_columns() -> Vec<Column> {
    let escaped = |key: &str| key.replace('.', "\\.");
    let attribute = |feature, element| {
        format!(".spec.features.attributes.{}.elements.{element}", escaped(feature))
    };
    vec![
        column("Node", "string", &format!(".metadata.labels.{}", escaped(NODE_NAME))),
        column("Kernel", "string", &attribute("kernel.version", "full")),
        column("OS", "string", &attribute("system.osrelease", "ID")),
        wide(column("OS-Version", "string", &attribute("system.osrelease", "VERSION_ID"))),
        wide(column("CPU", "string", &attribute("cpu.model", "vendor_id"))),
        column("Worker", "string", &format!(".metadata.annotations.{}", escaped(WORKER_VERSION))),
        column("Age", "date", ".metadata.creationTimestamp"),
    ]
}

fn status_columns() -> Vec<Column> {
    let ready = |field| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
    vec![
        column("Nodes", "integer", ".status.matchedNodes"),
        column("Ready", "string", &ready("status")),
        column("Reason", "string", &ready("reason")),
        wide(column("Message", "string", &ready("message"))),
        column("Age", "date", ".metadata.creationTimestamp"),
    ]
}

fn column(name: &str, kind: &str, path: &str) -> Column {
    Column { name: name.into(), type_: kind.into(), json_path: path.into(), ..Default::default() }
}

/// Shown only with `-o wide`.
fn wide(column: Column) -> Column {
    Column { priority: Some(1), ..column }
}

/// The definition of NodeFeatureSet, which only the compact form needs.
pub fn set_crd() -> Result<CustomResourceDefinition, serde_json::Error> {
    crd::<NodeFeatureSet>("Namespaced", None, None)
}

fn crd<K: k8s_openapi::Resource + JsonSchema>(
    scope: &str,
    short_name: Option<&str>,
    columns: Option<Vec<Column>>,
) -> Result<CustomResourceDefinition, serde_json::Error> {
    let schema = SchemaSettings::openapi3()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(RecursiveTransform(tidy))
        .into_generator()
        .into_root_schema_for::<K>();
    let subresources = schema.pointer("/properties/status").map(|_| CustomResourceSubresources {
        status: Some(CustomResourceSubresourceStatus(json!({}))),
        scale: None,
    });
    let version = CustomResourceDefinitionVersion {
        name: K::VERSION.into(),
        served: true,
        storage: true,
        schema: Some(CustomResourceValidation {
            open_api_v3_schema: serde_json::from_value(schema.into())?,
        }),
        subresources,
        additional_printer_columns: columns,
        ..Default::default()
    };
    Ok(CustomResourceDefinition {
        metadata: ObjectMeta {
            name: Some(format!("{}.{}", K::URL_PATH_SEGMENT, K::GROUP)),
            ..Default::default()
        },
        spec: CustomResourceDefinitionSpec {
            group: K::GROUP.into(),
            names: CustomResourceDefinitionNames {
                kind: K::KIND.into(),
                list_kind: Some(format!("{}List", K::KIND)),
                plural: K::URL_PATH_SEGMENT.into(),
                singular: Some(K::KIND.to_lowercase()),
                short_names: short_name.map(|name| vec![name.into()]),
                categories: None,
            },
            scope: scope.into(),
            versions: vec![version],
            ..Default::default()
        },
        status: None,
    })
}

/// With a default, the API server would fill in fields that nobody wrote. Without `nullable`, it
/// drops a `null`, so no reader ever meets one.
fn tidy(schema: &mut Schema) {
    for keyword in ["default", "nullable", "title"] {
        schema.remove(keyword);
    }
    let description = schema.remove("description");
    if let Some(text) =
        description.as_ref().and_then(|text| text.as_str()).filter(|text| !text.is_empty())
    {
        schema.insert("description".into(), text.replace('\n', " ").into());
    }
}
