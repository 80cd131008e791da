//! Whether a difference is more than chance.

use std::f64::consts::FRAC_2_PI;

/// Past this, Student's distribution is the normal one to three digits.
const MOST_DEGREES: u64 = 2_000;

/// The two-sided p-value of Student's `t`, by the finite series for whole degrees of freedom.
pub fn p_value(t: f64, degrees: u64) -> f64 {
    let degrees = degrees.clamp(1, MOST_DEGREES);
    let angle = (t.abs() / (degrees as f64).sqrt()).atan();
    let (sin, cos) = angle.sin_cos();
    let is_odd = degrees % 2 == 1;
    let (mut term, mut sum) = (if is_odd { cos } else { 1.0 }, 0.0);
    for power in (degrees % 2..degrees - 1).step_by(2) {
        sum += term;
        term *= cos * cos * (power + 1) as f64 / (power + 2) as f64;
    }
    let within = if is_odd { FRAC_2_PI * (angle + sin * sum) } else { sin * sum };
    (1.0 - within).max(0.0)
}

/// The half-width of a 95% interval, in standard errors.
pub fn t_95(degrees: u64) -> f64 {
    let (mut low, mut high) = (1.9, 13.0);
    for _ in 0..30 {
        let middle = f64::midpoint(low, high);
        *(if p_value(middle, degrees) > 0.05 { &mut low } else { &mut high }) = middle;
    }
    high
}

/// Holm's correction: each p-value becomes the chance of a false alarm anywhere among all of them.
pub fn holm(p_values: &mut [&mut f64]) {
    p_values.sort_by(|a, b| a.total_cmp(b));
    let (tests, mut floor) = (p_values.len(), 0.0_f64);
    for (rank, p) in p_values.iter_mut().enumerate() {
        floor = floor.max(**p * (tests - rank) as f64).min(1.0);
        **p = floor;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_agree_with_the_tables() {
        for (degrees, expected) in [(1, 12.706), (2, 4.303), (5, 2.571), (10, 2.228), (1_000_000, 1.961)] {
            assert!((t_95(degrees) - expected).abs() < 0.001, "{degrees}: {}", t_95(degrees));
        }
    }

    #[test]
    fn holm_raises_the_smallest_p_value_most_and_keeps_the_order() {
        let mut p_values = [0.25, 0.0625, 0.75, 0.078_125];
        holm(&mut p_values.each_mut());
        assert_eq!(p_values, [0.5, 0.25, 0.75, 0.25]);
    }
}
