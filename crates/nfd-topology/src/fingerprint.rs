//! The pod fingerprint, by which the scheduler knows that the figures include its latest pods.

use xxhash_rust::xxh64::xxh64;

/// The fingerprint of a set of pods, each given as namespace and name. Their order is no matter.
pub fn pod_fingerprint<'a>(pods: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let hash =
        |(namespace, name): (&str, &str)| xxh64(name.as_bytes(), xxh64(namespace.as_bytes(), 0));
    let mut hashes: Vec<u64> = pods.into_iter().map(hash).collect();
    hashes.sort_unstable();
    let bytes: Vec<u8> = hashes.into_iter().flat_map(u64::to_le_bytes).collect();
    format!("pfp0v001{:016x}", xxh64(&bytes, 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected value is the one in the tests of k8stopologyawareschedwg/podfingerprint.
    #[test]
    fn equals_the_schedulers_in_any_order() {
        let mut pods = [("ns1", "n1"), ("ns1", "n2"), ("ns2", "n1"), ("ns3", "n1"), ("ns3", "n2")];
        for _ in 0..pods.len() {
            pods.rotate_left(1);
            assert_eq!(pod_fingerprint(pods), "pfp0v001b92008c14168b3a6");
        }
    }
}
