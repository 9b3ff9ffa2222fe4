//! Turns samples into figures. Times are in seconds.

/// The times of all circuits at one size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Circuit {
    pub bytes: usize,
    pub tests: u64,
    pub average: f64,
    pub min: f64,
    pub max: f64,
    pub median: f64,
    pub p99: f64,
}

impl Circuit {
    /// Summarises at least one sample.
    pub fn of(bytes: usize, samples: &mut [f64]) -> Self {
        let median = median(samples);
        let count = samples.len();
        let (min, max) = (samples[0], samples[count - 1]);
        // Rounding could put the average of equal samples outside them.
        let average = (samples.iter().sum::<f64>() / count as f64).clamp(min, max);
        let p99 = samples[(count * 99).div_ceil(100) - 1];
        Self { bytes, tests: count as u64, average, min, max, median, p99 }
    }
}

/// Sorts at least one sample, and returns the middle.
pub fn median(samples: &mut [f64]) -> f64 {
    samples.sort_unstable_by(f64::total_cmp);
    samples[(samples.len() - 1) / 2].midpoint(samples[samples.len() / 2])
}

/// The model `time = latency + bytes / bandwidth`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fit {
    pub latency: f64,
    /// In bytes a second. `None` if larger messages took no longer.
    pub bandwidth: Option<f64>,
}

impl Fit {
    /// The least-squares line through the point of the smallest size, or `None` without two sizes.
    ///
    /// A free line would let the noise of the large sizes swamp the latency, or make it negative.
    pub fn of(points: &[(usize, f64)]) -> Option<Self> {
        let &(least, first) = points.iter().min_by_key(|point| point.0)?;
        let (mut products, mut squares) = (0.0, 0.0);
        for &(bytes, time) in points {
            let more = (bytes - least) as f64;
            products += more * (time - first);
            squares += more * more;
        }
        (squares > 0.0).then(|| {
            let slope = (products / squares).max(0.0);
            let latency = (first - slope * least as f64).max(0.0);
            Self { latency, bandwidth: (slope > 0.0).then(|| slope.recip()) }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_has_the_textbook_figures() {
        let mut samples: Vec<_> = (1..=200).rev().map(f64::from).collect();
        samples[0] = 1200.0;
        let Circuit { tests, average, min, max, median, p99, .. } = Circuit::of(8, &mut samples);
        assert_eq!(
            (tests, average, min, max, median, p99),
            (200, 105.5, 1.0, 1200.0, 100.5, 198.0)
        );
        let one = Circuit::of(8, &mut [3.0]);
        assert_eq!([one.average, one.min, one.max, one.median, one.p99], [3.0; 5]);
    }

    #[test]
    fn a_fit_recovers_latency_and_bandwidth() {
        let points = [1 << 20, 1000, 65536].map(|bytes| (bytes, 2e-5 + bytes as f64 / 12.5e6));
        let fit = Fit::of(&points).unwrap();
        assert!((fit.latency / 2e-5 - 1.0).abs() < 1e-6, "{fit:?}");
        assert!((fit.bandwidth.unwrap() / 12.5e6 - 1.0).abs() < 1e-6, "{fit:?}");
    }

    #[test]
    fn a_fit_invents_nothing() {
        assert_eq!(Fit::of(&[(8, 1.0), (8, 2.0)]), None);
        assert_eq!(Fit::of(&[(0, 2.0), (8, 1.0)]), Some(Fit { latency: 2.0, bandwidth: None }));
    }
}
