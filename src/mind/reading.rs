//! Reads JSON as producers really write it: numbers as strings, one item for a list, enum values
//! in any case. Whatever could mean two things is an error.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, IntoDeserializer, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::refusal::{Code, Refusal, quoted, shortened};
use crate::time::Moment;

/// A JSON value that is neither a list nor an object.
#[derive(Clone, Copy, Debug)]
pub enum Scalar<'a> {
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(&'a str),
}

impl Scalar<'_> {
    /// The number that this is, or that it spells.
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Integer(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            Self::Text(text) => text.trim().parse().ok(),
            Self::Bool(_) => None,
        }
    }
}

impl fmt::Display for Scalar<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) => f.write_str(&quoted(text)),
        }
    }
}

pub trait FromScalar: Sized {
    /// Completes the sentence "expected …".
    fn expected() -> Cow<'static, str>;
    fn from_scalar(scalar: Scalar<'_>) -> Option<Self>;
}

pub struct ScalarVisitor<T>(pub PhantomData<T>);

impl<T: FromScalar> ScalarVisitor<T> {
    fn read<E: de::Error>(scalar: Scalar<'_>) -> Result<T, E> {
        T::from_scalar(scalar)
            .ok_or_else(|| E::custom(format_args!("expected {}, not {scalar}", T::expected())))
    }
}

impl<T: FromScalar> Visitor<'_> for ScalarVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&T::expected())
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<T, E> {
        Self::read(Scalar::Bool(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<T, E> {
        Self::read(Scalar::Integer(value.into()))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<T, E> {
        Self::read(Scalar::Integer(value.into()))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<T, E> {
        Self::read(Scalar::Float(value))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<T, E> {
        Self::read(Scalar::Text(value))
    }
}

/// Gives a [`FromScalar`] type its `Deserialize`, and its JSON Schema for input and for output.
macro_rules! scalar {
    ($name:ident, $schema:tt) => {
        $crate::mind::reading::scalar!($name, reads $schema, writes $schema);
    };
    ($name:ident, reads $input:tt, writes $output:tt) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                from.deserialize_any($crate::mind::reading::ScalarVisitor(std::marker::PhantomData))
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                let schemas = [schemars::json_schema!($input), schemars::json_schema!($output)];
                schemas[usize::from(generator.contract().is_serialize())].clone()
            }
        }
    };
}
pub(crate) use scalar;

/// Declares a closed set of words. Each is written as declared, and read in any letter case, with
/// any separator, or by one of its aliases.
macro_rules! vocabulary {
    (
        $(#[$meta:meta])*
        pub enum $name:ident {
            $($(#[$variant_meta:meta])* $variant:ident = $word:literal $(| $alias:literal)*,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[$variant_meta])* $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }

            pub fn parse(text: &str) -> Option<Self> {
                match text {
                    $($word => return Some(Self::$variant),)+
                    _ => {}
                }
                let spells = |word| $crate::mind::reading::same_letters(text, word);
                $(if spells($word) $(|| spells($alias))* {
                    return Some(Self::$variant);
                })+
                None
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.serialize_str(self.as_str())
            }
        }

        impl $crate::mind::reading::FromScalar for $name {
            fn expected() -> std::borrow::Cow<'static, str> {
                format!("one of {}", [$($word),+].join(", ")).into()
            }

            fn from_scalar(scalar: $crate::mind::reading::Scalar<'_>) -> Option<Self> {
                match scalar {
                    $crate::mind::reading::Scalar::Text(text) => Self::parse(text),
                    _ => None,
                }
            }
        }

        $crate::mind::reading::scalar!($name, {"type": "string", "enum": [$($word),+]});
    };
}
pub(crate) use vocabulary;

/// Whether two words are equal but for letter case and separators.
pub fn same_letters(a: &str, b: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = char> {
        word.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

impl FromScalar for Moment {
    fn expected() -> Cow<'static, str> {
        "a time such as 2027-01-04T09:30:00Z, a date such as 2027-01-04, or Unix seconds or \
         milliseconds"
            .into()
    }

    fn from_scalar(scalar: Scalar<'_>) -> Option<Self> {
        match scalar {
            Scalar::Text(text) => Self::parse(text),
            other => Self::from_unix(other.number()?),
        }
    }
}

scalar!(Moment, {"type": ["string", "number"], "examples": ["2027-01-04T09:30:00Z", "2027-01-04"]});

/// A boolean, which may be written as a string or as 0 or 1.
#[derive(Clone, Copy, Debug)]
pub struct Flag(pub bool);

impl FromScalar for Flag {
    fn expected() -> Cow<'static, str> {
        "true or false".into()
    }

    fn from_scalar(scalar: Scalar<'_>) -> Option<Self> {
        match scalar {
            Scalar::Bool(value) => Some(value),
            Scalar::Integer(number @ 0..=1) => Some(number == 1),
            Scalar::Text(text) => text.trim().to_lowercase().parse().ok(),
            _ => None,
        }
        .map(Self)
    }
}

scalar!(Flag, {"type": "boolean"});

/// A list. One value stands for a list of one, and nulls in it are absent.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> From<Vec<T>> for List<T> {
    fn from(items: Vec<T>) -> Self {
        Self(items)
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListVisitor(PhantomData)).map(Self)
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Vec<T>, E> {
        Ok(Vec::new())
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Vec<T>, E> {
        Ok(vec![T::deserialize(value.into_deserializer())?])
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Vec<T>, E> {
        Ok(vec![T::deserialize(value.into_deserializer())?])
    }

    fn visit_map<A: de::MapAccess<'de>>(self, fields: A) -> Result<Vec<T>, A::Error> {
        Ok(vec![T::deserialize(de::value::MapAccessDeserializer::new(fields))?])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element::<Option<T>>()? {
            list.extend(item);
        }
        Ok(list)
    }
}

impl<T: JsonSchema> JsonSchema for List<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("ListOf{}", T::schema_name()).into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        if generator.contract().is_serialize() {
            return Vec::<T>::json_schema(generator);
        }
        let item = generator.subschema_for::<T>();
        json_schema!({"anyOf": [{"type": "array", "items": item}, item, {"type": "null"}]})
    }
}

// Unlike an untagged enum, this says which field of the object is at fault.
/// An object, or a string that is short for one.
#[derive(Clone, Copy, Debug, JsonSchema)]
#[schemars(untagged, inline)]
pub enum Shorthand<T, S> {
    Full(T),
    Short(S),
}

impl<'de, T: Deserialize<'de>, S: FromScalar> Deserialize<'de> for Shorthand<T, S> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShorthandVisitor(PhantomData))
    }
}

struct ShorthandVisitor<T, S>(PhantomData<(T, S)>);

impl<'de, T: Deserialize<'de>, S: FromScalar> Visitor<'de> for ShorthandVisitor<T, S> {
    type Value = Shorthand<T, S>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an object, or {}", S::expected())
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Self::Value, E> {
        let short = S::from_scalar(Scalar::Text(value)).map(Shorthand::Short);
        short.ok_or_else(|| {
            E::custom(format_args!("expected {}, not {}", &self as &dyn de::Expected, quoted(value)))
        })
    }

