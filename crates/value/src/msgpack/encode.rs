//! Values to MessagePack.

use rmp::encode::{self as put, ByteBuf};

use super::{IS_NULL, LOWER_BOUND, MAX_LENGTH, MIN_LENGTH, PREFIX, REFINED_UNKNOWN, UPPER_BOUND};
use crate::codec::{conforming, member_type};
use crate::json::type_to_json;
use crate::{Bound, Data, Number, PathError, Refinements, Type, Value};

/// Providers refuse large refinements, so a prefix is cut to this many bytes.
const MAX_PREFIX: usize = 255;

/// Marks are ignored.
pub fn encode(value: &Value, ty: &Type) -> Result<Vec<u8>, PathError> {
    let mut out = ByteBuf::new();
    write_value(&mut out, &*conforming(value, ty)?, Some(ty))
        .map_err(|_| PathError::new("the value cannot be written as MessagePack"))?;
    Ok(out.into_vec())
}

type Written = Result<(), put::ValueWriteError<std::convert::Infallible>>;

/// Without `ty`, the reader already knows the value's exact type.
fn write_value(out: &mut ByteBuf, value: &Value, ty: Option<&Type>) -> Written {
    if ty == Some(&Type::Dynamic) && !value.has_type(&Type::Dynamic) {
        put::write_array_len(out, 2)?;
        put::write_bin(out, type_to_json(&value.ty()).as_bytes())?;
        return write_value(out, value, None);
    }
    match value.data() {
        Data::Null(_) => {
            let Ok(()) = put::write_nil(out);
        }
        Data::Unknown(unknown) => write_unknown(out, &unknown.refinements)?,
        Data::Bool(value) => {
            let Ok(()) = put::write_bool(out, *value);
        }
        Data::Number(number) => write_number(out, number)?,
        Data::String(text) => put::write_str(out, text)?,
        Data::List(seq) | Data::Set(seq) | Data::Tuple(seq) => {
            put::write_array_len(out, seq.len() as u32)?;
            for (index, item) in seq.iter().enumerate() {
                write_value(out, item, ty.map(|ty| member_type(ty, index)))?;
            }
        }
        Data::Map(dict) | Data::Object(dict) => {
            put::write_map_len(out, dict.len() as u32)?;
            for (index, (key, item)) in dict.iter().enumerate() {
                put::write_str(out, key)?;
                write_value(out, item, ty.map(|ty| member_type(ty, index)))?;
            }
        }
    }
    Ok(())
}

fn write_number(out: &mut ByteBuf, number: &Number) -> Written {
    if let Some(integer) = number.to_i64() {
        put::write_sint(out, integer).map(drop)
    } else if let Some(float) = number.to_exact_f64().filter(|_| !number.is_integer()) {
        put::write_f64(out, float)
    } else {
        put::write_str(out, &number.to_string())
    }
}

fn write_unknown(out: &mut ByteBuf, promised: &Refinements) -> Written {
    let bound =
        |bound: &Bound| Value::tuple(vec![Value::number(bound.value.clone()), Value::bool(bound.inclusive)]);
    let prefix = promised.prefix.as_ref().map(|text| &text[..text.floor_char_boundary(MAX_PREFIX)]);
    let fields = [
        (IS_NULL, promised.not_null.then(|| Value::bool(false))),
        (PREFIX, prefix.map(Value::string)),
        (LOWER_BOUND, promised.lower.as_ref().map(bound)),
        (UPPER_BOUND, promised.upper.as_ref().map(bound)),
        (MIN_LENGTH, (promised.min_length > 0).then(|| Value::number(promised.min_length))),
        (MAX_LENGTH, promised.max_length.map(Value::number)),
    ];
    let fields: Vec<_> = fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    if fields.is_empty() {
        out.as_mut_vec().extend([0xd4, 0, 0]);
        return Ok(());
    }
    let mut payload = ByteBuf::new();
    put::write_map_len(&mut payload, fields.len() as u32)?;
    for (key, value) in fields {
        put::write_sint(&mut payload, key)?;
        write_value(&mut payload, &value, None)?;
    }
    put::write_ext_meta(out, payload.as_slice().len() as u32, REFINED_UNKNOWN)?;
    out.as_mut_vec().extend(payload.as_slice());
    Ok(())
}
