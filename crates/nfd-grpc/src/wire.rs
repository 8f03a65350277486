//! Between reports and the messages of `proto/labeler.proto`.

#[allow(clippy::all)]
#[rustfmt::skip]
#[path = "generated/labeler.rs"]
mod generated;

use std::collections::BTreeMap;

use nfd_features::FeatureMap;

use self::generated::{Attributes, Features, Flags, Instance, Instances, Present};
pub(crate) use self::generated::{
    SetLabelsReply, SetLabelsRequest, labeler_client, labeler_server,
};
use crate::LabelerReport;

impl From<&LabelerReport> for SetLabelsRequest {
    fn from(LabelerReport { node, labels, features }: &LabelerReport) -> Self {
        Self {
            nfd_version: concat!("v", env!("CARGO_PKG_VERSION")).into(),
            node_name: node.clone(),
            labels: labels.clone(),
            features: Some(Features {
                flags: encode(&features.flags, |set| Flags {
                    elements: set.iter().map(|name| (name.into(), Present {})).collect(),
                }),
                vattributes: encode(&features.attributes, |set| Attributes {
                    elements: owned(set.view()),
                }),
                instances: encode(&features.instances, |set| Instances {
                    elements: set.iter().map(|one| Instance { attributes: owned(one) }).collect(),
                }),
            }),
        }
    }
}

impl From<SetLabelsRequest> for LabelerReport {
    fn from(request: SetLabelsRequest) -> Self {
        let Features { flags, vattributes, instances } = request.features.unwrap_or_default();
        Self {
            node: request.node_name,
            labels: request.labels,
            features: nfd_features::Features {
                flags: decode(flags, |set| set.elements.into_keys().collect()),
                attributes: decode(vattributes, |set| set.elements.into_iter().collect()),
                instances: decode(instances, |set| {
                    set.elements.into_iter().map(|one| one.attributes).collect()
                }),
            },
        }
    }
}

fn owned(attributes: nfd_features::Attributes<'_>) -> BTreeMap<String, String> {
    attributes.iter().map(|(name, value)| (name.into(), value.into())).collect()
}

fn encode<Set, Wire>(sets: &FeatureMap<Set>, one: impl Fn(&Set) -> Wire) -> BTreeMap<String, Wire> {
    sets.iter().map(|(name, set)| (name.to_string(), one(set))).collect()
}

fn decode<Set, Wire>(sets: BTreeMap<String, Wire>, one: impl Fn(Wire) -> Set) -> FeatureMap<Set> {
    sets.into_iter().map(|(name, set)| (name.into(), one(set))).collect()
}

#[cfg(test)]
mod tests {
    use nfd_features::{AttributeSet, FlagSet, InstanceSet};
    use prost::Message;

    use super::*;

    /// A length-delimited field, as the protobuf encoding defines it for short ones.
    fn field(number: u8, parts: &[&[u8]]) -> Vec<u8> {
        let body = parts.concat();
        [vec![number << 3 | 2, body.len() as u8], body].concat()
    }

    fn entry(number: u8, key: &str, value: &[u8]) -> Vec<u8> {
        field(number, &[&field(1, &[key.as_bytes()]), &field(2, &[value])])
    }

    #[test]
    fn the_bytes_of_an_old_worker_decode_and_a_report_round_trips() {
        let instances = [field(1, &[&entry(1, "id", b"2")]), field(1, &[&entry(1, "id", b"1")])];
        let features = [
            entry(1, "a.flag", &entry(1, "AVX", b"")),
            entry(2, "a.attribute", &entry(1, "major", b"6")),
            entry(2, "a.empty", b""),
            entry(3, "a.instance", &instances.concat()),
        ];
        let bytes = [
            field(1, &[b"v0.12.0"]),
            field(2, &[b"n"]),
            entry(3, "gpu", b"true"),
            field(4, &[&features.concat()]),
        ];
        let expected = LabelerReport {
            node: "n".into(),
            labels: [("gpu".into(), "true".into())].into(),
            features: nfd_features::Features {
                flags: [("a.flag".into(), FlagSet::from_iter(["AVX"]))].into(),
                attributes: [
                    ("a.attribute".into(), AttributeSet::from_iter([("major", "6")])),
                    ("a.empty".into(), AttributeSet::default()),
                ]
                .into(),
                instances: [(
                    "a.instance".into(),
                    InstanceSet::from_iter([[("id", "2")], [("id", "1")]]),
                )]
                .into(),
            },
        };
        for bytes in [bytes.concat(), SetLabelsRequest::from(&expected).encode_to_vec()] {
            assert_eq!(LabelerReport::from(SetLabelsRequest::decode(&*bytes).unwrap()), expected);
        }
    }
}
