//! Finds repeats by hash chains, putting off each one by a byte in case a longer one starts there.
//!
//! The constants are the peers' settings, and each one affects the output.

const WINDOW: usize = 1 << 15;
const HASH_BITS: u32 = 17;
const HASH_FACTOR: u32 = 0x1e35_a7bd;
const MIN_LENGTH: usize = 4;
const MAX_LENGTH: usize = 258;
/// The shortest repeats count only within this distance.
const NEAR: usize = 4096;
/// A repeat this long is taken without looking at the next byte.
const TAKE_AT_ONCE: usize = 16;
/// A repeat this long ends the search.
const LONG_ENOUGH: usize = 128;
const MAX_CANDIDATES: usize = 128;
const BLOCK_TOKENS: usize = 1 << 14;

#[derive(Clone, Copy)]
pub(super) enum Token {
    Literal(u8),
    Repeat(Repeat),
}

#[derive(Clone, Copy)]
pub(super) struct Repeat {
    pub length: usize,
    pub distance: usize,
}

struct Finder<'a> {
    data: &'a [u8],
    /// The latest position with each hash, and the one before each position in the window.
    latest: Vec<Option<usize>>,
    earlier: Vec<Option<usize>>,
    /// The peers hold two windows of input at a time, and cannot see what lies before this.
    floor: usize,
}

impl Finder<'_> {
    /// Records a position, and returns the last one with the same hash.
    fn insert(&mut self, at: usize) -> Option<usize> {
        let word = u32::from_be_bytes(*self.data[at..].first_chunk()?);
        let previous = self.latest[(word.wrapping_mul(HASH_FACTOR) >> (32 - HASH_BITS)) as usize].replace(at);
        self.earlier[at % WINDOW] = previous;
        previous
    }

    fn longest(&self, at: usize, first: Option<usize>) -> Option<Repeat> {
        let ahead = &self.data[at..self.data.len().min(at + MAX_LENGTH)];
        let chain =
            std::iter::successors(first, |from| self.earlier[from % WINDOW].filter(|next| next < from));
        let mut best = Repeat { length: MIN_LENGTH - 1, distance: 0 };
        for from in chain.take_while(|from| *from >= self.floor && at - from <= WINDOW).take(MAX_CANDIDATES) {
            let length = ahead.iter().zip(&self.data[from..]).take_while(|(a, b)| a == b).count();
            if length > best.length && (length > MIN_LENGTH || at - from <= NEAR) {
                best = Repeat { length, distance: at - from };
                if length >= LONG_ENOUGH.min(ahead.len()) {
                    break;
                }
            }
        }
        Some(best).filter(|best| best.length >= MIN_LENGTH)
    }

    fn slide(&mut self, at: usize) {
        let end = self.floor + 2 * WINDOW;
        if self.data.len() > end && at + MIN_LENGTH + MAX_LENGTH > end {
            self.floor += WINDOW;
        }
    }
}

/// Calls `emit` with each block's tokens, and with its plain bytes if it may be stored instead.
pub(super) fn blocks(data: &[u8], mut emit: impl FnMut(&[Token], Option<&[u8]>)) {
    let mut finder =
        Finder { data, latest: vec![None; 1 << HASH_BITS], earlier: vec![None; WINDOW], floor: 0 };
    let mut tokens = Vec::new();
    let (mut block_start, mut covered) = (0, 0);
    // The best repeat at `covered`, once the search has moved on to the next byte.
    let mut waiting: Option<Repeat> = None;
    for at in 0..=data.len() {
        if at >= covered {
            finder.slide(at);
        }
        let candidate = finder.insert(at);
        if at < covered {
            continue;
        }
        let to_beat = waiting.map_or(0, |repeat| repeat.length);
        let better = if to_beat < TAKE_AT_ONCE { finder.longest(at, candidate) } else { None };
        let better = better.filter(|repeat| repeat.length > to_beat);
        if at > covered {
            let taken = waiting.filter(|_| better.is_none());
            tokens.push(taken.map_or(Token::Literal(data[covered]), Token::Repeat));
            covered += taken.map_or(1, |repeat| repeat.length);
            if tokens.len() == BLOCK_TOKENS || covered == data.len() {
                emit(&tokens, (block_start >= finder.floor).then(|| &data[block_start..covered]));
                tokens.clear();
                block_start = covered;
            }
        }
        waiting = better;
    }
}
