//! MessagePack to values. No length in the input is trusted before its bytes have been seen.

use std::borrow::Cow;

use rmp::Marker;

use super::{IS_NULL, LOWER_BOUND, MAX_LENGTH, MIN_LENGTH, PREFIX, REFINED_UNKNOWN, UPPER_BOUND};
use crate::codec::{self, MAX_ENCODED_DEPTH, ObjectBuilder, member_type, too_deep};
use crate::json::type_from_json;
use crate::{Bound, Number, PathError, Refinements, Step, Str, Type, Value};

pub fn decode(bytes: &[u8], ty: &Type) -> Result<Value, PathError> {
    Reader(bytes).value(ty, 0)
}

/// A scalar, or the start of a container.
enum Token<'a> {
    Nil,
    Bool(bool),
    Number(Number),
    Text(Cow<'a, str>),
    Array(usize),
    Map(usize),
    Extension(i8, &'a [u8]),
}

struct Reader<'a>(&'a [u8]);

fn malformed() -> PathError {
    PathError::new("the MessagePack data is malformed or cut short")
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn unsigned(&mut self, width: usize) -> Option<u64> {
        Some(self.take(width)?.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
    }

    /// The length that `marker` holds, or that follows it.
    fn length(&mut self, marker: Marker) -> Option<usize> {
        use Marker as M;
        let length = match marker {
            M::FixStr(length) | M::FixArray(length) | M::FixMap(length) => length.into(),
            M::FixExt1 => 1,
            M::FixExt2 => 2,
            M::FixExt4 => 4,
            M::FixExt8 => 8,
            M::FixExt16 => 16,
            M::Str8 | M::Bin8 | M::Ext8 => self.unsigned(1)?,
            M::Str16 | M::Bin16 | M::Ext16 | M::Array16 | M::Map16 => self.unsigned(2)?,
            _ => self.unsigned(4)?,
        };
        length.try_into().ok()
    }

    fn token(&mut self) -> Option<Token<'a>> {
        use Marker as M;
        let marker = Marker::from_u8(*self.0.split_off_first()?);
        Some(match marker {
            M::Reserved => return None,
            M::Null => Token::Nil,
            M::True | M::False => Token::Bool(marker == M::True),
            M::FixPos(value) => Token::Number(i64::from(value).into()),
            M::FixNeg(value) => Token::Number(i64::from(value).into()),
            M::U8 => Token::Number(self.unsigned(1)?.into()),
            M::U16 => Token::Number(self.unsigned(2)?.into()),
            M::U32 => Token::Number(self.unsigned(4)?.into()),
            M::U64 => Token::Number(self.unsigned(8)?.into()),
            M::I8 => Token::Number(i64::from(i8::from_be_bytes(self.bytes()?)).into()),
            M::I16 => Token::Number(i64::from(i16::from_be_bytes(self.bytes()?)).into()),
            M::I32 => Token::Number(i32::from_be_bytes(self.bytes()?).into()),
            M::I64 => Token::Number(i64::from_be_bytes(self.bytes()?).into()),
            M::F32 => Token::Number(Number::from_f64(f32::from_be_bytes(self.bytes()?).into())?),
            M::F64 => Token::Number(Number::from_f64(f64::from_be_bytes(self.bytes()?))?),
            M::FixStr(_) | M::Str8 | M::Str16 | M::Str32 | M::Bin8 | M::Bin16 | M::Bin32 => {
                let length = self.length(marker)?;
                Token::Text(String::from_utf8_lossy(self.take(length)?))
            }
            M::FixArray(_) | M::Array16 | M::Array32 => Token::Array(self.length(marker)?),
            M::FixMap(_) | M::Map16 | M::Map32 => Token::Map(self.length(marker)?),
            M::FixExt1
            | M::FixExt2
            | M::FixExt4
            | M::FixExt8
            | M::FixExt16
            | M::Ext8
            | M::Ext16
            | M::Ext32 => {
                let length = self.length(marker)?;
                Token::Extension(i8::from_be_bytes(self.bytes()?), self.take(length)?)
            }
        })
    }

    fn text(&mut self) -> Result<Cow<'a, str>, PathError> {
        if let Some(Token::Text(text)) = self.token() { Ok(text) } else { Err(malformed()) }
    }

    fn value(&mut self, ty: &Type, depth: usize) -> Result<Value, PathError> {
        if depth > MAX_ENCODED_DEPTH {
            return Err(too_deep());
        }
        match (self.token().ok_or_else(malformed)?, ty) {
            (Token::Nil, _) => Ok(Value::null(ty.without_optional())),
            (Token::Extension(REFINED_UNKNOWN, payload), _) if payload.len() > 1 => {
                Reader(payload).refined_unknown(ty.without_optional()).ok_or_else(malformed)
            }
            (Token::Extension(..), _) => Ok(Value::unknown(ty.without_optional())),
            (Token::Array(2), Type::Dynamic) => {
                let ty = type_from_json(&self.text()?)?;
                self.value(&ty, depth + 1)
            }
            (Token::Bool(value), Type::Bool) => Ok(Value::bool(value)),
            (Token::Number(number), Type::Number) => Ok(Value::number(number)),
            (Token::Text(text), Type::Number) => {
                Number::parse(&text).map(Value::number).ok_or_else(malformed)
            }
            (Token::Text(text), Type::String) => Ok(Value::string(text)),
            (Token::Array(length), Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
                let items = (0..length).map(|index| {
                    self.value(member_type(ty, index), depth + 1)
                        .map_err(|error| error.within(Step::Index(index)))
                });
                codec::sequence(ty, items.collect::<Result<_, _>>()?)
            }
            (Token::Map(length), Type::Map(element)) => {
                let (mut keys, mut items) = (Vec::new(), Vec::new());
                for _ in 0..length {
                    let key = Str::from(self.text()?);
                    items.push(
                        self.value(element, depth + 1)
                            .map_err(|error| error.within(Step::Key(key.clone())))?,
                    );
                    keys.push(key);
                }
                codec::map(element, keys, items)
            }
            (Token::Map(length), Type::Object(object)) => {
                let mut builder = ObjectBuilder::new(object);
                for _ in 0..length {
                    builder.set(&self.text()?, |ty| self.value(ty, depth + 1))?;
                }
                Ok(builder.finish())
            }
            _ => Err(PathError::new(format!("the data does not encode {ty}"))),
        }
    }

    fn refined_unknown(&mut self, ty: Type) -> Option<Value> {
        let Token::Map(fields) = self.token()? else { return None };
        let mut promised = Refinements::default();
        for _ in 0..fields {
            let Token::Number(key) = self.token()? else { return None };
            match (key.to_i64()?, self.token()?, &ty) {
                (IS_NULL, Token::Bool(true), _) => return Some(Value::null(ty)),
                (IS_NULL, Token::Bool(false), _) => promised.not_null = true,
                (PREFIX, Token::Text(text), Type::String) => promised.prefix = Some(text.into()),
                (LOWER_BOUND, Token::Array(2), Type::Number) => promised.lower = Some(self.bound()?),
                (UPPER_BOUND, Token::Array(2), Type::Number) => promised.upper = Some(self.bound()?),
                (MIN_LENGTH, Token::Number(length), _) if ty.element().is_some() => {
                    promised.min_length = length.to_usize()?;
                }
                (MAX_LENGTH, Token::Number(length), _) if ty.element().is_some() => {
                    promised.max_length = Some(length.to_usize()?);
                }
                // It is always sound to know less, so a refinement from a later protocol ends the reading.
                _ => break,
            }
        }
        Some(Value::refined(ty, promised))
    }

    fn bound(&mut self) -> Option<Bound> {
        let value = match self.token()? {
            Token::Number(number) => number,
            Token::Text(text) => Number::parse(&text)?,
            _ => return None,
        };
        if let Token::Bool(inclusive) = self.token()? { Some(Bound { value, inclusive }) } else { None }
    }
}
