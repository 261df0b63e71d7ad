//! Encodes requests, and decodes them only as the type that wrote them.

use serde::{Serialize, de::DeserializeOwned};

use super::fingerprint::{UNKNOWN_FINGERPRINT, compute_fingerprint};
use super::{Error, Request};

/// A stored message that is not a value of the current type. See [`Request::convert_message`].
#[derive(Clone, Copy, Debug)]
pub struct Encoded<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) fingerprint: u32,
}

impl<'a> Encoded<'a> {
    pub(super) fn encode<E>(
        request: &impl Request,
        buffer: &'a mut [u8],
    ) -> Result<Self, Error<E>> {
        let bytes = postcard::to_slice(request, buffer).map_err(|error| match error {
            postcard::SerializerError::PushError(postcard::BufferFull) => Error::TooLarge,
            _ => Error::Unencodable,
        })?;
        let fingerprint = compute_fingerprint(request).ok_or(Error::Unencodable)?;
        Ok(Self { bytes, fingerprint })
    }

    /// Returns the message as a `T`, if a type with the same field names, variant names and primitive
    /// types has encoded it.
    pub fn decode<T: Serialize + DeserializeOwned>(self) -> Option<T> {
        let value = postcard::from_bytes_exact(self.bytes).ok()?;
        let is_match = self.fingerprint == UNKNOWN_FINGERPRINT
            || compute_fingerprint(&value) == Some(self.fingerprint);
        is_match.then_some(value)
    }

    /// Returns the postcard encoding.
    pub fn as_bytes(self) -> &'a [u8] {
        self.bytes
    }

    pub(super) fn decode_request<R: Request>(self) -> Option<R> {
        self.decode().or_else(|| R::convert_message(self))
    }
}

/// A copy of a stored message, which outlives the flash lock.
#[derive(Default)]
pub(super) struct Message<const BYTES: usize> {
    pub bytes: heapless::Vec<u8, BYTES>,
    fingerprint: u32,
}

impl<const BYTES: usize> Message<BYTES> {
    pub fn copy_from(&mut self, Encoded { bytes, fingerprint }: Encoded<'_>) {
        self.fingerprint = fingerprint;
        self.bytes.clear();
        // The log returns no message above `BYTES`.
        _ = self.bytes.extend_from_slice(bytes);
    }

    pub fn decode_request<R: Request>(&self) -> Option<R> {
        let (bytes, fingerprint) = (&self.bytes, self.fingerprint);
        Encoded { bytes, fingerprint }.decode_request()
    }
}
