//! A hash of what postcard leaves out: the names of fields and variants, and the primitive types.
//!
//! It is part of the format. It covers only the variants that a value uses, so appending a variant
//! changes no stored fingerprint. It ignores data, the names of types, the widths of varints, and the
//! order of a collection's elements, which a `HashMap` does not preserve.

use core::fmt::{Display, Error};

use serde::ser::{self, Serialize, Serializer};

/// The fingerprint of a message that format version 1 has stored. It matches every type.
pub const UNKNOWN_FINGERPRINT: u32 = 0;

/// Returns 24 bits that are never [`UNKNOWN_FINGERPRINT`], or `None` if `Serialize` fails.
pub fn compute_fingerprint(value: &impl Serialize) -> Option<u32> {
    let mut hasher = Hasher::NEW;
    value.serialize(&mut hasher).ok()?;
    Some((hasher.finish_hash() >> 8).max(1))
}

/// FNV-1a, over words.
struct Hasher(u32);

impl Hasher {
    const NEW: Self = Self(0x811C_9DC5);

    #[inline]
    fn add_word(&mut self, word: u32) -> &mut Self {
        self.0 = (self.0 ^ word).wrapping_mul(0x0100_0193);
        self
    }

    #[inline]
    fn add_name(&mut self, name: &str) -> &mut Self {
        name.bytes()
            .fold(self, |hasher, byte| hasher.add_word(byte.into()))
            .add_word(0xFF)
    }

    fn add_variant(&mut self, index: u32, name: &str) -> &mut Self {
        self.add_word(index).add_name(name)
    }

    fn finish_hash(&self) -> u32 {
        (self.0 ^ self.0 >> 16).wrapping_mul(0x9E37_79B1)
    }
}

/// Sums the hashes of the elements of a sequence or a map.
struct Collection<'a> {
    parent: &'a mut Hasher,
    element: Hasher,
    sum: u32,
}

impl<'a> Collection<'a> {
    fn new(parent: &'a mut Hasher) -> Self {
        Self {
            parent,
            element: Hasher::NEW,
            sum: 0,
        }
    }

    fn finish_element(&mut self, value: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        value.serialize(&mut self.element)?;
        let element = core::mem::replace(&mut self.element, Hasher::NEW);
        self.sum = self.sum.wrapping_add(element.finish_hash());
        Ok(())
    }

    fn finish_collection(self) -> Result<(), Error> {
        self.parent.add_word(self.sum);
        Ok(())
    }
}

/// Each method hashes the tag of its encoding.
macro_rules! hash_primitives {
    ($($tag:literal: $($method:ident($($type:ty)?)),+;)*) => {$($(
        #[inline]
        fn $method(self $(, _: $type)?) -> Result<(), Error> {
            self.add_word($tag);
            Ok(())
        }
    )+)*};
}

impl<'a> Serializer for &'a mut Hasher {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Collection<'a>;
    type SerializeMap = Collection<'a>;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    hash_primitives! {
        0x100: serialize_bool(bool);
        0x101: serialize_u8(u8);
        0x102: serialize_i8(i8);
        0x103: serialize_u16(u16), serialize_u32(u32), serialize_u64(u64), serialize_u128(u128);
        0x104: serialize_i16(i16), serialize_i32(i32), serialize_i64(i64), serialize_i128(i128);
        0x105: serialize_f32(f32);
        0x106: serialize_f64(f64);
        0x107: serialize_char(char), serialize_str(&str);
        0x108: serialize_bytes(&[u8]);
        0x109: serialize_unit(), serialize_unit_struct(&'static str);
        0x10A: serialize_none();
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn collect_str<T: Display + ?Sized>(self, _: &T) -> Result<(), Error> {
        self.serialize_str("")
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        value.serialize(self.add_word(0x10B))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Collection<'a>, Error> {
        Ok(Collection::new(self.add_word(0x10C)))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Collection<'a>, Error> {
        Ok(Collection::new(self.add_word(0x10D)))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_unit_variant(self, _: &str, index: u32, name: &str) -> Result<(), Error> {
        self.add_variant(index, name);
        Ok(())
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        index: u32,
        name: &str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self.add_variant(index, name))
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        index: u32,
        name: &str,
        _: usize,
    ) -> Result<Self, Error> {
        Ok(self.add_variant(index, name))
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        index: u32,
        name: &str,
        _: usize,
    ) -> Result<Self, Error> {
        Ok(self.add_variant(index, name))
    }
}

/// Each trait hashes its fields in order, after their names if they have any.
macro_rules! hash_fields {
    ($($trait:ident::$method:ident($($name:ident)?);)*) => {$(
        impl ser::$trait for &mut Hasher {
            type Ok = ();
            type Error = Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &str,)? value: &T) -> Result<(), Error> {
                $(self.add_name($name);)?
                value.serialize(&mut **self)
            }

            fn end(self) -> Result<(), Error> {
                Ok(())
            }
        }
    )*};
}