    fn visit_map<A: de::MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        T::deserialize(de::value::MapAccessDeserializer::new(fields)).map(Shorthand::Full)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        T::deserialize(de::value::SeqAccessDeserializer::new(fields)).map(Shorthand::Full)
    }
}

/// For a field whose `null` differs from its absence: absent is `None`, and `null` is `Some(None)`.
pub fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

/// Applies a JSON merge patch, as in RFC 7396. The recursion is as deep as the patch.
pub fn merge_patch(target: &mut serde_json::Value, patch: serde_json::Value) {
    let serde_json::Value::Object(patch) = patch else { return *target = patch };
    let mut fields = target.as_object_mut().map(std::mem::take).unwrap_or_default();
    for (field, value) in patch {
        match value {
            serde_json::Value::Null => _ = fields.remove(&field),
            value => merge_patch(fields.entry(field).or_insert(serde_json::Value::Null), value),
        }
    }
    *target = fields.into();
}

/// Deserializes a `T`, and names the field at fault if that fails.
pub fn read<'de, T: Deserialize<'de>>(
    from: impl Deserializer<'de, Error = serde_json::Error>,
) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(from).map_err(|error| {
        let path: Vec<String> = (error.path().iter())
            .filter_map(|segment| match segment {
                serde_path_to_error::Segment::Map { key } => Some(shortened(key, 80)),
                _ => None,
            })
            .collect();
        let error = error.into_inner();
        let message = error.to_string();
        if !error.is_data() {
            return Code::Invalid.because(format!("the body is not valid JSON: {message}"));
        }
        // The field's name says where the fault is better than a column does.
        let problem = message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
        if let Some(field) = problem.strip_prefix("missing field `") {
            return Code::Invalid.at(field.trim_end_matches('`'), "is required");
        }
        match path.as_slice() {
            [] => Code::Invalid.because(shortened(problem, 600)),
            _ => Code::Invalid.at(&path.join("."), shortened(problem, 600)),
        }
    })
}
