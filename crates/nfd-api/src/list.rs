//! Listing a collection, page by page.

use std::time::Duration;

use crate::client::{Call, JSON, next_chunk, within};
use crate::error::Cause;
use crate::list_reader::ListEnd;
use crate::{ApiPath, Client, Decoder, Error, ListReader};

const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const DEFAULT_PAGE_SIZE: u32 = 200;
/// The API server gives up on a request after a minute.
const PATIENCE: Duration = Duration::from_secs(75);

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
        if !page.has("limit") {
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
        let mut body = within(PATIENCE, self.open(&call, page, Vec::new())).await?;
        let mut reader = ListReader::default();
        while let Some(bytes) = next_chunk(&mut body, PATIENCE).await? {
            reader.feed(&bytes, decoder, each).map_err(Cause::json)?;
        }
        reader.finish(decoder, each).map_err(Cause::json)
    }
}
