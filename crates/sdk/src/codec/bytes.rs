//! Reads values that may have attributes which the schema lacks, such as those of an earlier release.
//!
//! The shared codec refuses those. Only then is the input rewritten without them.

use std::collections::BTreeMap;

use rmp::decode::{MessageLen, read_array_len, read_map_len, read_str_from_slice};
use rmp::encode::{write_array_len, write_map_len, write_str};
use serde_json::value::{RawValue, to_raw_value};
use trueform_value::{Step, json, msgpack};

use crate::raw::Raw;
use crate::schema::Kind;
use crate::{Diagnostic, Result, Type};

pub(crate) fn from_msgpack(ty: &Type, bytes: &[u8]) -> Result<Raw> {
    let again = |error| {
        let mut pruned = Vec::new();
        prune_msgpack(ty, &mut &*bytes, &mut pruned).ok_or(error)?;
        msgpack::decode(&pruned, &ty.raw)
    };
    msgpack::decode(bytes, &ty.raw).or_else(again).map_err(Diagnostic::misfit)
}

pub(crate) fn from_json(ty: &Type, text: &str) -> Result<Raw> {
    let again = |error| {
        let pruned = serde_json::from_str(text).ok().and_then(|node| prune_json(ty, node)).ok_or(error)?;
        json::decode(pruned.get(), &ty.raw)
    };
    json::decode(text, &ty.raw).or_else(again).map_err(Diagnostic::misfit)
}

fn item_type(ty: &Type, index: usize) -> Option<&Type> {
    ty.element().or_else(|| ty.child(&Step::Index(index)))
}

fn entry_type<'a>(ty: &'a Type, key: &str) -> Option<&'a Type> {
    ty.element().or_else(|| Some(&ty.block()?.member(key)?.ty))
}

fn prune_json(ty: &Type, node: &RawValue) -> Option<Box<RawValue>> {
    match (&*ty.kind, node.get().as_bytes().first()) {
        (Kind::List(_) | Kind::Set(_) | Kind::Tuple(_), Some(b'[')) => {
            let items: Vec<&RawValue> = serde_json::from_str(node.get()).ok()?;
            let pruned =
                items.iter().enumerate().map(|(index, item)| prune_json(item_type(ty, index)?, item));
            to_raw_value(&pruned.collect::<Option<Vec<_>>>()?).ok()
        }
        (Kind::Map(_) | Kind::Object(_), Some(b'{')) => {
            let entries: BTreeMap<String, &RawValue> = serde_json::from_str(node.get()).ok()?;
            let kept = entries.iter().filter_map(|(key, item)| Some((key, entry_type(ty, key)?, item)));
            let pruned = kept.map(|(key, ty, item)| Some((key, prune_json(ty, item)?)));
            to_raw_value(&pruned.collect::<Option<BTreeMap<_, _>>>()?).ok()
        }
        _ => Some(node.to_owned()),
    }
}

fn next_whole<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    input.split_off(..MessageLen::len_of(input).ok()?)
}

fn prune_msgpack(ty: &Type, input: &mut &[u8], out: &mut Vec<u8>) -> Option<()> {
    let whole = next_whole(input)?;
    let (mut items, mut entries) = (whole, whole);
    match (&*ty.kind, read_array_len(&mut items), read_map_len(&mut entries)) {
        (Kind::List(_) | Kind::Set(_) | Kind::Tuple(_), Ok(count), _) => {
            write_array_len(out, count).ok()?;
            (0..count as usize)
                .try_for_each(|index| prune_msgpack(item_type(ty, index)?, &mut items, out))?;
        }
        (Kind::Map(_) | Kind::Object(_), _, Ok(count)) => {
            let (mut kept, mut body) = (0, Vec::new());
            for _ in 0..count {
                let (key, _) = read_str_from_slice(next_whole(&mut entries)?).ok()?;
                let mut item = next_whole(&mut entries)?;
                if let Some(ty) = entry_type(ty, key) {
                    kept += 1;
                    write_str(&mut body, key).ok()?;
                    prune_msgpack(ty, &mut item, &mut body)?;
                }
            }
            write_map_len(out, kept).ok()?;
            out.extend(body);
        }
        _ => out.extend(whole),
    }
    Some(())
}
