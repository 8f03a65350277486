//! Whether a certificate belongs to a node.

use rustls::client::verify_server_name;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;

const COMMON_NAME: [u64; 4] = [2, 5, 4, 3];
/// In a version 3 certificate: after the version, serial, algorithm, issuer and validity.
const SUBJECT_POSITION: usize = 5;

/// The common name is the node's name, or an alternative name matches it as it would a host's.
pub(crate) fn is_for_node(certificate: &CertificateDer<'_>, node: &str) -> bool {
    common_name(certificate).is_some_and(|name| name == node.as_bytes())
        || match (ParsedCertificate::try_from(certificate), ServerName::try_from(node)) {
            (Ok(parsed), Ok(name)) => verify_server_name(&parsed, &name).is_ok(),
            _ => false,
        }
}

/// The last common name of the subject, which is the most specific one.
fn common_name(certificate: &[u8]) -> Option<Vec<u8>> {
    let parts = |der: &[u8]| {
        yasna::parse_der(der, |all| all.collect_sequence_of(|one| one.read_der())).ok()
    };
    let signed = parts(parts(certificate)?.first()?)?;
    let subject = yasna::parse_ber(signed.get(SUBJECT_POSITION)?, |names| {
        names.collect_sequence_of(|name| {
            name.collect_set_of(|attribute| {
                attribute.read_sequence(|pair| {
                    Ok((pair.next().read_oid()?, pair.next().read_tagged_der()?))
                })
            })
        })
    });
    let (_, value) =
        subject.ok()?.into_iter().flatten().rfind(|(kind, _)| *kind.components() == COMMON_NAME)?;
    Some(value.value().to_vec())
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};

    use super::*;

    #[test]
    fn a_node_is_named_by_the_common_name_or_an_alternative_name() {
        let names = ["alt.example.com", "*.pool.example.com", "192.0.2.1"].map(String::from);
        let mut params = CertificateParams::new(names).unwrap();
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CommonName, "node-1");
        params.distinguished_name.push(DnType::OrganizationName, "node-2");
        let certificate = params.self_signed(&KeyPair::generate().unwrap()).unwrap();
        for (node, expected) in [
            ("node-1", true),
            ("alt.example.com", true),
            ("a.pool.example.com", true),
            ("192.0.2.1", true),
            ("node-2", false),
            ("node-10", false),
            ("node", false),
            ("alt", false),
            ("pool.example.com", false),
            ("a.b.pool.example.com", false),
            ("", false),
        ] {
            assert_eq!(is_for_node(certificate.der(), node), expected, "{node}");
        }
        assert!(!is_for_node(&b"junk"[..].into(), "junk"));
    }
}
