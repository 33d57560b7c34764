//! Values to block-style YAML. Strings are quoted, or literal blocks where they have several lines.

use trueform_value::{Data, Value};

const INDENT: usize = 2;
/// A quoted string is folded at the first space past this column.
const FOLD_COLUMN: usize = 80;
const MAX_INLINE_KEY_BYTES: usize = 128;

/// `value` must be wholly known.
pub(crate) fn encode(value: &Value) -> String {
    let mut writer = Writer::default();
    let is_container = value.items().is_some() || value.entries().is_some();
    writer.node(value, if is_container { 0 } else { INDENT });
    writer.start_line(0);
    if !is_container && value.as_str().is_none() {
        writer.out.push_str("...\n");
    }
    writer.out
}

#[derive(Default)]
struct Writer {
    out: String,
    column: usize,
}

fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

impl Writer {
    fn put(&mut self, c: char) {
        self.out.push(c);
        self.column = if is_break(c) { 0 } else { self.column + 1 };
    }

    fn write(&mut self, text: &str) {
        text.chars().for_each(|c| self.put(c));
    }

    fn start_line(&mut self, indent: usize) {
        if self.column > 0 {
            self.put('\n');
        }
        self.write(&" ".repeat(indent));
    }

    /// Writes from the current position. Further lines start at `indent`.
    fn node(&mut self, value: &Value, indent: usize) {
        match value.data() {
            Data::Null(_) | Data::Unknown(_) => self.write("null"),
            Data::Bool(value) => self.write(&value.to_string()),
            Data::Number(number) => self.write(&number.to_string()),
            Data::String(text) => self.string(text, indent),
            Data::List(seq) | Data::Set(seq) | Data::Tuple(seq) => {
                self.members(seq, "[]", indent, |writer, item| {
                    writer.write("- ");
                    writer.node(item, indent + INDENT);
                })
            }
            Data::Map(dict) | Data::Object(dict) => {
                self.members(dict, "{}", indent, |writer, (key, item)| writer.entry(key, item, indent));
            }
        }
    }

    fn members<T>(&mut self, members: &[T], empty: &str, indent: usize, write: impl Fn(&mut Self, &T)) {
        let Some((first, rest)) = members.split_first() else { return self.write(empty) };
        write(self, first);
        for member in rest {
            self.start_line(indent);
            write(self, member);
        }
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) {
        if key.len() > MAX_INLINE_KEY_BYTES || key.contains(is_break) {
            self.write("? ");
            self.string(key, indent + INDENT);
            self.start_line(indent);
            self.write(": ");
            return self.node(value, indent + INDENT);
        }
        self.quoted(key, None);
        self.put(':');
        let is_block_list = value.items().is_some_and(|items| !items.is_empty());
        let indent = if is_block_list { indent } else { indent + INDENT };
        if is_block_list || value.entries().is_some_and(|entries| !entries.is_empty()) {
            self.start_line(indent);
        } else {
            self.put(' ');
        }
        self.node(value, indent);
    }

    fn string(&mut self, text: &str, indent: usize) {
        let has_trailing_space = text.split(is_break).any(|line| line.ends_with(' '));
        if text.contains('\n') && text.chars().all(is_printable) && !has_trailing_space {
            self.literal(text, indent);
        } else {
            self.quoted(text, Some(indent));
        }
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.write(if text.starts_with(|c| c == ' ' || is_break(c)) { "|2" } else { "|" });
        self.write(match text.strip_suffix(is_break) {
            None => "-\n",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+\n",
            Some(_) => "\n",
        });
        for c in text.chars() {
            if self.column == 0 && !is_break(c) {
                self.start_line(indent);
            }
            self.put(c);
        }
    }

    /// Without `fold_indent` the string stays on one line.
    fn quoted(&mut self, text: &str, fold_indent: Option<usize>) {
        // The peers escape all of a string that starts with a byte order mark.
        let escapes_all = text.starts_with('\u{feff}');
        self.put('"');
        for (at, c) in text.char_indices() {
            let may_fold = c == ' ' && at > 0 && at + 1 < text.len() && !text[..at].ends_with(' ');
            if escapes_all || !is_printable(c) || is_break(c) || c == '"' || c == '\\' {
                self.escape(c);
            } else if let Some(indent) = fold_indent.filter(|_| may_fold && self.column > FOLD_COLUMN) {
                self.start_line(indent);
                self.write(if text[at + 1..].starts_with(' ') { "\\" } else { "" });
            } else {
                self.put(c);
            }
        }
        self.put('"');
    }

    fn escape(&mut self, c: char) {
        let named = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}"
            .chars()
            .zip("0abtnvfre\"\\N_LP".chars());
        self.write(&match (named.into_iter().find(|(known, _)| *known == c), c as u32) {
            (Some((_, letter)), _) => format!("\\{letter}"),
            (_, code @ ..=0xff) => format!("\\x{code:02X}"),
            (_, code @ ..=0xffff) => format!("\\u{code:04X}"),
            (_, code) => format!("\\U{code:08X}"),
        });
    }
}
