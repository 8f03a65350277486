//! What to do about keys and certificates that Go's TLS takes and rustls does not.

/// rustls' words for each, which reach us only as text, and the cause with the way out.
const ADVICE: [(&str, &str); 5] = [
    (
        "UnsupportedCertVersion",
        "a certificate is of X.509 version 1, as MicroK8s issues them, and only version 3 is \
         supported. Log in with a token (`kubectl create token`), or have the certificate issued \
         again with any extension, such as extendedKeyUsage",
    ),
    (
        "failed to parse private key",
        "the client's key must be RSA of 2048 to 4096 bits, ECDSA P-256 or P-384, or Ed25519; P-521 \
         is not supported. Log in with a token (`kubectl create token`), or with such a key",
    ),
    (
        "HandshakeFailure",
        "this is the answer of a server with a P-521 key, which is not supported. Give the server \
         an RSA, ECDSA P-256 or P-384, or Ed25519 key",
    ),
    (
        "UnsupportedSignatureAlgorithm",
        "the server's certificate is signed with a P-521 key or in another way that is not \
         supported. Have it signed with an RSA, ECDSA P-256 or P-384, or Ed25519 key",
    ),
    (
        "CaUsedAsEndEntity",
        "the server presents a certificate authority's own certificate. Give it one that is not \
         marked as an authority",
    ),
];

pub(crate) fn with_advice(message: String) -> String {
    match ADVICE.iter().find(|(words, _)| message.contains(words)) {
        Some((_, advice)) => format!("{message}; {advice}"),
        None => message,
    }
}
