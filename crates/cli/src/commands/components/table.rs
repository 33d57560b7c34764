//! Rows in aligned columns.

use trueform_render::{Style, Tone};

/// A text that is safe to print, and its colour.
pub(super) type Cell = (String, Option<Tone>);

pub(super) fn plain(text: impl Into<String>) -> Cell {
    (text.into(), None)
}

pub(super) fn heading(titles: &[&str]) -> Vec<Cell> {
    titles.iter().map(|title| ((*title).to_owned(), Some(Tone::Bold))).collect()
}

/// One line for each row, whatever line breaks its cells have.
pub(super) fn lines(rows: &[Vec<Cell>], style: Style) -> Vec<String> {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|(text, _)| text.chars().count()).max()
    };
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<Cell>| {
        let cells = row.iter().zip(&widths).map(|((text, tone), width)| {
            let (text, padding) = (text.replace(['\n', '\t'], " "), " ".repeat(width - text.chars().count()));
            format!("{}{padding}", tone.map_or((&text).into(), |tone| style.paint(tone, &text)))
        });
        format!("{}\n", cells.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
