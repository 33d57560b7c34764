//! Canonical Huffman codes of limited length.

pub(super) struct Code {
    /// Zero for a symbol that is never used.
    pub lengths: Vec<u8>,
    /// Reversed, as DEFLATE writes them.
    pub words: Vec<u16>,
}

impl Code {
    pub fn from_lengths(lengths: Vec<u8>) -> Self {
        let mut words = vec![0; lengths.len()];
        let mut next = 0u32;
        for length in 1..=15 {
            next <<= 1;
            for symbol in (0..lengths.len()).filter(|symbol| lengths[*symbol] == length) {
                words[symbol] = (next.reverse_bits() >> (32 - length)) as u16;
                next += 1;
            }
        }
        Self { lengths, words }
    }

    /// The best code by package-merge. As in the peers, a package goes before a symbol of equal weight.
    pub fn optimal(counts: &[usize], max_length: usize) -> Self {
        let mut symbols: Vec<usize> = (0..counts.len()).filter(|symbol| counts[*symbol] > 0).collect();
        symbols.sort_by_key(|symbol| counts[*symbol]);
        // Each item is a weight, and whether it is a symbol.
        let mut levels: Vec<Vec<(usize, bool)>> = Vec::new();
        for _ in 0..max_length.min(symbols.len().max(2) - 1) {
            let pairs = levels.last().into_iter().flat_map(|below| below.chunks_exact(2));
            let packages = pairs.map(|pair| (pair[0].0 + pair[1].0, false));
            let mut level: Vec<_> =
                packages.chain(symbols.iter().map(|symbol| (counts[*symbol], true))).collect();
            level.sort();
            levels.push(level);
        }
        let mut lengths = vec![0; counts.len()];
        let mut wanted = (2 * symbols.len()).saturating_sub(2).max(symbols.len());
        for level in levels.iter().rev() {
            let taken = level.iter().take(wanted).filter(|(_, is_symbol)| *is_symbol).count();
            symbols[..taken].iter().for_each(|symbol| lengths[*symbol] += 1);
            wanted = 2 * (wanted - taken);
        }
        Self::from_lengths(lengths)
    }

    /// The bits that symbols with these counts take.
    pub fn cost(&self, counts: &[usize]) -> usize {
        counts.iter().zip(&self.lengths).map(|(count, length)| count * usize::from(*length)).sum()
    }
}
