//! Reads `--sizes`.

use postillion::tool::{MOST_SIZES, parse_size};

/// Message sizes in bytes, in the order given.
#[derive(Clone, Debug)]
pub struct Sizes(pub Vec<usize>);

/// Reads sizes and ranges, separated by commas.
pub fn parse(text: &str) -> Result<Sizes, String> {
    if let Some(number) = grouped_number(text) {
        let plain = number.replace(',', "");
        return Err(format!(
            "commas separate sizes, but {number} looks like one number; write {plain}, or for a \
             list put a blank after each comma"
        ));
    }
    let mut sizes = Vec::new();
    for item in text.split(',') {
        sizes.extend(expand(item)?.take(MOST_SIZES + 1));
        if sizes.len() > MOST_SIZES {
            return Err(format!("that is more than {MOST_SIZES} sizes; take a longer step"));
        }
    }
    Ok(Sizes(sizes))
}

/// A run such as 1,000,000 or 65,536 in `text`. Others of that shape, such as 64,128,256, are lists.
fn grouped_number(text: &str) -> Option<&str> {
    let runs = text.split(|letter: char| !letter.is_ascii_digit() && letter != ',');
    runs.map(|run| run.trim_matches(',')).find(|run| {
        let Some((first, rest)) = run.split_once(',') else { return false };
        let is_round = run.replace(',', "").parse().is_ok_and(u64::is_power_of_two);
        rest.split(',').any(|group| group.len() == 3 && group.starts_with('0'))
            || (is_round
                && first.len() <= 3
                && first != "0"
                && rest.split(',').all(|group| group.len() == 3))
    })
}

/// The sizes of `SIZE`, `FIRST:LAST`, `FIRST:LAST:STEP` or `FIRST:LAST:xFACTOR`.
fn expand(item: &str) -> Result<impl Iterator<Item = usize>, String> {
    let mut range = item.trim().to_lowercase().replacen("..", ":", 1);
    // A dash makes a range too, but not as a sign.
    if !range.starts_with('-') && !range.contains(':') && !range.contains("e-") {
        range = range.replacen('-', ":", 1);
    }
    let (first, last, step) = match *range.split(':').collect::<Vec<_>>() {
        [only] => (only, only, "x2"),
        [first, last] => (first, last, "x2"),
        [first, last, step] => (first, last, step.trim()),
        _ => return Err(format!("{item:?} has too many parts; a range is FIRST:LAST:STEP")),
    };
    let (first, last) = (size(first)?, size(last)?);
    if first > last {
        return Err(format!("{item:?} runs backwards; put the smaller size first"));
    }
    let (factor, step) = match step.strip_prefix(['x', '*']) {
        Some(factor) => (factor.parse().unwrap_or(0), 0),
        None => (1, size(step)?),
    };
    if factor < 2 && step == 0 {
        return Err(format!("{item:?} never advances; give a step above 0, or x2, x3 and so on"));
    }
    let next = move |size: &usize| Some(size.checked_mul(factor)?.checked_add(step)?.max(1));
    Ok(std::iter::successors(Some(first), next).take_while(move |&size| size <= last))
}

fn size(text: &str) -> Result<usize, String> {
    parse_size(text)
        .ok_or_else(|| format!("{text:?} is not a size such as 4000, 64K, 1.5M or 2GiB"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_ranges_give_their_sizes() {
        for (text, sizes) in [
            ("1M", &[1_048_576][..]),
            ("4000, 0,2 KiB", &[4000, 0, 2048]),
            ("0:4000:2000", &[0, 2000, 4000]),
            ("0,256", &[0, 256]),
            ("64,128,256", &[64, 128, 256]),
            ("8, 192", &[8, 192]),
            ("0:4", &[0, 1, 2, 4]),
            ("1k..4K", &[1024, 2048, 4096]),
            ("1K-5K,7", &[1024, 2048, 4096, 7]),
            ("1:1000:x10", &[1, 10, 100, 1000]),
        ] {
            assert_eq!(parse(text).unwrap().0, sizes, "{text}");
        }
    }

    #[test]
    fn a_mistake_is_explained() {
        for (text, wanted) in [
            ("", "not a size"),
            ("-5", "not a size"),
            ("1,2Q", "\"2q\" is not a size"),
            ("1,000,000", "write 1000000"),
            ("1K:65,536", "write 65536"),
            ("1.000", "not a size"),
            ("8:1", "backwards"),
            ("1:8:0", "never advances"),
            ("1:8:x1", "never advances"),
            ("1:2:3:4", "too many parts"),
            ("0:1T:1", "longer step"),
        ] {
            assert!(parse(text).unwrap_err().contains(wanted), "{text}");
        }
    }
}
