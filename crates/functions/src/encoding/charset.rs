//! Character encodings, by their IANA names.
//!
//! `encoding_rs` follows the web's standard, which gives some of those names to other encodings.

use encoding_rs::Encoding;

/// The upper halves of two DOS code pages.
const IBM_437: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐\
    └┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}";
const IBM_850: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜø£Ø×ƒáíóúñÑªº¿®¬½¼¡«»░▒▓│┤ÁÂÀ©╣║╗╝¢¥┐\
    └┴┬├─┼ãÃ╚╔╩╦╠═╬¤ðÐÊËÈıÍÎÏ┘┌█▄¦Ì▀ÓßÔÒõÕµþÞÚÛÙýÝ¯´\u{ad}±‗¾¶§÷¸°¨·¹³²■\u{a0}";

/// Labels that the web knows, and the peers do not.
const WEB_ONLY: &str = "ascii chinese csgb2312 csiso58gb231280 dos-874 gb2312 gb_2312 gb_2312-80 iso-8859-11 \
    iso-ir-58 koi koi8 koi8-ru koi8_r logical mac-cyrillic ms932 shift-jis sjis tis-620 utf8 visual windows-31j windows-949";
const WEB_ONLY_PREFIXES: [&str; 6] = ["cp125", "iso8859", "unicode", "ucs", "x-", "ks"];

#[derive(Clone, Copy)]
pub(super) enum Charset {
    Utf8,
    /// Big-endian with a byte order mark, when the order is not given.
    Utf16 {
        big_endian: Option<bool>,
    },
    /// ASCII, and these characters for the bytes above it.
    SingleByte(fn(u8) -> Option<char>),
    /// Has no characters for the bytes that the web reads as C1 controls.
    Web(&'static Encoding),
}

impl Charset {
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().to_ascii_lowercase();
        Some(match name.as_str() {
            "utf-8" | "csutf8" => Self::Utf8,
            "utf-16" | "csutf16" => Self::Utf16 { big_endian: None },
            "utf-16be" | "csutf16be" => Self::Utf16 { big_endian: Some(true) },
            "utf-16le" | "csutf16le" => Self::Utf16 { big_endian: Some(false) },
            "us-ascii" | "us" | "csascii" | "ansi_x3.4-1968" | "iso646-us" | "ibm367" | "cp367" => {
                Self::SingleByte(|_| None)
            }
            "ibm437" | "cp437" | "437" => {
                Self::SingleByte(|byte| IBM_437.chars().nth(usize::from(byte) - 128))
            }
            "ibm850" | "cp850" | "850" => {
                Self::SingleByte(|byte| IBM_850.chars().nth(usize::from(byte) - 128))
            }
            "latin-9" => Self::Web(encoding_rs::ISO_8859_15),
            "cp936" | "ms936" | "windows-936" => Self::Web(encoding_rs::GBK),
            _ if WEB_ONLY.split(' ').any(|label| label == name) => return None,
            _ if WEB_ONLY_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => return None,
            _ => match Encoding::for_label_no_replacement(name.as_bytes())? {
                encoding if encoding.output_encoding() == encoding_rs::UTF_8 => return None,
                encoding if name.starts_with("windows-") => Self::Web(encoding),
                encoding if encoding == encoding_rs::WINDOWS_1252 => {
                    Self::SingleByte(|byte| Some(byte.into()))
                }
                encoding if encoding == encoding_rs::WINDOWS_1254 => Self::SingleByte(latin_5),
                encoding => Self::Web(encoding),
            },
        })
    }

    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Utf8 => Some(text.into()),
            Self::Utf16 { big_endian } => {
                let units = big_endian.is_none().then_some(0xfeff).into_iter().chain(text.encode_utf16());
                Some(
                    units
                        .flat_map(if big_endian == Some(false) { u16::to_le_bytes } else { u16::to_be_bytes })
                        .collect(),
                )
            }
            Self::SingleByte(upper) => {
                let byte = |c: char| {
                    if c.is_ascii() {
                        Some(c as u8)
                    } else {
                        (128..=255).find(|byte| upper(*byte) == Some(c))
                    }
                };
                text.chars().map(byte).collect()
            }
            Self::Web(encoding) => {
                let (bytes, _, is_lossy) = encoding.encode(text);
                (!is_lossy && !has_unassigned(encoding, text)).then(|| bytes.into_owned())
            }
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Option<String> {
        let text = match self {
            Self::Utf8 => String::from_utf8(bytes.into()).ok()?,
            Self::Utf16 { big_endian } => {
                let (encoding, bytes) = match (big_endian, bytes) {
                    (None, [0xff, 0xfe, bytes @ ..]) | (Some(false), bytes) => (encoding_rs::UTF_16LE, bytes),
                    (None, [0xfe, 0xff, bytes @ ..]) | (_, bytes) => (encoding_rs::UTF_16BE, bytes),
                };
                encoding.decode_without_bom_handling(bytes).0.into_owned()
            }
            Self::SingleByte(upper) => bytes
                .iter()
                .map(|byte| if byte.is_ascii() { Some(char::from(*byte)) } else { upper(*byte) })
                .collect::<Option<_>>()?,
            Self::Web(encoding) => Some(encoding.decode_without_bom_handling(bytes).0.into_owned())
                .filter(|text| !has_unassigned(encoding, text))?,
        };
        Some(text).filter(|text| !text.contains(char::REPLACEMENT_CHARACTER))
    }
}

fn has_unassigned(encoding: &'static Encoding, text: &str) -> bool {
    encoding.is_single_byte() && text.contains(|c| matches!(c, '\u{80}'..='\u{9f}'))
}

/// Latin-1 with six Turkish letters in place of Icelandic ones.
fn latin_5(byte: u8) -> Option<char> {
    let turkish = b"\xd0\xdd\xde\xf0\xfd\xfe".iter().position(|replaced| *replaced == byte);
    turkish.map_or(Some(byte.into()), |index| "ĞİŞğış".chars().nth(index))
}
