//! Listing a collection, page by page.

use std::time::Duration;

use crate::client::{Call, JSON, METADATA_LIST};
use crate::error::Cause;
use crate::list_reader::ListEnd;
use crate::{ApiPath, Client, Decoder, Error, ListReader};

const DEFAULT_PAGE_SIZE: u32 = 200;
const SMALLEST_PAGE_SIZE: u32 = 10;
/// The API server gives up on a request after a minute.
const PATIENCE: Duration = Duration::from_secs(75);
/// Once it has begun to answer, it has the whole page at hand.
const LONGEST_GAP: Duration = Duration::from_secs(45);

/// The same list in pages of half the size. A slow API server cannot encode 200 NodeFeatures within
/// its own time limit, however often it is asked.
pub(crate) fn in_smaller_pages(collection: &ApiPath) -> ApiPath {
    let size = collection.parameter("limit").and_then(|limit| limit.parse().ok());
    let size = size.filter(|size| *size > 0).unwrap_or(DEFAULT_PAGE_SIZE);
    collection.with("limit", (size / 2).max(SMALLEST_PAGE_SIZE.min(size)))
}

impl Client {
    /// One complete, consistent list. The path's `limit` is the page size, 200 by default.
    pub async fn list<D: Decoder>(
        &self,
        collection: &ApiPath,
        decoder: &mut D,
    ) -> Result<Vec<D::Output>, Error> {
        Ok(self.list_with_version(collection, decoder).await?.0)
    }

    pub(crate) async fn list_with_version<D: Decoder>(
        &self,
        collection: &ApiPath,
        decoder: &mut D,
    ) -> Result<(Vec<D::Output>, String), Error> {
        let mut items = Vec::new();
        let version = match self.list_each(collection, decoder, |item| items.push(item)).await {
            // etcd was compacted between two pages. One page cannot expire.
            Err(error) if error.is_expired() => {
                items.clear();
                self.list_each(&collection.with("limit", 0), decoder, |item| items.push(item)).await
            }
            other => other,
        }?;
        Ok((items, version))
    }

    /// Hands over each item as it arrives, and gives the list's resource version. After an error,
    /// what was handed over is not the whole list.
    pub async fn list_each<D: Decoder>(
        &self,
        collection: &ApiPath,
        decoder: &mut D,
        mut each: impl FnMut(D::Output),
    ) -> Result<String, Error> {
        let mut page = collection.clone();
        if page.parameter("limit").is_none() {
            page = page.with("limit", DEFAULT_PAGE_SIZE);
        }
        loop {
            let end = self.list_page(&page, decoder, &mut each).await;
            match end.map_err(|cause| cause.during("list", collection))? {
                ListEnd { resource_version, next_page } if next_page.is_empty() => {
                    return Ok(resource_version);
                }
                ListEnd { next_page, .. } => page = page.with("continue", next_page),
            }
        }
    }

    async fn list_page<D: Decoder>(
        &self,
        page: &ApiPath,
        decoder: &mut D,
        each: &mut impl FnMut(D::Output),
    ) -> Result<ListEnd, Cause> {
        let call = Call::read("list", if D::METADATA_ONLY { METADATA_LIST } else { JSON });
        let mut body = self.within(PATIENCE, self.open(&call, page, Vec::new())).await?;
        let mut reader = ListReader::default();
        while let Some(bytes) = self.next_chunk(&mut body, LONGEST_GAP).await? {
            reader.feed(&bytes, decoder, each).map_err(Cause::json)?;
        }
        reader.finish(decoder, each).map_err(Cause::json)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::NODES;

    #[test]
    fn pages_halve_down_to_a_floor() {
        assert_eq!(in_smaller_pages(&NODES), NODES.with("limit", 100));
        for (size, smaller) in [(0, 100), (50, 25), (12, 10), (3, 3)] {
            assert_eq!(in_smaller_pages(&NODES.with("limit", size)), NODES.with("limit", smaller));
        }
    }
}