hash_fields! {
    SerializeTuple::serialize_element();
    SerializeTupleStruct::serialize_field();
    SerializeTupleVariant::serialize_field();
    SerializeStruct::serialize_field(name);
    SerializeStructVariant::serialize_field(name);
}

impl ser::SerializeSeq for Collection<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.finish_element(value)
    }

    fn end(self) -> Result<(), Error> {
        self.finish_collection()
    }
}

impl ser::SerializeMap for Collection<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        key.serialize(&mut self.element)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.finish_element(value)
    }

    fn end(self) -> Result<(), Error> {
        self.finish_collection()
    }
}

#[cfg(test)]
mod tests {
    use serde::Serialize;

    fn hash_value(value: impl Serialize) -> u32 {
        super::compute_fingerprint(&value).unwrap()
    }

    /// Defines a type, and hashes a value of it.
    macro_rules! hash_new_type {
        ($definition:item => $value:expr) => {{
            #[derive(Serialize)]
            #[allow(dead_code, reason = "only one variant is used")]
            $definition
            hash_value($value)
        }};
    }

    #[test]
    fn fingerprint_differs_when_bytes_would_change_their_meaning() {
        let fingerprints = [
            hash_new_type!(struct T { from: u8, to: u8 } => T { from: 1, to: 1 }),
            hash_new_type!(struct T { to: u8, from: u8 } => T { from: 1, to: 1 }),
            hash_new_type!(struct T { from: u8, to: i8 } => T { from: 1, to: 1 }),
            hash_new_type!(struct T { from: u8, to: bool } => T { from: 1, to: true }),
            hash_new_type!(struct T { from: u8, to: u32 } => T { from: 1, to: 1 }),
            hash_new_type!(struct T { from: u8, to: i32 } => T { from: 1, to: 1 }),
            hash_new_type!(enum T { Read, Upload(u8) } => T::Upload(1)),
            hash_new_type!(enum T { Read, Delete(u8) } => T::Delete(1)),
            hash_new_type!(enum T { Read, Upload { id: u8 } } => T::Upload { id: 1 }),
            hash_new_type!(enum T { On, Off } => [T::On, T::Off].as_slice()),
            hash_new_type!(enum T { Off, On } => [T::Off, T::On].as_slice()),
            hash_new_type!(enum T { On, Off } => Some(T::Off)),
            hash_new_type!(enum T { Off, On } => Some(T::On)),
        ];
        for (index, fingerprint) in fingerprints.iter().enumerate() {
            assert!(!fingerprints[..index].contains(fingerprint), "case {index}");
        }
    }

    #[test]
    fn fingerprint_is_equal_when_types_are_compatible() {
        let fingerprints = [
            hash_new_type!(enum T { Read, Upload(u16) } => T::Upload(1)),
            hash_new_type!(enum T { Read, Upload(u16), Delete } => T::Upload(2)),
            hash_new_type!(enum Renamed { Read, Upload(u64) } => Renamed::Upload(3)),
        ];
        assert_eq!(fingerprints, [fingerprints[0]; 3]);
    }

    #[test]
    fn fingerprint_ignores_order_of_elements() {
        let [first, second] = [[Some(1), None], [None, Some(1)]];
        assert_eq!(hash_value(&first[..]), hash_value(&second[..]));
    }

    /// Stored requests would become undecodable if this changed.
    #[test]
    fn fingerprint_is_stable() {
        let numbers = (true, 1u8, 1i8, 1u32, 1i32, 1f32, 1f64);
        let fields = (numbers, 'a', "a", (), None::<u8>, Some(1u8));
        let fingerprint = hash_new_type!(enum T<F> { Unit, Pair(u8, u8), Named { fields: F } }
            => [T::Unit, T::Pair(1, 2), T::Named { fields }].as_slice());
        assert_eq!(fingerprint, 3_718_848);
    }
}
