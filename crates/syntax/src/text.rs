//! Encodings, identifiers and string literals.

use std::fmt::Write;

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

pub(crate) const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Decodes UTF-8 or UTF-16, and drops the byte order mark. The error names the cause and the line.
pub fn decode_text(mut bytes: Vec<u8>) -> Result<String, String> {
    match bytes.as_slice() {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            Err("the file is encoded as UTF-32, from line 1; save it as UTF-8".into())
        }
        [0xff, 0xfe, rest @ ..] => decode_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => decode_utf16(rest, u16::from_be_bytes),
        // Without a mark, the zero half of the first character gives UTF-16 away.
        [1..=0x7f, 0, ..] => decode_utf16(&bytes, u16::from_le_bytes),
        [0, 1..=0x7f, ..] => decode_utf16(&bytes, u16::from_be_bytes),
        _ => {
            if bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) {
                bytes.drain(..BYTE_ORDER_MARK.len());
            }
            String::from_utf8(bytes).map_err(|error| {
                let line = last_line(&error.as_bytes()[..error.utf8_error().valid_up_to()]);
                format!("line {line} is not valid UTF-8; save the file as UTF-8")
            })
        }
    }
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    let invalid = |text: &str, cause: &str| {
        format!("line {} is not valid UTF-16 ({cause}); save the file as UTF-8", last_line(text.as_bytes()))
    };
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| invalid(&text, "half of a surrogate pair"))?);
    }
    if odd.is_empty() { Ok(text) } else { Err(invalid(&text, "it ends inside a character")) }
}

fn last_line(bytes: &[u8]) -> usize {
    1 + bytes.iter().filter(|&&byte| byte == b'\n').count()
}

/// Whether `text` can be written as a bare name.
pub fn is_identifier(text: &str) -> bool {
    !text.is_empty() && identifier_length(text) == text.len()
}

/// The length in bytes of the identifier that `text` starts with, or 0.
pub(crate) fn identifier_length(text: &str) -> usize {
    if !text.starts_with(|first| first == '_' || unicode_ident::is_xid_start(first)) {
        return 0;
    }
    text.find(|next| next != '-' && !unicode_ident::is_xid_continue(next)).unwrap_or(text.len())
}

/// The string literal that stands for `text`, in the one spelling that instance keys use.
pub fn quote(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('"');
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\t' => quoted.push_str("\\t"),
            '"' | '\\' => quoted.extend(['\\', character]),
            '$' | '%' if characters.peek() == Some(&'{') => quoted.extend([character, character]),
            _ if is_printable(character) => quoted.push(character),
            ..='\u{ffff}' => _ = write!(quoted, "\\u{:04x}", u32::from(character)),
            _ => _ = write!(quoted, "\\U{:08x}", u32::from(character)),
        }
    }
    quoted.push('"');
    quoted
}

fn is_printable(character: char) -> bool {
    use GeneralCategoryGroup::{Other, Separator};
    matches!(character, ' '..='~') || !matches!(character.general_category_group(), Other | Separator)
}
