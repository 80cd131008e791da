//! The standard normal distribution, to about three digits.

pub fn density(z: f64) -> f64 {
    0.398_942_28 * (-0.5 * z * z).exp()
}

/// The chance of a value above `z`.
pub fn above(z: f64) -> f64 {
    let tail = density(z) * mills_ratio(z.abs());
    if z >= 0.0 { tail } else { 1.0 - tail }
}

/// The value with this share of the distribution above it (Tukey's lambda approximation).
pub fn with_share_above(share: f64) -> f64 {
    4.91 * ((1.0 - share).powf(0.14) - share.powf(0.14))
}

/// What a sample says, in standard deviations.
#[derive(Clone, Copy, Debug)]
pub struct Evidence {
    pub mean: f64,
    pub mean_square: f64,
    /// 1 for a known value, down to 0 for a lower bound that any value would have passed.
    pub weight: f64,
}

impl Evidence {
    pub fn new(z: f64, is_lower_bound: bool) -> Self {
        if !is_lower_bound {
            return Self { mean: z, mean_square: z * z, weight: 1.0 };
        }
        let mean = if z >= 0.0 { mills_ratio(z).recip() } else { density(z) / above(z) };
        Self { mean, mean_square: 1.0 + z * mean, weight: (mean * (mean - z)).clamp(0.0, 1.0) }
    }
}

/// `above(z) / density(z)` for `z >= 0` (Börjesson and Sundberg's approximation).
fn mills_ratio(z: f64) -> f64 {
    (0.661 * z + 0.339 * (z * z + 5.51).sqrt()).recip()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_tables() {
        for (z, share) in [(-1.0, 0.8413), (0.0, 0.5), (1.645, 0.05), (2.326, 0.01)] {
            assert!((above(z) / share - 1.0).abs() < 0.005, "{z}");
            assert!((with_share_above(share) - z).abs() < 0.01, "{z}");
        }
    }

    #[test]
    fn a_lower_bound_says_more_the_higher_it_is() {
        let [low, middle, high] = [-4.0, 0.0, 2.5].map(|z| Evidence::new(z, true));
        assert!(low.mean < 0.001 && low.weight < 0.001);
        assert!((middle.mean - 0.798).abs() < 0.005 && (middle.weight - 0.637).abs() < 0.005);
        assert!((high.mean - 2.823).abs() < 0.01 && high.weight > 0.85);
    }
}
