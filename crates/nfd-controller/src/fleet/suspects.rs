//! What the API server has lately refused, to be tried first when another node's write is refused.

use nfd_basics::BoundedCache;

use crate::guards::Key;

const MOST_SUSPECTS: usize = 128;

pub(super) struct Suspects(BoundedCache<Key, ()>);

impl Suspects {
    pub(super) fn new() -> Self {
        Self(BoundedCache::new(MOST_SUSPECTS))
    }

    pub(super) fn contains(&self, key: &Key) -> bool {
        self.0.get(key).is_some()
    }

    pub(super) fn remember(&mut self, mut refused: Vec<Key>) {
        refused.truncate(MOST_SUSPECTS);
        let new = refused.iter().filter(|key| !self.contains(key)).count();
        // Starting over halfway would forget a part of this refusal.
        if self.0.weight() + new > MOST_SUSPECTS {
            self.0.clear();
        }
        for key in refused {
            self.0.insert(key, ());
        }
    }
}

#[cfg(test)]
mod tests {
    use nfd_policy::Kind;

    use super::*;

    fn labels(prefix: &str, count: usize) -> Vec<Key> {
        (0..count).map(|index| Key::new(Kind::Label, &format!("{prefix}/{index}"))).collect()
    }

    fn remembered(suspects: &Suspects, keys: &[Key]) -> usize {
        keys.iter().filter(|key| suspects.contains(key)).count()
    }

    #[test]
    fn a_repeated_refusal_pushes_nothing_out() {
        let (few, many) = (labels("a", 8), labels("b", 70));
        let mut suspects = Suspects::new();
        for refused in [&few, &many, &many] {
            suspects.remember(refused.clone());
        }
        assert_eq!((remembered(&suspects, &few), remembered(&suspects, &many)), (8, 70));
    }

    #[test]
    fn the_newest_refusal_is_kept_whole_up_to_the_limit() {
        let (old, new, huge) = (labels("a", 100), labels("b", 70), labels("c", 200));
        let mut suspects = Suspects::new();
        suspects.remember(old.clone());
        suspects.remember(new.clone());
        assert_eq!((remembered(&suspects, &old), remembered(&suspects, &new)), (0, 70));
        suspects.remember(huge.clone());
        assert_eq!(remembered(&suspects, &huge), MOST_SUSPECTS);
    }
}
