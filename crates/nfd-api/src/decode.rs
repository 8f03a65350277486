//! Turning an object's JSON into whatever its reader keeps of it.

use serde::Deserialize;
use serde::de::{Error as _, IgnoredAny};

use crate::Meta;
use crate::skim::{Miss, skim};

/// An object's spec or status does not have the expected shape.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(String);

impl From<serde_json::Error> for DecodeError {
    fn from(error: serde_json::Error) -> Self {
        Self(error.to_string())
    }
}

/// Reduces each object of a list or watch, as it arrives, to what is kept of it.
pub trait Decoder {
    /// The fields of `spec` to read. It may borrow from the input.
    type Spec<'a>: Deserialize<'a> + Default;
    /// The fields of `status` to read.
    type Status<'a>: Deserialize<'a> + Default;
    /// What is kept.
    type Output;

    /// Whether to ask the API server for metadata alone.
    const METADATA_ONLY: bool = false;

    /// An object whose body does not fit still arrives here, so that it never looks deleted.
    fn decode(
        &mut self,
        meta: Meta,
        body: Result<(Self::Spec<'_>, Self::Status<'_>), DecodeError>,
    ) -> Self::Output;

    /// Takes an object whose status fits and whose spec does not. The status is dropped, unless
    /// the decoder has a use for it.
    fn decode_without_spec(
        &mut self,
        meta: Meta,
        error: DecodeError,
        _status: Self::Status<'_>,
    ) -> Self::Output {
        self.decode(meta, Err(error))
    }

    /// Decodes one object's JSON. It fails only if that has no readable metadata.
    fn decode_json(&mut self, json: &[u8]) -> serde_json::Result<Self::Output>
    where
        Self: Sized,
    {
        first_object(self, json).map(|(output, _)| output)
    }
}

/// Asks for metadata alone, and keeps what the function makes of it.
#[derive(Clone, Copy, Debug)]
pub struct MetaDecoder<F>(pub F);

impl<T, F: FnMut(Meta) -> T> Decoder for MetaDecoder<F> {
    type Spec<'a> = IgnoredAny;
    type Status<'a> = IgnoredAny;
    type Output = T;

    const METADATA_ONLY: bool = true;

    fn decode(&mut self, meta: Meta, _: Result<(IgnoredAny, IgnoredAny), DecodeError>) -> T {
        (self.0)(meta)
    }
}

#[derive(Deserialize)]
pub(crate) struct Wire<Spec: Default, Status: Default> {
    pub(crate) metadata: Meta,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

pub(crate) type WireOf<'a, D> = Wire<<D as Decoder>::Spec<'a>, <D as Decoder>::Status<'a>>;
/// The form that every object has.
pub(crate) type Envelope = Wire<IgnoredAny, IgnoredAny>;

pub(crate) fn finish<D: Decoder>(decoder: &mut D, wire: WireOf<'_, D>) -> D::Output {
    decoder.decode(wire.metadata, Ok((wire.spec, wire.status)))
}

/// Reads the JSON value at the start of `bytes`, and says how long it is.
pub(crate) fn first_value<'a, T: Deserialize<'a>>(
    bytes: &'a [u8],
) -> serde_json::Result<(T, usize)> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter();
    let value = values.next().unwrap_or_else(|| serde_json::from_slice(bytes))?;
    Ok((value, values.byte_offset()))
}

/// Decodes the object at the start of `bytes`, and says how long it is.
pub(crate) fn first_object<D: Decoder>(
    decoder: &mut D,
    bytes: &[u8],
) -> serde_json::Result<(D::Output, usize)> {
    let read = match skim::<WireOf<'_, D>>(bytes) {
        Ok(read) => Ok(read),
        Err(miss @ Miss::CutOff) => return Err(serde_json::Error::custom(miss)),
        Err(Miss::Shape) => first_value(bytes),
    };
    match read {
        Ok((wire, length)) => Ok((finish(decoder, wire), length)),
        Err(error) if error.is_eof() => Err(error),
        Err(error) => {
            if let Ok((wire, length)) = first_value::<Wire<IgnoredAny, D::Status<'_>>>(bytes) {
                let output = decoder.decode_without_spec(wire.metadata, error.into(), wire.status);
                return Ok((output, length));
            }
            let (envelope, length) = first_value::<Envelope>(bytes)?;
            Ok((decoder.decode(envelope.metadata, Err(error.into())), length))
        }
    }
}
