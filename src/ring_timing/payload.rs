//! What the message holds, and the check that it arrived whole.

use crate::error::{Result, bail, error};

pub fn allocate(bytes: usize) -> Result<Vec<u8>> {
    let mut buffer = Vec::new();
    let refusal = |_| error!(Limit, "there is no memory for a message of {bytes} bytes");
    buffer.try_reserve_exact(bytes).map_err(refusal)?;
    buffer.resize(bytes, 0);
    Ok(buffer)
}

/// Differs from place to place and from batch to batch, so that moved or stale bytes are noticed.
fn word(index: usize, batch: u64) -> u64 {
    let mixed = (index as u64 ^ batch << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed ^ mixed >> 40
}

fn write(buffer: &mut [u8], word: impl Fn(usize) -> u64) {
    let (words, rest) = buffer.as_chunks_mut();
    words.iter_mut().enumerate().for_each(|(index, to)| *to = word(index).to_le_bytes());
    rest.copy_from_slice(&word(words.len()).to_le_bytes()[..rest.len()]);
}

pub fn fill(buffer: &mut [u8], batch: u64) {
    write(buffer, |index| word(index, batch));
}

/// Makes every byte wrong, so that only a message that arrives can pass the check.
pub fn spoil(buffer: &mut [u8], batch: u64) {
    write(buffer, |index| !word(index, batch));
}

pub fn check(buffer: &[u8], batch: u64) -> Result<()> {
    let words = buffer.as_chunks().0.iter().enumerate();
    let sound =
        words.take_while(|&(index, found)| *found == word(index, batch).to_le_bytes()).count();
    let is_wrong = |&at: &usize| buffer[at] != word(at / 8, batch).to_le_bytes()[at % 8];
    if let Some(at) = (8 * sound..buffer.len()).find(is_wrong) {
        bail!(Mpi, "the payload was damaged on its way: byte {at} of {} is wrong", buffer.len());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_wrong_byte_and_any_stale_payload_is_noticed() {
        let mut buffer = allocate(21).unwrap();
        fill(&mut buffer, 7);
        assert!(check(&buffer, 7).is_ok() && check(&buffer, 8).is_err());
        for at in 0..buffer.len() {
            buffer[at] ^= 1;
            assert!(check(&buffer, 7).unwrap_err().to_string().contains(&format!("byte {at} of")));
            buffer[at] ^= 1;
        }
    }
}
