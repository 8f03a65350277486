//! Which device of one machine is which of another, or of the same one later.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

use crate::device::Device;

#[derive(Default)]
pub(crate) struct Pairing<'a> {
    pub(crate) pairs: Vec<[Device<'a>; 2]>,
    pub(crate) only_a: Vec<Device<'a>>,
    pub(crate) only_b: Vec<Device<'a>>,
}

impl<'a> Pairing<'a> {
    pub(crate) fn new(a: Vec<Device<'a>>, b: Vec<Device<'a>>) -> Self {
        let mut this = Self { pairs: Vec::new(), only_a: a, only_b: b };
        let model = |one: &Device<'_>| (one.kind, one.id.clone(), one.disk_bytes());
        this.pair_by(|one| Some((model(one), one.address.clone())));
        // Buses and disks may be numbered anew at any boot. One port is no stand-in for another.
        this.pair_by(|one| (!one.kind.is_port()).then(|| model(one)));
        // A disk was resized, or only one of the two workers reports ids for this kind.
        this.pair_by(|one| (!one.address.is_empty()).then(|| (one.kind, one.address.clone())));
        this
    }

    fn pair_by<Key: Eq + Hash>(&mut self, key: impl Fn(&Device<'a>) -> Option<Key>) {
        let mut rest = Vec::from_iter(self.only_b.drain(..).map(Some));
        let mut candidates: HashMap<Key, VecDeque<usize>> = HashMap::new();
        for (index, device) in rest.iter().flatten().enumerate() {
            if let Some(key) = key(device) {
                candidates.entry(key).or_default().push_back(index);
            }
        }
        for a in std::mem::take(&mut self.only_a) {
            let index = key(&a).and_then(|key| candidates.get_mut(&key)?.pop_front());
            let fits = |b: &mut Device<'_>| a.id.is_none() || b.id.is_none() || a.id == b.id;
            match index.and_then(|index| rest[index].take_if(fits)) {
                Some(b) => self.pairs.push([a, b]),
                None => self.only_a.push(a),
            }
        }
        self.only_b = rest.into_iter().flatten().collect();
    }
}
