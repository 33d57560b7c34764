//! Indentation, the spaces within a line, and the columns of `=` and of comments.

use unicode_segmentation::UnicodeSegmentation;

use super::tokens::{Kind, Token};

/// A line in three columns: the start, an assignment from its `=`, and a comment at the end.
#[derive(Default)]
struct Row<'t> {
    start: String,
    assignment: Option<String>,
    comment: Option<&'t str>,
    ending: &'t str,
}

pub(super) fn lay_out(tokens: &[Token]) -> String {
    let mut levels = Levels::default();
    let mut rows: Vec<Row> =
        tokens.split_inclusive(Token::ends_line).map(|line| row(line, &mut levels)).collect();
    join_column(&mut rows, |row| row.assignment.take());
    join_column(&mut rows, |row| row.comment.take().map(str::to_owned));
    rows.iter().flat_map(|row| [&*row.start, row.ending]).collect()
}

/// Appends a column to the starts, lined up within each run of rows that have it.
fn join_column(rows: &mut [Row], take: impl Fn(&mut Row) -> Option<String>) {
    let width = |row: &Row| row.start.graphemes(true).count();
    let mut taken: Vec<_> = rows.iter_mut().map(|row| (take(row), row)).collect();
    for run in taken.chunk_by_mut(|a, b| a.0.is_some() == b.0.is_some()).filter(|run| run[0].0.is_some()) {
        let widest = run.iter().map(|(_, row)| width(row)).max().unwrap_or_default();
        for (cell, row) in run {
            row.start += &" ".repeat(widest + 1 - width(row));
            row.start.extend(cell.take());
        }
    }
}

fn row<'t>(mut line: &[Token<'t>], levels: &mut Levels) -> Row<'t> {
    let mut row = Row::default();
    match line {
        [rest @ .., last] if last.kind == Kind::Newline => (row.ending, line) = (last.text, rest),
        [rest @ .., last] if last.kind == Kind::Comment && !rest.is_empty() => {
            (row.comment, line) = (Some(last.text), rest)
        }
        _ => {}
    }
    let depth = |tokens: &[Token]| tokens.iter().map(Token::depth).sum::<isize>();
    let before_heredoc =
        |tokens: &[Token]| depth(tokens.split(|it| it.kind == Kind::HeredocStart).next().unwrap_or_default());
    // A value that goes on over several lines is not lined up with its neighbours.
    let equals = line.iter().skip(1).position(|token| token.is("=")).map(|at| at + 1);
    let (start, assignment) =
        line.split_at(equals.filter(|at| before_heredoc(&line[*at..]) == 0).unwrap_or(line.len()));
    if !line.is_empty() {
        row.start = "  ".repeat(levels.enter(before_heredoc(start) + depth(assignment))) + &spaced(start);
    }
    row.assignment = (!assignment.is_empty()).then(|| spaced(assignment));
    row
}

/// For each level of indentation, how many brackets its line left open.
#[derive(Default)]
struct Levels(Vec<usize>);

impl Levels {
    /// The level of a line that opens this many more brackets than it closes.
    fn enter(&mut self, opened: isize) -> usize {
        let mut closing = opened.min(0).unsigned_abs();
        while let (Some(open), 1..) = (self.0.last_mut(), closing) {
            let closed = closing.min(*open);
            (*open, closing) = (*open - closed, closing - closed);
            self.0.pop_if(|open| *open == 0);
        }
        let level = self.0.len();
        self.0.extend(usize::try_from(opened).ok().filter(|opened| *opened > 0));
        level
    }
}

fn spaced(tokens: &[Token]) -> String {
    let mut out = String::new();
    for (position, token) in tokens.iter().enumerate() {
        if let [earlier @ .., left] = &tokens[..position]
            && (wants_space(earlier.last(), left, token) || would_fuse(left, &tokens[position..]))
        {
            out.push(' ');
        }
        out.push_str(token.text);
    }
    out
}

/// Without its space, the index in `a.0 .1` would be the number 0.1.
fn would_fuse(left: &Token, rest: &[Token]) -> bool {
    left.kind == Kind::Number && matches!(rest, [dot, next, ..] if dot.is(".") && next.kind == Kind::Number)
}

/// The first rule that fits decides.
fn wants_space(earlier: Option<&Token>, left: &Token, right: &Token) -> bool {
    use Kind::{
        HeredocEnd, HeredocStart, Number, QuoteEnd, QuoteStart, Symbol, TemplateEnd, TemplateStart, Text,
        Word,
    };
    match ((left.kind, left.text), (right.kind, right.text)) {
        ((Word, _), (Symbol, "(" | "::")) | ((Symbol, "::"), (Word, _)) => false,
        ((Symbol, "."), _) | (_, (Symbol, "." | "," | "...")) => false,
        ((Symbol, ","), _) => true,
        ((Text | QuoteStart | HeredocStart, _), _) | (_, (Text | QuoteEnd | HeredocEnd, _)) => false,
        ((Word, "in"), _) if earlier.is_some_and(|earlier| earlier.kind == Word) => true,
        ((Word | Number, _) | (Symbol, ")" | "]" | "}"), (Symbol, "[")) => false,
        ((Symbol, "!"), _) => false,
        ((Symbol, "-"), _) => earlier.is_some_and(ends_operand),
        ((Symbol, "{"), (Symbol, "}")) => false,
        ((Symbol, "{"), _) | (_, (Symbol, "}")) => true,
        ((TemplateStart, _), (Symbol, "{")) | ((Symbol, "}"), (TemplateEnd, _)) => true,
        ((TemplateEnd, _), (TemplateStart, _)) => false,
        _ => left.depth() <= 0 && right.depth() >= 0,
    }
}

/// Whether a minus after it subtracts. The peers take it so after `=>` and at the start of a template too.
fn ends_operand(token: &Token) -> bool {
    token.kind != Kind::Symbol || matches!(token.text, ")" | "]" | "}" | "=>" | "..." | ".")
}
