//! Each kind of value: how people write it, and its one canonical spelling.

use std::time::Duration;

use super::filter::{self, Names};
use super::syntax::Pair;
use crate::error::{Result, bail};

/// No buffer is larger than a process's address space.
const LARGEST_SIZE: f64 = (1_u64 << 47) as f64;
const SIZE_UNITS: [&str; 5] = ["", "K", "M", "G", "T"];
const SIZE_FORMS: &str = "a size up to 128T, such as 4096, 64K, 1.5g, 512MB, 2GiB or 1e6";

/// Splits `1.5 g` into a number that is not negative and its unit.
fn quantity(text: &str) -> Option<(f64, &str)> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let number: f64 = digits.trim().parse().ok()?;
    (number.is_finite() && number >= 0.0).then_some((number, &text[digits.len()..]))
}

fn is_none(text: &str) -> bool {
    matches!(text, "none" | "never" | "off" | "no" | "unlimited" | "inf" | "infinity")
}

/// Reads a number of bytes. Every unit is a power of 1,024, however it is spelled.
pub fn parse_size(text: &str) -> Option<usize> {
    let text = text.trim().to_uppercase();
    let (number, unit) = quantity(&text)?;
    let power = SIZE_UNITS.iter().position(|prefix| match unit.strip_prefix(prefix) {
        Some("IB" | "I") => !prefix.is_empty(),
        rest => matches!(rest, Some("" | "B" | "BYTE" | "BYTES")),
    })?;
    let bytes = number * (1_u64 << (10 * power)) as f64;
    // 1.1K is near enough to a whole number of bytes, but a bare 1.5 has lost its unit, and the
    // point in 1.000 may be meant to group digits.
    let is_grouped = text[..text.len() - unit.len()].trim_end().ends_with(".000");
    let is_whole = power > 0 || (bytes.fract() == 0.0 && !is_grouped);
    (bytes <= LARGEST_SIZE && is_whole).then_some(bytes.round() as usize)
}

/// Writes a number of bytes exactly, in the largest unit that divides it.
pub fn show_size(bytes: usize) -> String {
    let power = if bytes == 0 { 0 } else { bytes.trailing_zeros() as usize / 10 };
    let power = power.min(SIZE_UNITS.len() - 1);
    format!("{}{}", bytes >> (10 * power), SIZE_UNITS[power])
}

pub(super) fn size(pair: &Pair) -> Result<usize> {
    parse_size(&pair.value).ok_or_else(|| pair.refuse(SIZE_FORMS))
}

pub(super) fn cap(pair: &Pair) -> Result<Option<usize>> {
    match parse_size(&pair.value) {
        Some(bytes @ 1..) => Ok(Some(bytes)),
        _ if is_none(&pair.value) => Ok(None),
        _ => Err(pair.refuse(&format!("none or, above 0, {SIZE_FORMS}"))),
    }
}

/// Reads a time. Zero is never.
pub(super) fn time(pair: &Pair) -> Result<Option<Duration>> {
    // Some thirty years: far enough, and an `Instant` can still hold the deadline.
    const LONGEST: f64 = 1e9;
    if is_none(&pair.value) {
        return Ok(None);
    }
    let seconds = quantity(&pair.value).and_then(|(number, unit)| match unit {
        "us" | "µs" => Some(number / 1e6),
        "ms" => Some(number / 1e3),
        "" | "s" | "sec" | "secs" | "second" | "seconds" => Some(number),
        "m" | "min" | "mins" | "minute" | "minutes" => Some(number * 60.0),
        "h" | "hour" | "hours" => Some(number * 3600.0),
        _ => None,
    });
    let seconds = seconds
        .ok_or_else(|| pair.refuse("never, or seconds such as 60, 0.5, 250ms, 10min or 2h"))?;
    Ok((seconds > 0.0).then(|| Duration::from_secs_f64(seconds.clamp(1e-9, LONGEST))))
}

pub(super) fn show_time(time: Option<Duration>) -> String {
    time.map_or("never".into(), |time| time.as_secs_f64().to_string())
}

pub(super) fn switch(pair: &Pair) -> Result<bool> {
    match pair.value.as_str() {
        "on" | "true" | "yes" | "1" => Ok(true),
        "off" | "false" | "no" | "0" => Ok(false),
        _ => Err(pair.refuse("on or off (also true, yes, 1 and false, no, 0)")),
    }
}

pub(super) fn show_switch(on: bool) -> String {
    if on { "on" } else { "off" }.into()
}

pub(super) fn path(pair: &Pair) -> Result<Option<String>> {
    match &*pair.verbatim.trim().to_lowercase() {
        word if is_none(word) || matches!(word, "" | "false" | "0") => Ok(None),
        "on" | "true" | "yes" | "1" => Err(pair.refuse("none, or a file's name, such as run.json")),
        word if word.contains(char::REPLACEMENT_CHARACTER) => Err(pair.refuse("a path in UTF-8")),
        _ => Ok(Some(pair.verbatim.clone())),
    }
}

pub(super) fn show_path(path: Option<String>) -> String {
    let quote = |path: &str| ['"', '\''].into_iter().find(|&it| !path.contains(it)).unwrap_or('`');
    path.map_or("none".into(), |path| format!("{0}{path}{0}", quote(&path)))
}

/// Reads a whole number from `least` to the largest that a C `int` holds.
pub fn whole(pair: &Pair, least: i32) -> Result<i32> {
    let number = pair.value.parse().ok().filter(|&number| number >= least);
    number.ok_or_else(|| pair.refuse(&format!("a whole number from {least} to {}", i32::MAX)))
}

pub(super) fn count(pair: &Pair) -> Result<Option<usize>> {
    if is_none(&pair.value) || pair.value == "auto" {
        return Ok(None);
    }
    let count = whole(pair, 1).map_err(|_| pair.refuse("none, or a whole number from 1"))?;
    Ok(Some(count as usize))
}

pub fn priority(pair: &Pair) -> Result<Option<i32>> {
    if pair.value == "auto" { Ok(None) } else { whole(pair, i32::MIN).map(Some) }
}

/// Reads `a,b`, `^a,b` (or `^a,^b`) or `auto`.
pub fn names(pair: &Pair) -> Result<Names> {
    if pair.value == "auto" {
        return Ok(Names::All);
    }
    let excludes = pair.value.starts_with('^');
    let items = pair.value.split(',').map(|item| item.trim().trim_start_matches('^').trim());
    let names: Vec<_> = items.filter(|name| !name.is_empty()).map(str::to_owned).collect();
    if names.is_empty() || (!excludes && pair.value.contains('^')) {
        return Err(pair.refuse("either a,b to allow only those, or ^a,b to exclude them"));
    }
    Ok(if excludes { Names::Except(names) } else { Names::Only(names) })
}

/// Reads a list as [`names`] does, for a framework whose components are `known`.
pub(super) fn names_among(pair: &Pair, known: &[&str]) -> Result<Names> {
    if matches!(pair.value.as_str(), "all" | "default") {
        return Ok(Names::All);
    }
    let choices = known.join(", ");
    let names = match names(pair) {
        Ok(names) => names,
        Err(error) => bail!(Setting, "{error}; the choices are {choices}"),
    };
    filter::check_names(pair.label(), names.listed(), known)?;
    if !known.iter().any(|name| names.allows(name)) {
        return Err(pair.refuse(&format!("a list that leaves at least one of {choices}")));
    }
    Ok(names)
}

pub(super) fn show_names(names: &Names, known: &[&str]) -> String {
    known.iter().copied().filter(|name| names.allows(name)).collect::<Vec<_>>().join(",")
}
