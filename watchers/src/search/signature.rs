//! A Bloom filter of the four-byte runs in a text, with which a repeated search passes over most of history.

/// The four-byte runs of a text in its loosest form, hashed.
pub(super) fn grams(loosest: &str) -> impl Iterator<Item = u32> {
    const MIX: u32 = 0x9e37_79b1;
    loosest.as_bytes().array_windows().map(|gram| u32::from_le_bytes(*gram).wrapping_mul(MIX))
}

/// One bit for each byte of its text.
#[derive(Clone)]
pub(super) struct Signature(Box<[u64]>);

impl Signature {
    pub(super) fn of(loosest: &str) -> Self {
        let mut signature = Self(vec![0; loosest.len() / 64 + 1].into());
        for gram in grams(loosest) {
            let (word, bit) = signature.place(gram);
            signature.0[word] |= bit;
        }
        signature
    }

    /// False only if the text lacks one of them.
    pub(super) fn may_hold(&self, grams: &[u32]) -> bool {
        grams.iter().map(|gram| self.place(*gram)).all(|(word, bit)| self.0[word] & bit != 0)
    }

    fn place(&self, gram: u32) -> (usize, u64) {
        let position = (u64::from(gram) * self.0.len() as u64) >> 26;
        ((position / 64) as usize, 1 << (position % 64))
    }
}
