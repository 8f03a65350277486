//! The name of a node, an object or an item.

use std::sync::Arc;

/// Cheap to clone, since many maps and queues hold the same one.
pub(crate) type Name = Arc<str>;
